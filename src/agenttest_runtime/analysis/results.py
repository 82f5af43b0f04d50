"""An analysis as people and assistants read it."""

from collections import Counter
from collections.abc import Iterable, Mapping

from pydantic import Field

from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.grading.results import WORST_FIRST, Grade, MetricResult, Status
from agenttest_runtime.metrics.rollup import RollUp
from agenttest_runtime.record import Record
from agenttest_runtime.runs.summary import RunStatus


class AnalysedCall(Record):
    source: str
    call_id: str | None = Field(default=None, description="For get_call, where the call was stored.")
    status: Status
    reason: str = ""
    score: float | None = None
    duration_ms: int | None = None
    agent_channel: int | None = None
    agent_side: str | None = Field(default=None, description="Which side was taken for the agent, and why.")
    notes: list[str] = []
    turns: list[Turn] = []
    metrics: dict[str, MetricResult] = {}

    @classmethod
    def of(cls, call: Call, grade: Grade, *, stored: bool) -> AnalysedCall:
        return cls(
            source=call.source,
            call_id=call.id if stored else None,
            status=grade.status,
            reason=grade.reason,
            score=grade.score,
            duration_ms=call.duration_ms,
            agent_channel=call.recording and call.recording.agent_channel,
            agent_side=call.recording and call.recording.agent_chosen_by,
            notes=[*call.metadata.get("gaps", ()), *call.metadata.get("notes", ())],
            turns=call.turns,
            metrics=grade.metrics,
        )

    def brief(self, *, only_failures: bool) -> AnalysedCall:
        """Without turns, evidence or what does not apply. Only a metric that did not pass keeps its reason."""
        metrics = {}
        for name, each in self.metrics.items():
            if each.status in ("failed", "not_graded"):
                metrics[name] = MetricResult(**each.model_dump(include={"value", "unit", "status", "target", "reason"}))
            elif each.value is not None and not only_failures:
                metrics[name] = MetricResult(value=each.value, unit=each.unit, status=each.status)
        return self.model_copy(update={"turns": [], "metrics": metrics})


class Analysis(Record):
    run_id: str
    status: RunStatus
    summary: str
    finished: int
    total: int
    metrics: dict[str, RollUp] = Field(default={}, description="Each metric over all the calls, once they are done.")
    calls: list[AnalysedCall] = []
    next_cursor: str | None = None


def summary_of(statuses: Iterable[str], total: int, status: str) -> str:
    counts = Counter(statuses)
    if status == "running":
        return f"{counts.total()} of {total} finished. Call analyze_calls with this run_id for the rest."
    parts = [f"{counts[each]} {each}" for each in WORST_FIRST if counts[each]]
    if left := total - counts.total():
        parts.append(f"{left} not reached")
    return f"{total} recording{'' if total == 1 else 's'}: {', '.join(parts)}."


def brief_roll_ups(roll_ups: Mapping[str, RollUp]) -> dict[str, RollUp]:
    """The metrics that have a target, without the calls that were left out."""
    decided = {name: each for name, each in roll_ups.items() if each.pass_rate is not None or len(roll_ups) <= 12}
    return {name: each.model_copy(update={"left_out": [], "values": {}}) for name, each in decided.items()}
