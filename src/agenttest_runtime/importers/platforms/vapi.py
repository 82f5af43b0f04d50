"""Vapi's API. It has no cursor: a listing goes on from the creation time of its oldest call."""

from collections.abc import AsyncIterator
from datetime import datetime

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.importers.api import onward
from agenttest_runtime.importers.building import Entry, moment, part
from agenttest_runtime.importers.formats import vapi
from agenttest_runtime.importers.platforms.base import PLATFORMS, Listed, PlatformClient

PAGE = 100
LARGEST_PAGE = 1000


@PLATFORMS.register("vapi")
class Vapi(PlatformClient):
    title, base_url, secret = "Vapi", "https://api.vapi.ai", "VAPI_API_KEY"

    async def pages(self, agent_id: str, since: datetime | None) -> AsyncIterator[list[Listed]]:
        query = {"assistantId": agent_id, "createdAtGe": since and since.isoformat()}
        listed: set[str] = set()
        asked: set[object] = set()
        until, size = None, PAGE
        while True:
            records = await self.get("/call", limit=size, createdAtLe=until, **query)
            new = [Listed(record["id"], record) for record in records if record["id"] not in listed]
            listed.update(each.id for each in new)
            yield new
            if len(records) < size:
                return
            # The bound includes its own moment, because a batch of calls can share one and span two pages.
            oldest = min((record["createdAt"] for record in records), key=moment)
            until, size = onward((oldest, LARGEST_PAGE if oldest == until else PAGE), asked, self.title)

    def read(self, record: Entry) -> Call:
        return vapi.read(record)

    async def agent(self, agent_id: str) -> Entry:
        try:
            return await self._assistant(await self.get("/assistant", agent_id))
        except NotFoundError as no_assistant:
            try:
                squad: Entry = await self.get("/squad", agent_id)
            except NotFoundError:
                raise no_assistant from None
        for member in squad["members"]:
            member["assistant"] = await self._assistant(
                member.get("assistant") or await self.get("/assistant", member["assistantId"])
            )
        return squad

    async def _assistant(self, assistant: Entry) -> Entry:
        model = part(assistant, "model")
        for tool_id in list(model.get("toolIds") or ()):
            try:
                model["tools"] = [*(model.get("tools") or ()), await self.get("/tool", tool_id)]
            except NotFoundError:
                continue  # it stays in toolIds, and is reported as left out
            model["toolIds"].remove(tool_id)
        return assistant
