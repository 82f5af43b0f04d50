"""A whole load test on a virtual clock: the real conductor, and calls that are only entries in a queue."""

import heapq
from itertools import count

from agenttest_runtime.perf.conductor import Conductor
from agenttest_runtime.perf.events import Answered, Ended, Ending, Merger, Placed, Replied, Report
from agenttest_runtime.perf.settings import Settings
from agenttest_runtime.perf.tally import cut_off

NORMAL = Ending(outcome="ended_normally")
DROPPED = Ending(outcome="ended_abnormally", reason="dropped")
SILENCE = Ending(outcome="ended_abnormally", reason="silence_timeout")
UNREACHABLE = Ending(outcome="not_connected", reason="not_connected", detail="Nothing listens there.")
BUSY = Ending(outcome="not_connected", reason="busy", capacity=True)
OUR_CPU = Ending(outcome="dispatch_failed", reason="our_capacity", capacity=True, ours=True)


class World:
    """`refuses`, `drops`, `delay_ms` and `late_ms` are functions of the number of calls that are up."""

    def __init__(
        self, *, refuses=lambda up: None, drops=lambda up: None, delay_ms=lambda up: 500, late_ms=lambda up: 0, turns=4
    ):
        self._refuses, self._drops, self._delay_ms, self._late_ms = refuses, drops, delay_ms, late_ms
        self._turns = turns
        self.now, self.placed_at = 0.0, []
        self._up, self._seats, self._due, self._events = {}, 0, [], []

    def _call(self, call):
        self._up[call] = False
        self.placed_at.append(self.now)
        self._events.append(Placed(at=self.now, call=call))
        if ending := self._refuses(len(self._up)):
            return ending
        yield 0.2
        self._up[call] = True
        self._events.append(Answered(at=self.now, call=call, connect_ms=200))
        for _ in range(self._turns):
            if ending := self._drops(len(self._up)):
                return ending if isinstance(ending, Ending) else DROPPED
            yield 2 + call % 7 / 10
            asked, wait, late = self.now, self._delay_ms(len(self._up)), self._late_ms(len(self._up))
            yield (wait + late) / 1000 + 1
            self._events.append(Replied(at=self.now, call=call, asked_at=asked, wait_ms=wait + late, late_ms=late))
        return NORMAL

    def _seat(self, call):
        self._seats += 1
        ending = yield from self._call(call)
        self._end(call, ending)
        if ending.reason:
            yield 2
        self._seats -= 1

    def _end(self, call, ending):
        del self._up[call]
        self._events.append(Ended(at=self.now, call=call, ending=ending))

    def _resume(self, call, seat):
        if (seconds := next(seat, None)) is not None:
            heapq.heappush(self._due, (self.now + seconds, call, seat))

    def run(self, *, shares=1, stop_at=None, **settings):
        conductor, merger, calls = Conductor(Settings(**settings)), Merger(shares), count()
        for tick in count():
            while self._due and self._due[0][0] <= tick / 10:
                self.now, call, seat = heapq.heappop(self._due)
                self._resume(call, seat)
            self.now = tick / 10
            if self.now == stop_at:
                conductor.stop(self.now, "Stopped.", "incomplete")
            orders = conductor.orders(self.now)
            while self._seats < orders.level:
                self.now += 1e-6
                self._resume(call := next(calls), self._seat(call))
            for call, answered in list(self._up.items()) if orders.hang_up else ():
                self._end(call, cut_off(answered))
            for share in range(shares):
                merger.add(share, Report(until=self.now, events=[e for e in self._events if e.call % shares == share]))
            self._events = []
            conductor.take(merger.take(), self.now)
            if orders.hang_up:
                break
        return conductor.finish(self.now)


def named(findings):
    return {finding.kind: (finding.group, finding.blame) for finding in findings}
