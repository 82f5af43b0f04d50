"""The calls of one concurrency group, counted."""

from collections import Counter

from agenttest_runtime.perf.events import Ended, Replied
from agenttest_runtime.perf.result import Group
from agenttest_runtime.perf.samples import Mean, percentiles, rate

HIGHS = (1, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
LEAST_CALLS = 3
LEAST_SAMPLES = 10


class _Waits:
    def __init__(self) -> None:
        self.whole: Counter[int] = Counter()
        self.less_lateness: Counter[int] = Counter()

    def add(self, reply: Replied) -> None:
        self.whole[reply.wait_ms] += 1
        self.less_lateness[max(0, reply.wait_ms - reply.late_ms)] += 1


class GroupTally:
    def __init__(self, index: int) -> None:
        self.low, self.high = HIGHS[index - 1] + 1 if index else 1, HIGHS[index]
        self.calls = 0
        self.connect_ms = Mean()
        self._first_response_ms, self._duration_ms, self._cost = Mean(), Mean(), Mean()
        self._own, self._all = _Waits(), _Waits()
        self._errors: Counter[str] = Counter()
        self._normal = self._failed = self._dropped = self._unmeasured = 0

    def replied(self, reply: Replied, outgrown: bool) -> None:
        """`outgrown` is a reply that came after the load had risen past this group."""
        self._all.add(reply)
        if not outgrown:
            self._own.add(reply)

    def ended(self, event: Ended, measured: bool, seconds: float | None, cost: float | None) -> None:
        ending = event.ending
        self._first_response_ms.add(event.first_response_ms)
        self._cost.add(cost)
        if ending.outcome != "ended_by_test" and seconds is not None:
            self._duration_ms.add(1000 * seconds)
        if ending.outcome == "ended_normally":
            self._normal += 1
        elif ending.reason:
            self._errors[ending.reason] += 1
            if not ending.ours:
                self._failed += 1
                self._dropped += ending.reason == "dropped"
                self._unmeasured += not measured

    @property
    def filled(self) -> bool:
        """Whether enough has happened at this very load to count toward findings."""
        return self._normal + self._failed >= LEAST_CALLS and self._enough(self._own)

    def _enough(self, waits: _Waits) -> bool:
        # A call that failed before any reply is a sample too, or an agent that drops every call would go unnamed.
        return waits.whole.total() + self._unmeasured >= LEAST_SAMPLES

    def result(self) -> Group:
        waits = self._own if self._enough(self._own) else self._all
        completed = self._normal + self._failed
        return Group(
            low=self.low,
            high=self.high,
            calls=self.calls,
            completed=completed,
            success_rate=rate(self._normal, completed),
            drop_rate=rate(self._dropped, completed),
            connect_ms=self.connect_ms.value(),
            first_response_ms=self._first_response_ms.value(),
            latency_ms=percentiles(waits.whole),
            least_p95_ms=percentiles(waits.less_lateness).p95,
            outgrown=waits.whole.total() > self._own.whole.total(),
            duration_ms=self._duration_ms.value(),
            errors=dict(self._errors.most_common()),
            cost_usd=self._cost.value(6),
            low_confidence=self.calls < LEAST_CALLS or not self._enough(waits),
        )
