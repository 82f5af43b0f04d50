"""Markdown for a pull request. Whatever we did not write ourselves goes in a code span, where it can only be text."""

from collections.abc import Iterable, Iterator

from agenttest_runtime.errors import shorten
from agenttest_runtime.perf.result import PerfResult
from agenttest_runtime.reports.assessment import Assessment
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.changes import KINDS, VERDICTS, Comparison
from agenttest_runtime.reports.plain import case_name, code, counted, listed, number, words
from agenttest_runtime.reports.sides import version_label

ROWS = 25  # keeps a summary within the 65,536 characters of a GitHub comment

_SIGNS = {"passed": "✅", "failed": "❌", "green": "🟢", "yellow": "🟡", "red": "🔴"}


def _table(heads: str, given: Iterable[Iterable[object]], unlisted: int = 0) -> Iterator[str]:
    if rows := list(given):
        lines = [heads.split(", "), ["---"] * len(heads.split(", ")), *rows[:ROWS]]
        yield "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    if more := unlisted + max(0, len(rows) - ROWS):
        yield f"And {more:,} more."


def _short(text: str | None, length: int = 120) -> str:
    return code(shorten(text or "", length))


def of_run(report: RunReport, comparison: Comparison | None = None) -> str:
    run = report.run
    facts = [
        f"{name} {_short(value)}" for name in ("suite", "via", "version", "build") if (value := getattr(run, name))
    ]
    parts = [f"## {_SIGNS.get(run.status, '⚠️')} {code(run.agent)}: {run.status}"]
    if run.kind == "tests":
        parts.append(f"{run.summary} {run.attempts_passed:,} of {counted(run.attempts_total, 'attempt')} passed.")
    elif not report.load:
        parts.append(f"{run.attempts_passed:,} of {counted(run.attempts_total, 'call')} passed.")
    parts += [_short(run.note, 500)] if run.note else []
    parts += _comparison(comparison) if comparison else ()
    if report.causes:
        rows = (
            (each.status, each.blame, _short(each.reason, 300), listed([_short(case_name(*t)) for t in each.tests], 3))
            for each in report.causes
        )
        parts += ["### Failures by cause", *_table("Status, Owner, Cause, Tests", rows, report.more_causes)]
    parts += _load(report.load) if report.load else ()
    return "\n\n".join([*parts, " · ".join([code(run.run_id), *facts])]) + "\n"


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield f"### {_SIGNS.get(comparison.status, '⚠️')} Against {_short(comparison.before)}: {comparison.headline}"
    yield comparison.summary
    tests = (
        (
            KINDS[each.change],
            _short(case_name(each.test, each.via, each.variant)),
            each.before or "–",
            each.after or "–",
        )
        for each in comparison.tests
    )
    yield from _table("Change, Test, Passed before, Passed now", tests)
    metrics = (
        (code(each.metric), number(each.before, each.unit), number(each.after, each.unit), each.described, verdict)
        for each in comparison.metrics
        if each.verdict in ("worse", "better", "changed") and (verdict := VERDICTS[each.verdict])
    )
    yield from _table("Metric, Before, Now, Change (95% interval), Verdict", metrics)


def _load(load: PerfResult) -> Iterator[str]:
    latency = ", ".join(f"{name.upper()} {number(getattr(load.latency_ms, name), 'ms')}" for name in ("p50", "p95"))
    yield f"{counted(load.target, 'call')} at once: {number(load.load_achieved, '%')} load achieved, {latency}."
    yield from _table(
        "Pass mark, Result", ((_short(m.reason, 300), "✅" if m.passed else "❌") for m in load.pass_marks)
    )
    yield from _table("Finding, Detail", ((words(each.kind), _short(each.text, 300)) for each in load.findings))
    groups = (
        (g.label, g.calls, number(g.success_rate, "%"), number(g.latency_ms.p50, "ms"), number(g.latency_ms.p95, "ms"))
        for g in load.groups
    )
    yield from _table("At once, Calls, Success, P50, P95", groups)


def of_assessment(result: Assessment) -> str:
    parts = [
        f"## {_SIGNS[result.verdict]} {code(result.agent)}, {version_label(result.version)}: {result.headline}",
        f"Score {number(result.score)}, {result.confidence} confidence, from {counted(result.attempts, 'attempt')}.",
        *_table("Risk, What, Next step", ((r.severity, _short(r.text, 400), r.next_step) for r in result.risks)),
        *_table("Dimension, Score", ((each.name, number(each.score)) for each in result.dimensions)),
        *_table("Coverage, Covered", ((each.name, f"{each.covered} of {each.total}") for each in result.coverage)),
        *_table("Strengths", ([code(each)] for each in result.strengths)),
        *_table("Recommendations", ([code(each)] for each in result.recommendations)),
    ]
    return "\n\n".join(parts) + "\n"
