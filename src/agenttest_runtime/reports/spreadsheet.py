"""CSV: a row for each attempt with a column for each metric, or a row for each concurrency group of a load test."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from agenttest_runtime.grading.results import Grade
from agenttest_runtime.perf.result import PerfResult
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.plain import cell
from agenttest_runtime.reports.shown import shown_calls
from agenttest_runtime.store.calls import Finished

COLUMNS = ("test", "variant", "attempt", "status", "blame", "reason", "score", "end_reason", "duration_ms", "call_id")
COLUMNS_OF_RUN = ("run_id", "agent", "via", "version", "build")


def as_csv(report: RunReport) -> str:
    if report.load:
        return _written(_groups(report.load), ("low", "high"))
    return _written(_attempts(report), (*COLUMNS, *COLUMNS_OF_RUN))


def _has_free_text(stored: Finished) -> bool:
    """Whether a call's row could hold anything that was said. Most do not, and masking is most of the work."""
    grade = stored.grade or Grade()
    labels = (isinstance(result.value, str) for name, result in grade.metrics.items() if name != "end_reason")
    return bool(grade.reason) or not stored.place.test or any(labels)


def _attempts(report: RunReport) -> Iterator[dict[str, Any]]:
    run = {name: getattr(report.run, name) for name in COLUMNS_OF_RUN}
    made = set()
    for each in shown_calls(report.database, report.call_ids, report.unmasked, _has_free_text):
        call, grade, place = each.call, each.grade, each.place
        made.add((place.test, place.variant, place.attempt))
        verdict = grade.status if each.graded else None, grade.blame, grade.reason, grade.score
        values = place.test or call.source, place.variant, place.attempt, *verdict, call.end_reason, call.duration_ms
        metrics = {f"metric.{name}": result.value for name, result in grade.metrics.items()}
        yield {**dict(zip(COLUMNS, (*values, call.id), strict=True)), **run, **metrics}
    for test in report.tests:
        for attempt in range(1, test.repeat + 1):
            if (test.test, test.variant or "", attempt) not in made:
                yield {"test": test.test, "variant": test.variant, "attempt": attempt, "status": "not_run", **run}


def _groups(load: PerfResult) -> Iterator[dict[str, Any]]:
    for group in load.groups:
        latency = {f"latency.{name}": value for name, value in group.latency_ms}
        errors = {f"errors.{name}": count for name, count in group.errors.items()}
        yield {**group.model_dump(exclude={"latency_ms", "errors"}), **latency, **errors}


def _written(given: Iterable[dict[str, Any]], first: tuple[str, ...]) -> str:
    rows = list(given)
    columns = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    text = io.StringIO("\ufeff")  # without the mark, Excel garbles accents
    text.seek(1)
    writer = csv.writer(text)
    writer.writerow(map(cell, columns))
    writer.writerows([cell(each) if isinstance(each, str) else each for each in map(row.get, columns)] for row in rows)
    return text.getvalue()
