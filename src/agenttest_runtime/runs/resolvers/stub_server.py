"""Refuses a test that asks the stub server for what it cannot do."""

from collections.abc import Iterator

from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import RESOLVERS


@RESOLVERS.register("85 stub server")
def refuse_real_tools(case: Case, suite: Suite, workspace: Workspace) -> Iterator[Case]:
    for name, stub in case.test.tools.items():
        if stub.call_for_real and case.connection.stub_server:
            raise DefinitionError(f"The stub server never calls {name} for real. Stub it, or use another connection.")
    yield case
