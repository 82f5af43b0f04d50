"""The `livekit_agent` connection: the user's own LiveKit `Agent`, run here in text, with its tools stubbed."""

from typing import TYPE_CHECKING

from pydantic import Field

from agenttest_runtime.connections.base import CONNECTIONS, Abilities, Connection, ConnectionSpec
from agenttest_runtime.errors import AgentTestError, nearest, needs_extra

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope

_ABILITIES = Abilities(sees_tools=True, stubs_tools=True, sees_disposition=True, sees_variables=True, sees_hangup=True)


@CONNECTIONS.register("livekit_agent")
class LiveKitAgentSpec(ConnectionSpec):
    """Each `module:name` is a class, or a function with no arguments, in a module that [allow] python lists."""

    agent: str = Field(description="module:name that makes the Agent.")
    llm: str | None = Field(
        None, description="module:name that makes the session's LLM. By default agent.yaml's model."
    )
    userdata: str | None = Field(None, description="module:name that makes the session's userdata.")
    handoffs: dict[str, str] = Field({}, description="For each tool that hands off: module:name of the next Agent.")

    def abilities(self, case: Case) -> Abilities:
        return _ABILITIES

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        from agenttest_runtime.runs.validity import tools_named

        try:
            with needs_extra("voice"):
                from agenttest_runtime.livekit_agent.making import tool_names

            known = [*await tool_names(self, scope), *(tool.name for tool in case.agent.tools)]
        except AgentTestError as error:
            return [str(error)]
        named = dict.fromkeys([*self.handoffs, *tools_named(case.test)])
        return [f"The agent has no tool '{name}'. {nearest(name, known)}" for name in named if name not in known]

    def connect(self, attempt: Attempt) -> Connection:
        with needs_extra("voice"):
            from agenttest_runtime.livekit_agent.session import LiveKitAgentConnection

        return LiveKitAgentConnection(self, attempt)

    def destination(self) -> str:
        return self.agent
