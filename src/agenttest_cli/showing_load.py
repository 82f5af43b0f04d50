"""A load test, for a person at a terminal."""

from collections.abc import Iterator

from agenttest_cli.terminal import echo, say, styled
from agenttest_runtime.perf.result import Group, PerfResult
from agenttest_runtime.reports.plain import number, words
from agenttest_runtime.runs.summary import RunSummary

_BARS = " ▁▂▃▄▅▆▇█"
_SECONDS_SHOWN = 60
_ROW = "{:>11} {:>7} {:>8} {:>8} {:>9} {:>9} {:>9}  {}"


def in_progress(run: RunSummary) -> str:
    load = PerfResult.model_validate(run.data)
    recent = load.timeline.in_flight[-_SECONDS_SHOWN:]
    chart = "".join(_BARS[min(8, -(-8 * calls // load.target))] for calls in recent)
    return "\n".join([load.stage, chart, *_measured(load)])


def show_load(run: RunSummary) -> None:
    load = PerfResult.model_validate(run.data)
    for test, problem in load.left_out.items():
        echo(styled(f"Left out {test}: {problem}", "invalid"))
    for line in _measured(load):
        say(line)
    say()
    for finding in load.findings:
        echo(styled(finding.text, {"agent": "failed", "line": "incomplete"}.get(finding.blame or "")))
    if not load.findings and load.groups:
        say("No group has enough calls and replies for a finding. Hold for longer.")
    for mark in load.pass_marks:
        echo(styled(f"{mark.status:<11}", mark.status, bold=True), styled(mark.reason))


def _measured(load: PerfResult) -> Iterator[str]:
    if load.groups:
        yield _ROW.format("At once", "Calls", "Success", "Dropped", "P50", "P95", "P99", "").rstrip()
        yield from map(_row, load.groups)
    counts = load.outcomes.model_dump()
    yield ", ".join(f"{count:,} {words(name)}" for name, count in counts.items() if count or name == "submitted")
    for reason, count in load.reasons.items():
        yield f"  {count:,} {words(reason)}: {load.details.get(reason, '')}"
    yield f"{number(load.call_minutes)} call minutes{'' if load.cost_usd is None else f', ${load.cost_usd:,.2f}'}"
    if load.ramp_timed_out:
        yield f"The ramp timed out at {load.peak:,} of {load.target:,} calls."
    if load.lateness.note:
        yield load.lateness.note


def _row(group: Group) -> str:
    rates = (number(each, "%") for each in (group.success_rate, group.drop_rate))
    times = (number(each, "ms") for each in (group.latency_ms.p50, group.latency_ms.p95, group.latency_ms.p99))
    note = "low confidence" if group.low_confidence else "timed at a higher load" if group.outgrown else ""
    return _ROW.format(group.label, f"{group.calls:,}", *rates, *times, note).rstrip()
