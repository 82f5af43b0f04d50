"""Salesforce's Tooling API, asked in SOQL for an Agentforce planner's topics, instructions and actions."""

import re
from collections.abc import AsyncIterator
from datetime import datetime

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import NotFoundError, nearest, shorten
from agenttest_runtime.importers.building import Entry
from agenttest_runtime.importers.platforms import agentforce_sessions
from agenttest_runtime.importers.platforms.base import PLATFORMS, Listed, PlatformClient

QUERY = "/services/data/v66.0/tooling/query"
VALUES_AT_ONCE = 50  # a request's URI and headers may hold 16,384 bytes

_PLANNERS = "Id, DeveloperName, MasterLabel, Description FROM GenAiPlannerDefinition"
_TOPICS = "Id, DeveloperName, MasterLabel, Description, Scope FROM GenAiPluginDefinition"
_ACTIONS = "Id, DeveloperName, LocalDeveloperName, Description, PluginId FROM GenAiFunctionDefinition"
_INSTRUCTIONS = "Id, GenAiPluginDefinitionId, Description, SortOrder FROM GenAiPluginInstructionDef"
_ID = re.compile(r"\d[A-Za-z0-9]{14}(?:[A-Z0-5]{3})?")
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)


@PLATFORMS.register("agentforce")
class Agentforce(PlatformClient):
    """A topic or an action either belongs to its owner, or is shared, and linked to it by id or by name."""

    title, secret = "Salesforce", "SALESFORCE_TOKEN"
    late = True

    def pages(self, agent_id: str, since: datetime | None) -> AsyncIterator[list[Listed]]:
        return self.between(agent_id, since, None)

    async def between(
        self, agent_id: str, since: datetime | None, until: datetime | None
    ) -> AsyncIterator[list[Listed]]:
        """A session names its agent, which is all that an Agent Script gives us, and the id of its planner."""
        planners = await self._query(_PLANNERS)
        names = {agent_id}.union(*(names for names in map(_names, planners) if agent_id in names))
        async for page in agentforce_sessions.sessions(self.api, sorted(names), since, until):
            yield [Listed(record["id"], record) for record in page]

    def read(self, record: Entry) -> Call:
        return agentforce_sessions.read(record)

    async def agent(self, agent_id: str) -> Entry:
        planner = await self._planner(agent_id)
        ours = [planner["Id"]]
        links = await self._among("Id, Plugin FROM GenAiPlannerFunctionDef", PlannerId=ours)
        linked = [link["Plugin"] for link in links if link["Plugin"]]
        topics = await self._among(_TOPICS, Id=linked, DeveloperName=linked, PlannerId=ours)
        ids = [topic["Id"] for topic in topics]
        instructions = await self._among(_INSTRUCTIONS, GenAiPluginDefinitionId=ids)
        instructions.sort(key=lambda each: each["SortOrder"] or 0)
        uses = await self._among("Id, PluginId, Function FROM GenAiPluginFunctionDef", PluginId=ids)
        used = [use["Function"] for use in uses if use["Function"]]
        actions = await self._among(_ACTIONS, Id=used, DeveloperName=used, PluginId=ids)
        direct = [each for each in await self._among(_ACTIONS, PlannerId=ours) if not each["PluginId"]]

        def topic_of(topic: Entry) -> Entry:
            shared = {use["Function"] for use in uses if use["PluginId"] == topic["Id"]}
            return {
                "label": topic["MasterLabel"],
                "description": topic["Description"],
                "scope": topic["Scope"],
                "instructions": [
                    each["Description"] for each in instructions if each["GenAiPluginDefinitionId"] == topic["Id"]
                ],
                "actions": [
                    _action(each) for each in actions if each["PluginId"] == topic["Id"] or shared & _names(each)
                ],
            }

        defined = {name for each in (*topics, *actions, *direct) for name in _names(each)}
        return {
            "planner": planner["DeveloperName"],
            "label": planner["MasterLabel"],
            "description": planner["Description"],
            "topics": [topic_of(topic) for topic in topics],
            "actions": [_action(each) for each in direct],
            "missing": [name for name in dict.fromkeys([*linked, *used]) if name not in defined],
        }

    async def _planner(self, agent_id: str) -> Entry:
        planners = await self._query(_PLANNERS)
        if planner := next((each for each in planners if agent_id in _names(each)), None):
            return planner
        names = [each["DeveloperName"] for each in planners]
        raise NotFoundError(f"Salesforce has no agent planner '{shorten(agent_id, 80)}'. {nearest(agent_id, names)}")

    async def _among(self, selection: str, **any_of: list[str]) -> list[Entry]:
        """The records in which any of these fields has one of its values. Salesforce refuses a malformed id."""
        found: dict[str, Entry] = {}
        for field, values in any_of.items():
            form = _ID if field.endswith("Id") else _NAME
            quoted = [f"'{value}'" for value in dict.fromkeys(values) if form.fullmatch(value)]
            for start in range(0, len(quoted), VALUES_AT_ONCE):
                some = ", ".join(quoted[start : start + VALUES_AT_ONCE])
                found |= {each["Id"]: each for each in await self._query(f"{selection} WHERE {field} IN ({some})")}
        return list(found.values())

    async def _query(self, selection: str) -> list[Entry]:
        page = await self.get(QUERY, q=f"SELECT {selection}")
        records: list[Entry] = page["records"]
        followed: set[object] = set()
        while not page["done"]:
            page = (await self.api.follow(page.get("nextRecordsUrl"), followed)).json()
            records += page["records"]
        return records


def _names(record: Entry) -> set[str]:
    """What a link may call a record. An id also has a short form."""
    return {record["Id"], record["Id"][:15], record["DeveloperName"]}


def _action(record: Entry) -> Entry:
    return {"name": record["LocalDeveloperName"] or record["DeveloperName"], "description": record["Description"]}
