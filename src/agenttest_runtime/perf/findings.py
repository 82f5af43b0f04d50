"""Findings, by fixed rules over the concurrency groups that have enough data."""

from agenttest_runtime.errors import Blame
from agenttest_runtime.perf.groups import LEAST_CALLS
from agenttest_runtime.perf.result import Finding, Group, PerfResult
from agenttest_runtime.perf.settings import MIN_SUCCESS
from agenttest_runtime.reports.plain import counted, number, words

LEAST_SUCCESS = 80
SLOWDOWN = 2
MOST_DROPS = 15
NOISE_MS = 20  # a frame of audio: growth of less than this is not told from the clock's own grain
_OURS = "We were running late ourselves, so this is not held against the agent."
_STEP = "Run it with stepped to measure each group at its own load."


def find(result: PerfResult) -> list[Finding]:
    groups = [group for group in result.groups if not group.low_confidence]
    if not groups:
        return []
    rules = _Rules(groups, result)
    breaking = rules.breaking_point()
    return list(filter(None, [breaking, rules.degradation(), rules.drop_alert(), rules.safe_capacity(breaking)]))


def _p95(group: Group) -> float:
    return max(1, group.latency_ms.p95 or 0)


def _at(group: Group) -> str:
    return f"{group.label} call{'s' if group.high > 1 else ''}"


class _Rules:
    def __init__(self, groups: list[Group], result: PerfResult) -> None:
        self._groups, self._result = groups, result
        self._timed = [group for group in groups if group.latency_ms.samples]
        # An outgrown group's latency is only an upper bound, so the next group may be the truer baseline.
        clean = next((index for index, group in enumerate(self._timed) if not group.outgrown), len(self._timed))
        self._base = min(self._timed[:-1][: clean + 1] or self._timed, key=_p95, default=None)

    def _slow(self, group: Group, p95: float | None) -> bool:
        base = self._base
        if not base or p95 is None or group.outgrown or group.low <= base.low:
            return False
        return p95 > max(SLOWDOWN * _p95(base), _p95(base) + NOISE_MS)

    def _slowdown(self, group: Group) -> tuple[str, Blame | None]:
        assert self._base
        text = (
            f"P95 latency is {number(_p95(group), 'ms')} at {_at(group)}, {_p95(group) / _p95(self._base):.1f} times "
            f"the {number(_p95(self._base), 'ms')} at {_at(self._base)}."
        )
        if not self._slow(group, group.latency_ms.p95):
            return text, None
        if self._result.lateness.bottleneck or not self._slow(group, group.least_p95_ms):
            return f"{text} {_OURS}", "line"
        return text, "agent"

    def breaking_point(self) -> Finding | None:
        for group in self._groups:
            if group.completed >= LEAST_CALLS and (success := group.success_rate or 0) < LEAST_SUCCESS:
                errors = ", ".join(f"{words(reason)}: {count:,}" for reason, count in group.errors.items())
                where = f"at {_at(group)}, where {number(success, '%')} of calls succeed ({errors})."
                answered = group.completed - group.errors.get("silence_timeout", 0)
                ours = self._result.lateness.bottleneck and success * group.completed >= LEAST_SUCCESS * answered
                text = f"The test reached its limit {where} {_OURS}" if ours else f"It breaks {where}"
                cause: Blame = "line" if ours else "agent"
                return Finding(kind="breaking_point", text=text, group=group.label, value=success, blame=cause)
            if self._slow(group, group.latency_ms.p95):
                text, blame = self._slowdown(group)
                text = f"{'It breaks' if blame == 'agent' else 'The test reached its limit'} at {_at(group)}. {text}"
                return Finding(kind="breaking_point", text=text, group=group.label, value=_p95(group), blame=blame)
        return None

    def degradation(self) -> Finding | None:
        if not self._base or (peak := self._timed[-1]) is self._base:
            return None
        text, blame = self._slowdown(peak)
        ratio = round(_p95(peak) / _p95(self._base), 2)
        return Finding(kind="latency_degradation", text=text, group=peak.label, value=ratio, blame=blame)

    def drop_alert(self) -> Finding | None:
        for group in self._groups:
            if group.completed >= LEAST_CALLS and (drops := group.drop_rate or 0) >= MOST_DROPS:
                text = f"{number(drops, '%')} of calls are dropped at {_at(group)}."
                return Finding(kind="drop_rate_alert", text=text, group=group.label, value=drops, blame="agent")
        return None

    def safe_capacity(self, breaking: Finding | None) -> Finding:
        labels = [group.label for group in self._groups]
        below = self._groups[: labels.index(breaking.group) if breaking and breaking.group else None]
        if self._base and breaking:  # an outgrown group that looks slow was not shown to be safe
            slowest = SLOWDOWN * _p95(self._base)
            below = [group for group in below if not group.outgrown or _p95(group) <= slowest]
        if not below:
            step = "" if self._groups[0].low == 1 else f" {_STEP}"
            return Finding(kind="safe_operating_capacity", text=f"No load was shown to be safe.{step}")
        most = min(below[-1].high, self._result.peak)
        if breaking:
            text = f"It is safe up to {counted(most, 'call')} at once."
        elif (success := below[-1].success_rate) is not None and success < MIN_SUCCESS:
            text = f"It did not break up to {counted(most, 'call')}, but only {number(success, '%')} succeeded there."
        elif self._result.lateness.bottleneck:
            text = f"Calls succeeded up to {most:,} at once, but we ran too late ourselves to judge their latency."
        elif most > 1 and all(group.outgrown for group in self._timed[:-1]):
            text = f"No degradation was seen up to {most:,} calls, but no lower load was measured alone. {_STEP}"
        else:
            text = f"No degradation was seen up to {counted(most, 'call')} at once."
        return Finding(kind="safe_operating_capacity", text=text, group=below[-1].label, value=most)
