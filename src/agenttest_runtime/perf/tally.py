"""Counts a load test's events, which must come in order of time. It keeps nothing of a call that has ended."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from math import inf

from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.perf.events import Answered, Ended, Ending, Event, Outcome, Placed, Replied, Report
from agenttest_runtime.perf.groups import HIGHS, GroupTally
from agenttest_runtime.perf.result import Hold, Lateness, Outcomes, PerfResult, Timeline
from agenttest_runtime.perf.samples import percentiles, rate
from agenttest_runtime.perf.settings import Settings

NEARLY = 0.9
_CONNECTED: tuple[Outcome, ...] = ("ended_normally", "ended_abnormally", "ended_by_test")


@dataclass(slots=True, eq=False)
class _Live:
    placed_at: float
    group: int
    heard_at: float
    """When it was placed, or last had a reply."""
    answered_at: float | None = None
    outgrown_at: float = inf
    measured: bool = False
    measured_in_hold: bool = False


class Tally:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.zero = inf
        """When the ramp began."""
        self.hold_from = self.hold_until = inf
        self.now = -inf
        self.peak = self.start_failures = 0
        """The most calls at once, and how many in a row have failed to start."""
        self.rejected_at = -inf
        self.minutes = 0.0
        self.usage = Usage()
        self.details: dict[str, str] = {}
        self.last_failure = ""
        self.refused = False
        """Whether any of those in a row was the agent's failure, and not ours."""
        self.groups = [GroupTally(index) for index in range(len(HIGHS))]
        self._live: dict[int, _Live] = {}
        self._connected = self._submitted = 0
        self._within: list[set[_Live]] = [set() for _ in HIGHS]
        """By group: the calls that the load has not yet outgrown."""
        self._reached_at = [-inf] * len(HIGHS)
        self._outcomes: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._timeline = Timeline()
        self._hold: Counter[str] = Counter()
        self._held = self._below = self._call_seconds = self._stalled = 0.0
        self._waits: Counter[int] = Counter()
        self._late: Counter[int] = Counter()

    @property
    def in_flight(self) -> int:
        return len(self._live)

    @property
    def cost(self) -> float | None:
        return self._cost_of(self.minutes, self.usage)

    def _cost_of(self, minutes: float, usage: Usage | None) -> float | None:
        price, models = self._settings.cost_per_minute, usage.cost_usd if usage and usage.requests else None
        return None if price is None and models is None else (price or 0) * minutes + (models or 0)

    def add(self, report: Report) -> None:
        for event in report.events:
            self._advance(event.at)
            self._count(event)
        self._advance(report.until)

    def abandon(self) -> None:
        """End the calls that nobody is left to report on, and close the timeline with none up."""
        for call in list(self._live):
            self._count(Ended(at=self.now, call=call, ending=cut_off(self._live[call].answered_at is not None)))
        if any(self._timeline.in_flight[-1:]):
            self._sample()

    def _sample(self) -> None:
        line = self._timeline
        line.target.append(self._settings.target)
        line.connected.append(self._connected)
        line.ringing.append(len(self._live) - self._connected)

    def _advance(self, to: float) -> None:
        if to <= self.now:
            return
        up = len(self._live)
        while self.zero + len(self._timeline.target) < to:
            self._sample()
        if self._connected:
            self.minutes += self._connected * (to - self.now) / 60
        if (held := min(to, self.hold_until) - max(self.now, self.hold_from)) > 0:
            self._held += held
            self._call_seconds += held * up
            self._below += held * (up < NEARLY * self._settings.target)
        self.now = to

    def _in_hold(self, at: float) -> bool:
        return self.hold_from <= at < self.hold_until

    def _of_hold(self, call: _Live, at: float) -> bool:
        """The hold's calls count in the drain too, where one that goes unanswered is often still waiting."""
        return at >= self.hold_from and call.placed_at < self.hold_until

    def _count(self, event: Event) -> None:
        match event:
            case Placed():
                self._placed(event)
            case Answered():
                call = self._live[event.call]
                call.answered_at = event.at
                self._connected += 1
                self._hold["connected"] += self._of_hold(call, event.at)
                if event.connect_ms is not None:
                    self.groups[call.group].connect_ms.add(event.connect_ms)
                    self.start_failures = 0
            case Replied():
                self._replied(event, self._live[event.call])
            case Ended():
                self._ended(event, self._live.pop(event.call))

    def _placed(self, event: Placed) -> None:
        group = bisect_left(HIGHS, up := len(self._live) + 1)
        call = self._live[event.call] = _Live(event.at, group, event.at)
        self._submitted += 1
        self.peak = max(self.peak, up)
        self.groups[group].calls += 1
        self._reached_at[group] = event.at
        self._within[group].add(call)
        for lower in self._within[:group]:
            while lower:
                lower.pop().outgrown_at = event.at

    def _replied(self, reply: Replied, call: _Live) -> None:
        call.measured, call.heard_at = True, reply.at
        self.groups[call.group].replied(reply, reply.asked_at + reply.wait_ms / 1000 > call.outgrown_at)
        if self._in_hold(reply.asked_at):
            self._waits[reply.wait_ms] += 1
            self._late[reply.late_ms] += 1
            self._hold["calls"] += not call.measured_in_hold
            call.measured_in_hold = True

    def _ended(self, event: Ended, call: _Live) -> None:
        ending, connected = event.ending, event.ending.outcome in _CONNECTED
        self._within[call.group].discard(call)
        self._outcomes[ending.outcome] += 1
        if call.answered_at is not None:
            self._connected -= 1
            self._hold["connected"] -= not connected and self._of_hold(call, call.answered_at)
        if event.usage:
            self.usage.add(event.usage)
        if ending.reason:
            self._reasons[ending.reason] += 1
            self.last_failure = ending.detail or ending.reason
            self.details.setdefault(ending.reason, self.last_failure)
        if ending.capacity:
            self.rejected_at = event.at
        elif connected:
            self.start_failures = 0
        elif ending.reason:
            self.refused = not ending.ours or (self.refused and self.start_failures > 0)
            self.start_failures += 1
        self._score(event, call)
        if ending.reason:  # a failure belongs to the highest load that the call met
            met = max(index for index, at in enumerate(self._reached_at) if at >= call.placed_at)
            self.groups[call.group].calls -= 1
            self.groups[met].calls += 1
            call.group = met
        seconds = event.at - call.answered_at if connected and call.answered_at is not None else None
        cost = None if seconds is None else self._cost_of(seconds / 60, event.usage)
        self.groups[call.group].ended(event, call.measured, seconds, cost)

    def _score(self, event: Ended, call: _Live) -> None:
        ending, hold = event.ending, self._hold
        if not self._of_hold(call, event.at):
            return
        if ending.reason or ending.outcome == "ended_normally":
            hold[ending.outcome] += 1
            hold["capacity"] += ending.capacity
            hold["timed_out"] += ending.reason == "silence_timeout"
            hold["ours" if ending.ours else "theirs"] += bool(ending.reason)
        if ending.reason and not ending.ours:
            self._stalled += max(0, min(event.at, self.hold_until) - max(call.heard_at, self.hold_from))
        hold["silent"] += ending.outcome in ("ended_normally", "ended_abnormally") and not call.measured

    def result(self) -> PerfResult:
        """The measurements so far, without phases, findings or a verdict."""
        hold, settings = self._hold, self._settings
        return PerfResult(
            target=settings.target,
            hold_seconds=settings.hold_seconds,
            peak=self.peak,
            load_achieved=rate(self._held - self._below, self._held),
            latency_ms=percentiles(self._waits),
            hold=Hold(
                average_concurrency=round(self._call_seconds / self._held, 1) if self._held else None,
                seconds_below_target=round(self._below, 1),
                capacity_rejections=hold["capacity"],
                connection_reliability=rate(hold["connected"], hold["connected"] + hold["not_connected"]),
                conversation_reliability=rate(
                    hold["ended_normally"], hold["ended_normally"] + hold["ended_abnormally"]
                ),
                calls=hold["calls"],
                calls_without_response=hold["silent"],
                succeeded=hold["ended_normally"],
                failed=hold["theirs"],
                timed_out=hold["timed_out"],
                failed_on_our_side=hold["ours"],
                stalled=rate(self._stalled, self._call_seconds),
            ),
            outcomes=Outcomes(
                submitted=self._submitted,
                connected=self._connected + sum(self._outcomes[name] for name in _CONNECTED),
                still_active=len(self._live),
                **self._outcomes,
            ),
            reasons=dict(self._reasons.most_common()),
            details=dict(self.details),
            groups=[group.result() for group in self.groups if group.calls],
            lateness=Lateness(late_ms=percentiles(self._late)),
            call_minutes=round(self.minutes, 2),
            cost_usd=None if self.cost is None else round(self.cost, 4),
            timeline=self._timeline,
        )


def cut_off(answered: bool) -> Ending:
    """A call that the test ended is nobody's failure, even if it was still ringing."""
    return Ending(outcome="ended_by_test" if answered else "not_connected", ours=True)
