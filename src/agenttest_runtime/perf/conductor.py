"""The phases and safeguards of a load test. It is told the time and what has happened, and waits for nothing."""

from math import inf

from agenttest_runtime.grading.results import Status
from agenttest_runtime.perf.events import Orders, Report
from agenttest_runtime.perf.groups import HIGHS
from agenttest_runtime.perf.result import PerfResult, Phase, PhaseName
from agenttest_runtime.perf.settings import Settings
from agenttest_runtime.perf.tally import Tally
from agenttest_runtime.perf.verdict import add_findings, add_verdict
from agenttest_runtime.reports.plain import counted, number

RAMP_ALLOWANCE = 60
DRAIN = 60
CAPACITY_PAUSE = 5
MOST_START_FAILURES = 10
LONGEST_STEP = 180
UNDER_WAY = 1.0  # seconds in which an order reaches every share and its effect is reported


class Conductor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tally = Tally(settings)
        self.phase: PhaseName = "preparing"
        self._phases: list[Phase] = []
        self._goals = [high for high in HIGHS if settings.stepped and high < settings.target] + [settings.target]
        self._step = 0
        self._climb = (0.0, 1)
        """The time and the level from which the load rises."""
        self._deadline = inf
        self._rejected_at = self._paused_until = -inf
        self._ramp_timed_out = False
        self._stopped: str | None = None
        self._least: Status = "passed"

    def take(self, report: Report, now: float) -> None:
        """The first report says that every share is ready."""
        if self.phase == "preparing":
            self.tally.zero = now
            self._enter("ramp_up", now)
            self._start_step(now, 1)
        self.tally.add(report)

    def orders(self, now: float) -> Orders:
        if self.phase not in ("preparing", "finalizing"):
            self._guard(now)
        if self.phase == "ramp_up":
            self._ramp(now)
        if self.phase == "hold" and now >= self.tally.hold_until:
            self._enter("drain", self.tally.hold_until)
            self._deadline = self.tally.hold_until + DRAIN
        if self.phase == "drain":
            empty = not self.tally.in_flight and self.tally.now >= self.tally.hold_until
            if empty or now >= self._deadline:
                self._enter("finalizing", now)
        return Orders(level=self._level(now), hang_up=self.phase == "finalizing")

    def stop(self, now: float, why: str, status: Status) -> None:
        if self.phase != "finalizing":
            self._stopped, self._least = why, status
            self.tally.hold_until = min(self.tally.hold_until, now)
            self._enter("finalizing", now)

    def _enter(self, phase: PhaseName, at: float) -> None:
        self.phase, since_zero = phase, round(max(0, at - self.tally.zero), 1)
        if self._phases:
            self._phases[-1].end_s = since_zero
        self._phases.append(Phase(name=phase, start_s=since_zero))

    def _start_step(self, now: float, level: int) -> None:
        self._climb, goal = (now, level), self._goals[self._step]
        patience = RAMP_ALLOWANCE if goal == self.settings.target else LONGEST_STEP
        self._deadline = now + (goal - level + 1) / self.settings.ramp + patience

    def _ramp(self, now: float) -> None:
        goal, tally = self._goals[self._step], self.tally
        if goal < self.settings.target:
            if (tally.peak >= goal and tally.groups[self._step].filled) or now >= self._deadline:
                self._step += 1
                self._start_step(now, goal + 1)
        elif tally.peak >= goal or now >= self._deadline:
            self._ramp_timed_out = tally.peak < goal
            tally.hold_from, tally.hold_until = now, now + self.settings.hold_seconds
            self._enter("hold", now)

    def _level(self, now: float) -> int:
        if self.phase not in ("ramp_up", "hold"):
            return 0
        if self.tally.rejected_at > self._rejected_at:
            self._rejected_at, self._paused_until = self.tally.rejected_at, now + CAPACITY_PAUSE
        if now < self._paused_until:  # the load then rises again from where it has sunk to
            self._climb = self._paused_until, self.tally.in_flight + 1
            return 0
        since, level = self._climb
        return min(self._goals[self._step], level + int((now - since) * self.settings.ramp))

    def _guard(self, now: float) -> None:
        settings, tally = self.settings, self.tally
        if tally.start_failures >= MOST_START_FAILURES:
            why = f"{MOST_START_FAILURES} calls in a row failed to start. {tally.last_failure}"
            self.stop(now, why, "failed" if tally.refused else "incomplete")
        # What the calls that are up will use before they can be ended counts as used.
        coming = tally.in_flight * (now - tally.now + UNDER_WAY) / 60 if tally.in_flight else 0
        cost = (tally.cost or 0) + coming * (settings.cost_per_minute or 0)
        for used, cap, name in (
            (tally.minutes + coming, settings.max_minutes, "{:g} call minutes"),
            (cost, settings.max_cost, "${:g}"),
            (tally.usage.tokens, settings.max_tokens, "{:,} tokens"),
        ):
            if cap is not None and used >= cap:
                self.stop(now, f"It stopped at its cap of {name.format(cap)}.", "incomplete")

    def result(self, now: float) -> PerfResult:
        result = self.tally.result()
        result.phase, result.phases = self.phase, self._phases
        result.ramp_timed_out, result.stopped = self._ramp_timed_out, self._stopped
        add_findings(result)
        calls = f"{self.tally.in_flight:,} of {counted(self.settings.target, 'call')} up"
        result.stage = {
            "preparing": "Preparing the callers' lines.",
            "ramp_up": f"Ramping up: {calls}.",
            "hold": f"Holding: {calls}, {max(0, self.tally.hold_until - now):.0f} s to go.",
            "drain": f"Draining: {counted(self.tally.in_flight, 'call')} left.",
            "finalizing": "Ending the last calls.",
        }[self.phase]
        return result

    def finish(self, now: float) -> PerfResult:
        self.tally.abandon()
        self._phases[-1].end_s = round(max(0, now - self.tally.zero), 1)
        result = self.result(now)
        add_verdict(result, self.settings, self._least)
        latency = result.latency_ms
        result.stage = result.stopped or (
            f"{counted(result.target, 'call')} at once: {number(result.load_achieved, '%')} load achieved, "
            f"P50 {number(latency.p50, 'ms')}, P95 {number(latency.p95, 'ms')}."
        )
        return result
