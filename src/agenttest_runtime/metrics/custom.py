"""A custom metric's definition, as a metric."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from statistics import fmean, median
from typing import Any, Literal

from agenttest_runtime.conversation.call import Span
from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.kinds.metric import CustomMetric
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.metrics.asking import on_scale, yes_or_no
from agenttest_runtime.metrics.base import Finding, Measured, Metric, Need, Subject, Unscored
from agenttest_runtime.metrics.computing import JUDGED
from agenttest_runtime.metrics.rollup import percentile
from agenttest_runtime.metrics.scoring import outcome_of
from agenttest_runtime.metrics.targets import YES, at_least
from agenttest_runtime.prompts import prompt
from agenttest_runtime.safety.code import import_allowed
from agenttest_runtime.templates import as_text
from agenttest_runtime.traces.conventions import Tree, attribute, number

PASS_BAR = 70
PROFILE_KEY = re.compile(r"\{\{\s*profile\.([\w.-]+)\s*\}\}|\{([\w.-]+)\}")
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": fmean,
    "median": median,
    "p90": lambda values: percentile(sorted(values), 0.9),
    "min": min,
    "max": max,
    "sum": sum,
}
_TYPICAL = ("mean", "median", "p90")  # part of a trace estimates these, and can hide any other


def as_metric(name: str, custom: CustomMetric) -> Metric:
    rated = custom.type == "rating" or custom.combine == "weighted"
    kind: Literal["number", "yes_no", "label"] = "number" if rated else "yes_no"
    needs: list[Need] = ["text"] if custom.prompt else custom.needs
    if custom.type == "span_attribute":
        kind, needs = "label" if any(isinstance(each, str) for each in custom.equals) else "number", ["trace"]
    elif custom.type == "python":
        kind = custom.returns
    usual = at_least(PASS_BAR) if rated else YES if kind == "yes_no" else None
    measure = {"span_attribute": _of_spans, "composite": _combined, "python": _in_python}.get(custom.type, _judged)
    return Metric(
        name,
        lambda subject: measure(subject, custom),
        custom.description or custom.prompt or "",
        unit=custom.unit,
        kind=kind,
        needs=tuple(needs),
        target=custom.as_target(kind) if custom.bounded else usual,
        method=custom.function or custom.type.replace("_", " "),
        judged=bool(custom.prompt),
        on_request=True,
        scale=(0, 100) if rated else None,
        late=bool(custom.of),
        version=custom.version,
        name=custom.name,
    )


def profile_keys(custom: CustomMetric) -> list[str]:
    return list(dict.fromkeys(match[1] or match[2] for match in PROFILE_KEY.finditer(custom.prompt or "")))


def _judged(subject: Subject, custom: CustomMetric) -> Finding:
    profile = subject.expected.profile
    rule = PROFILE_KEY.sub(lambda match: as_text(profile.get(match[1] or match[2], "not set")), custom.prompt or "")
    text, unset = prompt("metrics/custom", rule=fenced(rule)), [k for k in profile_keys(custom) if k not in profile]
    details = {"not_set": unset} if unset else {}
    if custom.type == "rating":
        return on_scale(text, 0, 100, lambda value: Measured(value, details=details))
    return yes_or_no(text, lambda value: Measured(value, details=details))


def _of_spans(subject: Subject, custom: CustomMetric) -> Finding:
    name = custom.attribute or ""

    def value_of(span: Span) -> Any:
        if not fnmatchcase(span.name, custom.span or "*"):
            return None
        return (span.end_ns - span.start_ns) / 1e6 if name == "duration_ms" else attribute(span, name)

    spans = Tree(subject.call.spans).innermost(lambda span: value_of(span) is not None)
    reason = f"The {custom.aggregate} of {name} over {len(spans)} spans."
    if custom.aggregate not in _TYPICAL and not subject.call.metadata.get("trace_whole", True):
        return Unscored("Part of the trace did not arrive.", applies=True)
    if custom.aggregate == "count":
        return Measured(len(spans), reason)
    if not spans:
        return Unscored(f"No {custom.span + ' ' if custom.span else ''}span has {name}. Check the name.", applies=True)
    if custom.aggregate in ("first", "last"):
        value = value_of(spans[0 if custom.aggregate == "first" else -1])
        return Measured(value if isinstance(value, int | float) else as_text(value), reason)
    values = [value_of(span) if name == "duration_ms" else number(span, name) for span in spans]
    if None in values:
        return Unscored(f"{name} is not a number. Use the aggregate count, first or last.", applies=True)
    return Measured(round(_AGGREGATES[custom.aggregate]([each or 0.0 for each in values]), 6), reason)


def _combined(subject: Subject, custom: CustomMetric) -> Finding:
    parts = {name: subject.results[name] for name in custom.of}
    statuses = {name: outcome_of(name, result, subject.call).status for name, result in parts.items()}
    passed, failed, waiting = (
        [name for name in parts if statuses[name] == status] for status in ("passed", "failed", "incomplete")
    )
    settled = (custom.combine == "all" and failed) or (custom.combine == "any" and passed)
    if waiting and not settled:
        part = parts[waiting[0]]
        return Unscored(f"{waiting[0]} was not graded. {part.reason}", applies=True, by_judge=part.method == JUDGED)
    if not passed and not failed:
        return Unscored("None of its parts applies to this call.")
    reason = f"{len(passed)} of {len(passed) + len(failed)} passed." + (f" Failed: {', '.join(failed)}." * bool(failed))
    evidence = [each for name in failed for each in parts[name].evidence[:1]]
    if custom.combine != "weighted":
        return Measured(not failed if custom.combine == "all" else bool(passed), reason, evidence)
    counted = [*passed, *failed]
    scores = [float(name in passed) if (score := parts[name].score) is None else score for name in counted]
    return Measured(round(100 * fmean(scores, [custom.of[name] for name in counted]), 1), reason, evidence)


def _in_python(subject: Subject, custom: CustomMetric) -> Finding:
    if subject.workspace is None:
        raise DefinitionError("A metric in Python needs its workspace. Pass --workspace.")
    found: Finding = import_allowed(subject.workspace, custom.function or "")(subject)
    value = found.value if isinstance(found, Measured) else found
    fits = value in (True, False) if custom.returns == "yes_no" else custom.returns == "label" or type(value) is not str
    if isinstance(value, int | float | str) and not fits:
        wanted = "True or False" if custom.returns == "yes_no" else "a number"
        raise DefinitionError(
            f"{custom.function} returned {shorten(repr(value), 60)}. Return {wanted}, or change `returns`."
        )
    return found
