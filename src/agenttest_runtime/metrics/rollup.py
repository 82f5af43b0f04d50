"""Each metric over many calls."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from pydantic import Field

from agenttest_runtime.errors import shorten
from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.metrics.targets import shown
from agenttest_runtime.record import Record

NAMED_CALLS = 3
MOST_REASONS = 5


class LeftOut(Record):
    reason: str
    count: int
    calls: list[str] = Field(description="The first few of them.")


class RollUp(Record):
    unit: str | None = None
    measured: int = Field(description="The calls that have a value.")
    passed: int = 0
    failed: int = 0
    not_graded: int = Field(default=0, description="The calls that should have had a value.")
    pass_rate: float | None = Field(default=None, description="From 0 to 1, of the calls that passed or failed.")
    mean: float | None = None
    median: float | None = None
    p90: float | None = None
    values: dict[str, int] = Field(default={}, description="How often each came, where the value is not a number.")
    left_out: list[LeftOut] = []


def percentile(ordered: Sequence[float], share: float) -> float:
    """The value that `share` (0 to 1) of a sorted, non-empty sequence is at or below, by linear interpolation."""
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * part


def roll_up_metrics(calls: Iterable[tuple[str, Mapping[str, MetricResult]]]) -> dict[str, RollUp]:
    """From each call's name and metrics. What has no value stays out of every figure, and is listed with its reason."""
    by_metric: defaultdict[str, list[tuple[str, MetricResult]]] = defaultdict(list)
    without: list[str] = []
    for call, metrics in calls:
        if not metrics:
            without.append(call)
        for name, result in metrics.items():
            by_metric[name].append((call, result))
    return {name: _roll_up(results, without) for name, results in by_metric.items()}


def _roll_up(results: list[tuple[str, MetricResult]], without: list[str]) -> RollUp:
    statuses = Counter(result.status for _, result in results)
    values = [result.value for _, result in results if result.value is not None]
    numbers = sorted(value for value in values if not isinstance(value, bool | str))
    decided = statuses["passed"] + statuses["failed"]
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    if without:
        reasons["The call did not finish, or was not scored."] = without
    for call, result in results:
        if result.value is None:
            reasons[shorten(result.reason)].append(call)
    ranked = sorted(reasons.items(), key=lambda pair: -len(pair[1]))
    if others := [call for _, calls in ranked[MOST_REASONS:] for call in calls]:
        ranked[MOST_REASONS:] = [("Other reasons.", others)]
    return RollUp(
        unit=results[0][1].unit,
        measured=len(values),
        passed=statuses["passed"],
        failed=statuses["failed"],
        not_graded=statuses["not_graded"],
        pass_rate=round(statuses["passed"] / decided, 4) if decided else None,
        mean=round(fmean(numbers), 3) if numbers else None,
        median=round(percentile(numbers, 0.5), 3) if numbers else None,
        p90=round(percentile(numbers, 0.9), 3) if numbers else None,
        values=dict(Counter(shown(value) for value in values if isinstance(value, bool | str)).most_common(20)),
        left_out=[LeftOut(reason=reason, count=len(calls), calls=calls[:NAMED_CALLS]) for reason, calls in ranked],
    )
