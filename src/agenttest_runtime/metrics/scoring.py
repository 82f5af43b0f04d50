"""Making a call's metrics, and turning those that count into outcomes."""

import asyncio
from typing import TYPE_CHECKING

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import Blame
from agenttest_runtime.grading.results import Grade, MetricResult, Outcome
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.metrics.base import Expected, Metric, Subject
from agenttest_runtime.metrics.computing import JUDGED, LACKS, compute, compute_late
from agenttest_runtime.metrics.remedies import LINES_OWN
from agenttest_runtime.metrics.selection import Selection
from agenttest_runtime.metrics.targets import shown

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Scope

_NEXT_STEPS = {
    LACKS["audio"]: "Give the call with its audio.",
    LACKS["text"]: "Let it be transcribed, or give a transcript.",
    LACKS["trace"]: "Set `traces: true` on the connection, and have the agent send its trace with the call's id.",
}


async def measure(subject: Subject, selection: Selection, scope: Scope, usage: Usage, *, lean: bool = False) -> None:
    """Fill the subject's results with all but the late metrics. What they hold already is kept."""
    wanted = [each for each in selection.for_call(subject.call, lean=lean) if each.id not in subject.results]
    if subject.call.recording or selection.custom:
        await asyncio.to_thread(compute, subject, selection, wanted)
    else:
        compute(subject, selection, wanted)
    if any(each.id not in subject.results and not each.late for each in selection.asked.values()):
        from agenttest_runtime.metrics.judging import judge_metrics

        await judge_metrics(subject, selection, scope, usage)


def outcome_of(name: str, result: MetricResult, call: Call) -> Outcome:
    """What a metric means for the verdict. One that should have been measured and was not never passes."""
    outcome = Outcome(kind="metric", name=name, status="not_applicable", reason=result.reason)
    if result.value is None:
        in_chat = result.reason == LACKS["audio"] and call.channel == "chat"
        if result.status == "not_graded" or (result.reason in _NEXT_STEPS and not in_chat):
            outcome.status, outcome.blame = "incomplete", "judge" if result.method == JUDGED else "test"
            outcome.reason = f"{name} was not graded. {result.reason} {_NEXT_STEPS.get(result.reason, '')}".strip()
            outcome.graded_by = "nobody"
        return outcome
    if result.status in ("passed", "failed"):
        blame: Blame = "line" if name in LINES_OWN else "agent"
        outcome.status, outcome.blame = result.status, blame if result.status == "failed" else None
        verb = "and should be" if result.status == "failed" else "against a target of"
        outcome.reason = (
            f"{name} is {shown(result.value, result.unit)}, {verb} {result.target}. {result.reason}".strip()
        )
        outcome.evidence = result.evidence[:3]
        outcome.graded_by = result.method.split()[2] if result.method.startswith("judged by ") else "code"
    return outcome


def grade_computed(call: Call, selection: Selection, workspace: Workspace | None = None) -> Grade:
    """`score_call` without a model. It blocks."""
    subject = Subject(call, workspace=workspace)
    compute(subject, selection)
    for name, metric in selection.asked.items():
        if name not in subject.results and not metric.late:
            reason = "It needs the judge. Grade the call again with grade_again."
            subject.results[name] = MetricResult(status="not_graded", reason=reason, version=metric.version)
    return _decided(subject, selection, Grade())


async def score_call(
    call: Call,
    scope: Scope,
    selection: Selection,
    *,
    agent: str | None = None,
    computed: dict[str, MetricResult] | None = None,
) -> Grade:
    """Grade a call that no test produced. `computed` is what `compute` gave for it, if that has been run."""
    workspace, expected, grade = scope.runtime.workspace, Expected(), Grade()
    if agent and selection.report and workspace.path(Agent, agent, "").is_file():
        described = workspace.read(Agent, agent)
        expected = Expected(instructions=described.prompt, steps=described.steps)
    # What needs the agent's definition or the workspace is made here, where both are known.
    kept = {
        name: result
        for name, result in (computed or {}).items()
        if name not in selection.asked or not (selection.asked[name].judged or result.version)
    }
    subject = Subject(call, expected, workspace, results=kept)
    await measure(subject, selection, scope, grade.usage)
    return _decided(subject, selection, grade)


def _decided(subject: Subject, selection: Selection, grade: Grade) -> Grade:
    """The gates count, and so do computed metrics with a target, but for those that are a matter of taste."""
    compute_late(subject, selection)
    grade.metrics = subject.results
    for name, result in grade.metrics.items():
        metric = selection.asked.get(name) or selection.metric(name)
        if name in selection.gate or _counts_unasked(metric, result, selection):
            grade.outcomes.append(outcome_of(name, result, subject.call))
    for gap in subject.call.metadata.get("gaps", ()):  # a recording that is cut off, or could not be transcribed
        grade.outcomes.append(Outcome(kind="metric", name="recording", status="incomplete", blame="test", reason=gap))
    grade.decide(subject.call)
    if grade.status == "invalid":
        grade.status, grade.reason = "incomplete", "No metric with a target could be measured on this call."
    return grade


def _counts_unasked(metric: Metric, result: MetricResult, selection: Selection) -> bool:
    setting = selection.settings.get(metric.id)
    if selection.just_gates or metric.taste or metric.judged or metric.version or (setting and setting.use == "report"):
        return False
    return result.status in ("passed", "failed") or (result.status == "not_graded" and metric.target is not None)
