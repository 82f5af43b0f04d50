"""ElevenLabs' Agents API. Its listing has no transcripts, so each conversation is a request of its own."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.importers.api import onward
from agenttest_runtime.importers.building import Entry, part
from agenttest_runtime.importers.formats import elevenlabs
from agenttest_runtime.importers.platforms.base import PLATFORMS, Listed, PlatformClient

PAGE = 100


@PLATFORMS.register("elevenlabs")
class ElevenLabs(PlatformClient):
    title, base_url, secret = "ElevenLabs", "https://api.elevenlabs.io", "ELEVENLABS_API_KEY"
    key_header = ("xi-api-key", "")

    async def pages(self, agent_id: str, since: datetime | None) -> AsyncIterator[list[Listed]]:
        query = {"agent_id": agent_id, "page_size": PAGE, "call_start_after_unix": since and int(since.timestamp()) - 1}
        cursor = None
        asked: set[object] = set()
        while True:
            page = await self.get("/v1/convai/conversations", cursor=cursor, **query)
            yield [Listed(item["conversation_id"]) for item in page["conversations"]]
            if not page["has_more"]:
                return
            cursor = onward(page.get("next_cursor"), asked, self.title)

    async def call(self, call_id: str) -> Entry:
        return dict(await self.get("/v1/convai/conversations", call_id))

    def read(self, record: Entry) -> Call:
        return elevenlabs.read(record)

    async def agent(self, agent_id: str) -> Entry:
        agent: Entry = await self.get("/v1/convai/agents", agent_id)
        prompt = part(agent, "conversation_config", "agent", "prompt")
        for tool_id in list(prompt.get("tool_ids") or ()):
            with suppress(NotFoundError):  # it stays in tool_ids, and is reported as left out
                tool = (await self.get("/v1/convai/tools", tool_id))["tool_config"]
                prompt["tools"] = [*(prompt.get("tools") or ()), tool]
                prompt["tool_ids"].remove(tool_id)
        return agent
