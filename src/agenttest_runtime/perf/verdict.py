"""From measurements to pass marks and a status."""

from agenttest_runtime.errors import Blame
from agenttest_runtime.grading.results import Status, roll_up
from agenttest_runtime.perf.findings import find
from agenttest_runtime.perf.result import PassMark, PerfResult
from agenttest_runtime.perf.settings import Settings
from agenttest_runtime.reports.plain import counted, number

LATE_MS = 100
LATE_SHARE = 0.1
MOST_STALLED = 20
_MORE_ROOM = "Use a larger machine, more workers or a lower target."


def add_findings(result: PerfResult) -> None:
    lateness = result.lateness
    late = lateness.late_ms.p95 or 0
    lateness.bottleneck = late > max(LATE_MS, LATE_SHARE * (result.latency_ms.p50 or 0))
    result.findings = find(result)
    if not lateness.bottleneck and any(finding.blame == "line" for finding in result.findings):
        lateness.bottleneck = True
        result.findings = find(result)
    if lateness.bottleneck:
        lateness.note = f"Our own side ran late: by {number(late, 'ms')} at P95 during the hold. {_MORE_ROOM}"


def add_verdict(result: PerfResult, settings: Settings, least: Status) -> None:
    result.pass_marks = [_load(result, settings), _success(result, settings), _latency(result, settings)]
    result.status = roll_up([least, *(mark.status for mark in result.pass_marks)])


def _mark(name: str, passed: bool, reason: str, blame: Blame) -> PassMark:
    return PassMark(name=name, passed=passed, reason=reason, blame=None if passed else blame)


def _agents_failures(result: PerfResult) -> int:
    """While we run late, a reply may be missing because our line lost it, or the question."""
    return result.hold.failed - result.lateness.bottleneck * result.hold.timed_out


def _load(result: PerfResult, settings: Settings) -> PassMark:
    if result.load_achieved is None:
        return _mark("load", False, "The test did not reach its hold.", "test")
    reason = f"Load achieved was {number(result.load_achieved, '%')}, and {settings.min_load:g}% is needed."
    theirs = 2 * _agents_failures(result) > result.hold.failed + result.hold.failed_on_our_side
    return _mark("load", result.load_achieved >= settings.min_load, reason, "agent" if theirs else "line")


def _success(result: PerfResult, settings: Settings) -> PassMark:
    hold, failures = result.hold, _agents_failures(result)
    if not (ended := hold.succeeded + hold.failed + hold.failed_on_our_side):
        return _mark("success", result.load_achieved is not None, "No call of the hold reached its end.", "test")
    success = 100 * hold.succeeded / ended
    reason = (
        f"{number(success, '%')} of the hold's {counted(ended, 'call')} succeeded, and {settings.min_success:g}% must."
    )
    if hold.failed_on_our_side:
        reason += f" {hold.failed_on_our_side:,} failed on our side."
    # An agent that hangs fails few calls, as each keeps its place for as long as a hundred good ones would.
    if success >= settings.min_success and (hold.stalled or 0) > max(MOST_STALLED, 2 * (100 - settings.min_success)):
        reason += f" But {number(hold.stalled, '%')} of the call time went on waiting for replies that never came."
        return _mark("success", False, reason, "agent" if failures else "line")
    theirs = 100 * hold.succeeded < settings.min_success * (hold.succeeded + failures)
    return _mark("success", success >= settings.min_success, reason, "agent" if theirs else "line")


def _latency(result: PerfResult, settings: Settings) -> PassMark:
    """A limit that the user sets takes the place of the breaking point."""
    p95, most = result.latency_ms.p95, settings.max_p95_ms
    breaking = next((finding for finding in result.findings if finding.kind == "breaking_point"), None)
    if most is None and breaking:
        return _mark("latency", False, breaking.text, breaking.blame or "agent")
    if p95 is None and result.hold.failed:
        return _mark("latency", False, "No reply was timed during the hold, because its calls failed.", "agent")
    if p95 is None:
        return _mark("latency", False, "No reply was timed during the hold. Hold for longer.", "test")
    reason = f"P95 latency was {number(p95, 'ms')}"
    if most is not None:
        reason += f", and at most {number(most, 'ms')} is allowed"
    if result.lateness.bottleneck and (most is None or p95 > most):
        return _mark("latency", False, f"{reason}, but we were the bottleneck. {_MORE_ROOM}", "line")
    return _mark("latency", most is None or p95 <= most, f"{reason}.", "agent")
