"""Scoring a call that no test produced: an analysed recording, or an imported call."""

import asyncio
from typing import TYPE_CHECKING

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.grading.results import Grade, MetricResult, Outcome
from agenttest_runtime.metrics.base import Expected, Subject
from agenttest_runtime.metrics.computing import compute
from agenttest_runtime.metrics.selection import Selection

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Scope


async def score_call(
    call: Call,
    scope: "Scope",
    selection: Selection,
    *,
    agent: str | None = None,
    computed: dict[str, MetricResult] | None = None,
) -> Grade:
    """Computed metrics with a target count, but for those of taste, and so do the selection's gates."""
    subject = Subject(call, Expected(), scope.runtime.workspace)
    grade = Grade(metrics=await asyncio.to_thread(compute, subject, selection) if computed is None else computed)
    for name, result in grade.metrics.items():
        if result.status in ("passed", "failed") and not selection.metric(name).taste:
            grade.outcomes.append(Outcome(kind="metric", name=name, status=result.status, reason=result.reason))
    grade.decide(call)
    return grade
