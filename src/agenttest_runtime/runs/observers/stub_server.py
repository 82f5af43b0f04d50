"""Answers and records a deployed agent's tool calls, for a connection with `stub_server: true`."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from agenttest_runtime.connections.base import Abilities
from agenttest_runtime.runs.observer import OBSERVERS, Observer

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case


@OBSERVERS.register("10 stub server")
class StubServer(Observer):
    def applies(self, case: Case) -> bool:
        return case.connection.stub_server

    def widen(self, can: Abilities) -> Abilities:
        return replace(can, sees_tools=True, stubs_tools=True)

    def around(self, attempt: Attempt) -> AbstractAsyncContextManager[None]:
        from agenttest_runtime.stub_server.listening import stubbing

        return stubbing(attempt)
