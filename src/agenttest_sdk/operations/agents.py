"""Agents and their versions."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from agenttest_runtime.definitions import versions
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.record import Record
from agenttest_runtime.runs.badges import Badge, standing
from agenttest_sdk.operation import ADDS, CHANGES, READS, Operations, operation
from agenttest_sdk.operations.definitions import Written, save
from agenttest_sdk.surface import Cursor, offset_of, one_page

if TYPE_CHECKING:
    from agenttest_runtime.store.database import Database

_AGENT_FORMAT = """\
{prompt, greeting, model, tools: [{name, description, parameters, http: {method, url}}], dispositions, variables, \
keypad: {capture, input, end_key, max_digits}, connections: {NAME: {type: http, url, body: {message: "{{message}}", \
session: "{{conversation_id}}"}, reply: "$.reply", tool_calls: "$.tool_calls"} | {type: stream, url} | \
{type: sip, number, trunk}}}. It needs a prompt or a connection. In full: agenttest://schemas/agent"""


class AgentInfo(Record):
    agent: str
    description: str | None = None
    connections: list[str] = []
    badge: Badge | None = Field(default=None, description="How the draft stands with the tests.")
    published_version: int | None = None
    published_badge: Badge | None = None
    problem: str | None = None


class AgentList(Record):
    workspace: str
    agents: list[AgentInfo]
    next_cursor: str | None = None


class Published(Record):
    agent: str
    version: int
    changed: bool = Field(description="False when the draft was already the published version.")
    badge: Badge
    warning: str | None = None


class AgentOperations(Operations):
    @operation(READS)
    async def list_agents(self, cursor: Cursor = None) -> AgentList:
        """List the workspace's agents, their connections, and how each stands with its tests. Start here."""
        start = offset_of(cursor)
        names = self.workspace.agents()[start:]
        agents, more = await self.runtime.stored(lambda database: one_page(self._agent_infos(database, names)))
        next_cursor = str(start + len(agents)) if more else None
        return AgentList(workspace=str(self.workspace.root), agents=agents, next_cursor=next_cursor)

    def _agent_infos(self, database: Database, names: list[str]) -> Iterator[AgentInfo]:
        for name in names:
            info = AgentInfo(agent=name)
            try:
                agent = self.workspace.read(Agent, name)
                info.description, info.connections = agent.description, agent.vias
                info.badge = standing(database, self.workspace, name).badge
                if numbers := versions.published(self.workspace, name):
                    info.published_version = numbers[-1]
                    info.published_badge = standing(database, self.workspace, name, str(numbers[-1])).badge
            except AgentTestError as error:
                info.problem = str(error)
            yield info

    @operation(CHANGES)
    async def write_agent(
        self,
        agent: str,
        definition: Annotated[dict[str, Any], Field(description=_AGENT_FORMAT)],
        overwrite: bool = False,
    ) -> Written:
        """Save an agent's draft. With a prompt we run it ourselves, tools stubbed; connections reach a deployed one."""
        return await asyncio.to_thread(save, self.workspace, "agent", agent, "", definition, overwrite)

    @operation(ADDS)
    async def publish_agent(self, agent: str) -> Published:
        """Freeze the draft as the next version. It warns, but still publishes, unless every test passed on it."""
        stands = await self.runtime.stored(standing, self.workspace, agent)
        version, changed = await asyncio.to_thread(versions.publish, self.workspace, agent)
        badge, warning = stands.badge, None
        if badge.state == "no_tests":
            warning = "Published with no tests. Add one with write_test."
        elif badge.state == "running":
            warning = "Published while its tests are still running. See how they end with list_runs."
        elif badge.passed < badge.total:
            counts = Counter(status.replace("_", " ") for status in stands.statuses.values() if status != "passed")
            others = ", ".join(f"{count} {status}" for status, count in counts.items())
            warning = (
                f"Published with only {badge.passed} of {badge.total} tests passed ({others}). Run them with run_suite."
            )
        return Published(agent=agent, version=version, changed=changed, badge=badge, warning=warning)
