"""Attaches the data validation that a test or its suite names."""

from collections.abc import Iterator

from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import RESOLVERS


@RESOLVERS.register("80 validation")
def attach_validation(case: Case, suite: Suite, workspace: Workspace) -> Iterator[Case]:
    """The test's own comes before the suite's, and `none` turns that off."""
    name = case.test.validation or suite.validation
    if name is None:
        yield case
    elif name == "none":
        yield case.changed(test=case.test.changed(validation=None))
    else:
        from agenttest_runtime.definitions.kinds.validation import Validation
        from agenttest_runtime.validation.lookups import refuse_unusable

        config = workspace.read(Validation, case.agent_name, name)
        refuse_unusable(config, case)
        attached = {**case.attached, "validation": config.dump()}
        yield case.changed(test=case.test.changed(validation=name), attached=attached)
