"""Retell's API. Its listing has no transcripts, so each call is a request of its own."""

from collections.abc import AsyncIterator
from datetime import datetime

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.importers.api import onward
from agenttest_runtime.importers.building import Entry
from agenttest_runtime.importers.formats import retell
from agenttest_runtime.importers.platforms.base import PLATFORMS, Listed, PlatformClient

PAGE = 100


@PLATFORMS.register("retell")
class Retell(PlatformClient):
    title, base_url, secret = "Retell", "https://api.retellai.com", "RETELL_API_KEY"
    missing = (404, 422)  # the first for a flow, the second for a call, an agent or an LLM

    async def pages(self, agent_id: str, since: datetime | None) -> AsyncIterator[list[Listed]]:
        criteria: Entry = {"agent": [{"agent_id": agent_id}]}
        if since:
            criteria["start_timestamp"] = {"type": "number", "op": "ge", "value": int(since.timestamp() * 1000)}
        body: Entry = {"filter_criteria": criteria, "sort_order": "descending", "limit": PAGE}
        asked: set[object] = set()
        while True:
            page = (await self.api.post("/v3/list-calls", body)).json()
            yield [Listed(item["call_id"]) for item in page["items"]]
            if not page["has_more"]:
                return
            body["pagination_key"] = onward(page.get("pagination_key"), asked, self.title)

    async def call(self, call_id: str) -> Entry:
        return dict(await self.get("/v2/get-call", call_id))

    def read(self, record: Entry) -> Call:
        return retell.read(record)

    async def agent(self, agent_id: str) -> Entry:
        agent: Entry = await self.get("/get-agent", agent_id)
        engine = agent["response_engine"]
        version = engine.get("version")
        if flow_id := engine.get("conversation_flow_id"):
            agent["conversationFlow"] = await self.get("/get-conversation-flow", flow_id, version=version)
        elif llm_id := engine.get("llm_id"):
            agent["retellLlmData"] = await self.get("/get-retell-llm", llm_id, version=version)
        return agent
