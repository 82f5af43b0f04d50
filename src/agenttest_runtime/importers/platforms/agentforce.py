"""Salesforce's REST API, asked in SOQL for an Agentforce planner's topics, instructions and actions."""

import re

from agenttest_runtime.errors import NotFoundError, nearest, shorten
from agenttest_runtime.importers.building import Entry
from agenttest_runtime.importers.platforms.base import PLATFORMS, PlatformClient, onward

QUERY = "/services/data/v65.0/query"


@PLATFORMS.register("agentforce")
class Agentforce(PlatformClient):
    title, secret = "Salesforce", "SALESFORCE_TOKEN"

    async def agent(self, agent_id: str) -> Entry:
        planners = await self._query("Id, DeveloperName, MasterLabel, Description", "GenAiPlannerDefinition")
        planner = next((each for each in planners if agent_id in (each["Id"], each["DeveloperName"])), None)
        if planner is None:
            names = [each["DeveloperName"] for each in planners]
            raise NotFoundError(
                f"Salesforce has no agent planner '{shorten(agent_id, 80)}'. {nearest(agent_id, names)}"
            )
        links = await self._query("Plugin", "GenAiPlannerFunctionDef", PlannerId=[planner["Id"]])
        linked = [link["Plugin"] for link in links if link["Plugin"]]
        topics = await self._query("Id, MasterLabel, Description, Scope", "GenAiPluginDefinition", Id=linked)
        ids = [topic["Id"] for topic in topics]
        instructions = await self._query(
            "GenAiPluginDefinitionId, Description, SortOrder", "GenAiPluginInstructionDef", GenAiPluginDefinitionId=ids
        )
        instructions.sort(key=lambda each: each["SortOrder"] or 0)
        uses = await self._query("PluginId, Function", "GenAiPluginFunctionDef", PluginId=ids)
        used = [use["Function"] for use in uses]
        functions = await self._query("Id, DeveloperName, Description", "GenAiFunctionDefinition", Id=used)
        actions = {f["Id"]: {"name": f["DeveloperName"], "description": f["Description"]} for f in functions}
        return {
            "planner": planner["DeveloperName"],
            "label": planner["MasterLabel"],
            "description": planner["Description"],
            "topics": [
                {
                    "label": topic["MasterLabel"],
                    "description": topic["Description"],
                    "scope": topic["Scope"],
                    "instructions": [
                        each["Description"] for each in instructions if each["GenAiPluginDefinitionId"] == topic["Id"]
                    ],
                    "actions": [
                        actions[use["Function"]]
                        for use in uses
                        if use["PluginId"] == topic["Id"] and use["Function"] in actions
                    ],
                }
                for topic in topics
            ],
            "missing": [name for name in [*linked, *used] if name and name not in ids and name not in actions],
        }

    async def _query(self, fields: str, table: str, **among: list[str]) -> list[Entry]:
        """Standard topics and actions are linked by name and have no record, so only ids are asked for."""
        query = f"SELECT {fields} FROM {table}"
        for field, values in among.items():
            ids = [f"'{value}'" for value in values if re.fullmatch(r"\d[A-Za-z0-9]{14}(?:[A-Z0-5]{3})?", value or "")]
            if not ids:
                return []
            query += f" WHERE {field} IN ({', '.join(ids)})"
        page = await self.get(QUERY, q=query)
        records: list[Entry] = page["records"]
        asked: set[object] = set()
        while not page["done"]:
            page = await self.get(QUERY, onward(page.get("nextRecordsUrl"), asked, self.title).rpartition("/")[2])
            records += page["records"]
        return records
