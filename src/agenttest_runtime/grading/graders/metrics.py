"""Measures the call before the checks, and holds it to its gates after everything else."""

from agenttest_runtime.grading.checks.metric import MetricCheck
from agenttest_runtime.grading.grade import GRADERS, Grading
from agenttest_runtime.metrics.base import Expected, Subject
from agenttest_runtime.metrics.computing import JUDGED, compute_late
from agenttest_runtime.metrics.scoring import measure, outcome_of
from agenttest_runtime.metrics.selection import selection_of


def _subject(grading: Grading) -> Subject:
    case, grade = grading.case, grading.grade
    test, agent = case.test, case.agent
    steps = test.steps or agent.steps
    expected = Expected(agent.prompt, steps, test.criteria, test.caller.goal, test.expects_transfer, case.profile)
    return Subject(grading.call, expected, grading.scope.runtime.workspace, {}, grade.metrics, grade.outcomes)


@GRADERS.register("10 metrics")
async def measure_call(grading: Grading) -> None:
    await measure(_subject(grading), selection_of(grading.case), grading.scope, grading.grade.usage, lean=True)
    results = grading.grade.metrics
    for name, old in grading.earlier.metrics.items() if grading.earlier else ():
        new = results.get(name)  # what the judge said stands until it says something else
        if new and new.method == JUDGED and old.value is not None and old.version == new.version:
            results[name] = old


@GRADERS.register("50 gates")
async def apply_gates(grading: Grading) -> None:
    selection, grade, call = selection_of(grading.case), grading.grade, grading.call
    if not selection.report:
        return
    compute_late(_subject(grading), selection)
    for check in grading.case.test.checks:
        if isinstance(check, MetricCheck) and selection.asked[check.metric].late:
            name = check.describe()
            settled = check.evaluate(call, grade).model_copy(update={"name": name})
            grade.outcomes[:] = [settled if outcome.name == name else outcome for outcome in grade.outcomes]
    for name in selection.gate:
        grade.outcomes.append(outcome_of(name, grade.metrics[name], call))
