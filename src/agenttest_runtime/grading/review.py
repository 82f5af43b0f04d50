"""A call's strengths, faults and next steps, drawn from its grade. No model is asked."""

from collections.abc import Iterable, Iterator
from itertools import starmap

from agenttest_runtime.errors import shorten
from agenttest_runtime.grading.results import Grade, MetricResult, Outcome
from agenttest_runtime.metrics.remedies import LINES_OWN, REMEDIES
from agenttest_runtime.metrics.targets import shown
from agenttest_runtime.record import Record

POINTS = 4
LONGEST = 300


class Review(Record):
    strengths: list[str] = []
    improvements: list[str] = []
    recommendations: list[str] = []


def review_of(grade: Grade) -> Review:
    """What counted comes first. What was not graded, or is not the agent's doing, is neither good nor bad."""
    faults = [each for each in grade.outcomes if each.status == "failed" and each.blame in ("agent", None)]
    faulted = {_metric_of(each) for each in faults}
    others = {name: each for name, each in grade.metrics.items() if name not in faulted and name not in LINES_OWN}
    accepted = {_metric_of(each) for each in grade.outcomes if each.status == "passed"}  # by the test's own bounds
    missed = {name: each for name, each in others.items() if each.status == "failed" and name not in accepted}
    return Review(
        strengths=_first(_strengths(grade.outcomes, others)),
        improvements=_first([*(each.reason for each in faults), *starmap(_measured, missed.items())]),
        recommendations=_first([*(_advice(each, grade) for each in faults), *starmap(_remedy, missed.items())]),
    )


def _first(points: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(shorten(point, LONGEST) for point in points if point.strip()))[:POINTS]


def _metric_of(outcome: Outcome) -> str | None:
    return outcome.name if outcome.kind == "metric" else outcome.details.get("metric")


def _strengths(outcomes: list[Outcome], metrics: dict[str, MetricResult]) -> Iterator[str]:
    for each in outcomes:
        if each.status == "passed" and not _metric_of(each):
            yield each.reason if each.kind == "fact" else f"{each.name.rstrip('.')}."
    met = [name for name, each in metrics.items() if each.status == "passed"]
    for name in sorted(met, key=lambda name: -(metrics[name].score or 0)):
        yield _measured(name, metrics[name])


def _measured(name: str, result: MetricResult) -> str:
    value = shown("" if result.value is None else result.value, result.unit)
    target = f", and should be {result.target}" if result.status == "failed" else ""
    return f"{name} is {value}{target}. {result.reason}"


def _advice(fault: Outcome, grade: Grade) -> str:
    if (metric := _metric_of(fault)) and metric in grade.metrics:
        return _remedy(metric, grade.metrics[metric])
    by_kind = {
        "criterion": f'Ask for this in the agent\'s prompt: "{fault.name}"',
        "fact": f"Have the agent look {fault.name} up before it answers, and state only what it finds.",
    }
    return str(fault.details.get("advice") or by_kind.get(fault.kind, ""))


def _remedy(name: str, result: MetricResult) -> str:
    return str(result.details.get("advice") or REMEDIES.get(name, ""))
