"""After a phone call to an agent that lives on a platform, fetch the tool calls that it really made."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from agenttest_runtime.connections.base import Abilities
from agenttest_runtime.errors import AgentTestError, DefinitionError
from agenttest_runtime.runs.observer import OBSERVERS, Observer

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case

_KEEP_CALLS = ("vapi", "retell", "elevenlabs", "agentforce")


@OBSERVERS.register("30-platform")
class PlatformObserver(Observer):
    def applies(self, case: Case) -> bool:
        platform = case.agent.platform
        if not (platform and platform.agent_id and platform.name in _KEEP_CALLS):
            return False
        connection, test = case.connection, case.test
        graded = bool(test.checks or test.criteria or test.gate)
        return graded and not (connection.stub_server or connection.traces) and connection.abilities(case).dials

    def widen(self, can: Abilities) -> Abilities:
        return replace(can, sees_tools=True)

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        from agenttest_runtime.importers.own_calls import add_platform_tools
        from agenttest_runtime.importers.platforms.base import require_access

        call, platform = attempt.call, attempt.case.agent.platform
        assert platform
        try:
            require_access(attempt.runtime, platform)
        except AgentTestError as error:
            if any(check.needs == "sees_tools" for check in attempt.case.test.checks):  # so do not dial in vain
                raise DefinitionError(f"The test's tool checks need {platform.name}'s API. {error}") from None
            yield
            return
        yield
        if call.turns and not call.trouble:
            try:
                await add_platform_tools(attempt, platform)
            except AgentTestError as error:
                call.metadata["tools_missing"] = str(error)
