"""Receives a deployed agent's trace, for a connection with `traces: true`."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from agenttest_runtime.connections.base import Abilities
from agenttest_runtime.runs.observer import OBSERVERS, Observer

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case


@OBSERVERS.register("05 traces")  # left last, so that it adds only the tool calls that nothing else saw
class Traces(Observer):
    def applies(self, case: Case) -> bool:
        return case.connection.traces

    def widen(self, can: Abilities) -> Abilities:
        return replace(can, sees_tools=True)

    def around(self, attempt: Attempt) -> AbstractAsyncContextManager[None]:
        from agenttest_runtime.traces.receiver import receiving

        return receiving(attempt)
