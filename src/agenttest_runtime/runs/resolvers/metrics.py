"""Attaches the metrics that the test, its suite and their metric set ask for."""

from collections.abc import Iterator

from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.grading.checks.metric import MetricCheck
from agenttest_runtime.metrics.base import Metric
from agenttest_runtime.metrics.selection import ATTACHED
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import RESOLVERS


@RESOLVERS.register("10 metrics")
def attach_metrics(case: Case, suite: Suite, workspace: Workspace) -> Iterator[Case]:
    test, set_name = case.test, suite.metric_set or case.agent.metric_set
    checks = [check for check in test.checks if isinstance(check, MetricCheck)]
    implied = ["human_handoff"] * test.expects_transfer + ["workflow_verification"] * bool(test.steps)
    report, gate = [*test.metrics, *suite.metrics, *implied], [*test.gate, *suite.gate]
    if not (report or gate or checks or set_name):
        yield case
        return
    from agenttest_runtime.metrics.selecting import GROUPS, Selector

    selector = Selector(workspace, case.agent_name)
    checked = [selector.metric(check.metric) for check in checks]
    selection = selector.select([*report, *(each.id for each in checked)], gate, selector.metric_set(set_name))
    for check, metric in zip(checks, checked, strict=True):
        check.require_fit(metric)
        if not check.bounded and not selector.can_fail(metric.id):
            raise DefinitionError(f"{metric.id} has no target of its own. Give its check min, max or equals.")
    # A suite's gates and a group's members may not apply. What the test itself insists on must be measurable.
    for metric in [*checked, *(selector.metric(name) for name in test.gate if name not in GROUPS)]:
        _require_measurable(metric, case)
    yield case.changed(test=test.changed(gate=selection.gate), attached={**case.attached, ATTACHED: selection.dump()})


def _require_measurable(metric: Metric, case: Case) -> None:
    if "audio" in metric.needs and not case.abilities.audio:
        raise DefinitionError(f"{metric.id} needs audio, and the connection '{case.via}' is text. Use an audio one.")
    if "trace" in metric.needs and not case.connection.traces:
        raise DefinitionError(f"{metric.id} needs a trace. Use a deployed agent's connection with `traces: true`.")
