"""Running metrics' code on a call, and holding each value to its target."""

import math
from collections.abc import Iterable
from functools import lru_cache

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.metrics.base import Finding, Measured, Metric, Need, Question, Subject, Unscored
from agenttest_runtime.metrics.selection import Selection
from agenttest_runtime.metrics.settings import Setting

MOST_EVIDENCE = 50
JUDGED = "judged"
LACKS: dict[Need, str] = {
    "audio": "The call has no recording.",
    "text": "The call has no transcript.",
    "trace": "The call has no trace.",
}


def lacking(metric: Metric, call: Call) -> Need | None:
    for need in metric.needs:
        if not (call.recording if need == "audio" else call.spans if need == "trace" else _has_text(call)):
            return need
    return None


def _has_text(call: Call) -> bool:
    return any(turn.text for turn in call.turns)


def find(metric: Metric, subject: Subject, setting: Setting | None) -> Finding:
    """What a metric's code makes of a call. One metric's trouble never costs another's result."""
    if need := lacking(metric, subject.call):
        return Unscored(LACKS[need])
    try:
        found = metric.measure(subject, **(setting.parameters if setting else {}))
        if not isinstance(found, Measured | Unscored | Question):  # a metric of the user's may return a bare value
            found = Unscored("It does not apply to this call.") if found is None else Measured(found)
        if isinstance(found, Measured) and hasattr(found.value, "item"):  # numpy's scalars
            found.value = found.value.item()
    except AgentTestError as error:
        return Unscored(str(error), applies=True)
    except (Exception, SystemExit) as error:
        return Unscored(f"Its code raised {type(error).__name__}: {shorten(str(error))}", applies=True)
    value = found.value if isinstance(found, Measured) else 0
    if not isinstance(value, int | str) and not (isinstance(value, float) and math.isfinite(value)):
        return Unscored("Its value is not a finite number, a boolean or text.", applies=True)
    return found


@lru_cache(256)
def _without_value(reason: str, applies: bool, unit: str | None, judged: bool, version: str | None) -> MetricResult:
    """Most of an imported transcript's results are of this kind, and the same for every call."""
    method = JUDGED if judged and applies else ""
    return MetricResult(
        unit=unit, status="not_graded" if applies else "not_applicable", reason=reason, method=method, version=version
    )


def result_of(metric: Metric, found: Measured | Unscored, setting: Setting | None) -> MetricResult:
    if isinstance(found, Unscored):
        return _without_value(found.reason, found.applies, metric.unit, metric.judged or found.by_judge, metric.version)
    value = found.value
    target = setting.as_target(metric.kind) if setting and setting.bounded else found.target or metric.target
    bands = metric.bands
    if setting and setting.bands:
        bands = {label: bounds.as_target(metric.kind) for label, bounds in setting.bands.items()}
    score = None
    if metric.scale and not isinstance(value, str):
        # The user's own rating may be of a fault, such as rudeness, and then has only a ceiling.
        of_a_fault = metric.version and target and target.min is None and target.max is not None
        worst, best = metric.scale[::-1] if of_a_fault else metric.scale
        score = round(min(1.0, max(0.0, (value - worst) / (best - worst))), 3)
    return MetricResult(
        value=value,
        unit=metric.unit,
        status="info" if target is None else "passed" if target.met_by(value) else "failed",
        rating=next((label for label, band in bands.items() if band.met_by(value)), None),
        target=target and target.describe(metric.unit),
        score=score,
        reason=found.reason,
        method=found.method or metric.method,
        version=metric.version,
        evidence=list(found.evidence[:MOST_EVIDENCE]),
        details=found.details,
    )


def compute(subject: Subject, selection: Selection, metrics: Iterable[Metric] | None = None) -> dict[str, MetricResult]:
    """The selection's metrics that code can settle. With a recording it blocks, and may run in another process."""
    for metric in selection.for_call(subject.call) if metrics is None else metrics:
        if metric.late:
            continue
        setting = selection.settings.get(metric.id)
        found = find(metric, subject, setting)
        if isinstance(found, Question):
            if found.unaided and metric.id not in selection.asked:
                subject.results[metric.id] = result_of(metric, found.unaided, setting)
        else:
            subject.results[metric.id] = result_of(metric, found, setting)
    return subject.results


def compute_late(subject: Subject, selection: Selection) -> None:
    """Add the metrics that are made of other results. A composite comes after its parts."""
    for metric in selection.asked.values():
        setting = selection.settings.get(metric.id)
        if metric.late and not isinstance(found := find(metric, subject, setting), Question):
            subject.results[metric.id] = result_of(metric, found, setting)
