"""Keeps one process's part of the load up, by replacing each call as it ends."""

import asyncio
from itertools import count, cycle, islice
from math import ceil
from time import monotonic

from agenttest_runtime.connections.base import Abilities
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.perf.call import Journal, LoadCall
from agenttest_runtime.perf.events import Orders, Report
from agenttest_runtime.perf.share import Share
from agenttest_runtime.runs.job import Attempt, Case
from agenttest_runtime.runtime import Scope

RETRY = 2.0  # the least time from a call that failed, or any audio call, to the one that takes its place


class Dialler:
    def __init__(self, share: Share, scope: Scope) -> None:
        self._share, self._scope = share, scope
        self._journal = Journal(share.zero)
        bundle = Bundle.model_validate(share.bundle)
        self._cases = [Case.model_validate({**script.case, "bundle": bundle}) for script in share.scripts]
        self._can: Abilities = self._cases[0].abilities
        self._wanted = 0
        self._calls: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._next_turn = 0
        if self._can.audio:
            from agenttest_runtime.perf.spoken import Voices

            self._voices = Voices(share)

    def _call(self, number: int, script: int) -> LoadCall:
        attempt = Attempt(self._cases[script], self._scope, run_id=self._share.run_id)
        if self._can.audio:
            return self._voices.call(number, attempt, self._journal, script)
        from agenttest_runtime.perf.typed import TypedCall

        return TypedCall(number, attempt, self._journal)

    async def warm_up(self) -> None:
        """Load the connection's libraries before any call is timed."""
        await self._call(0, 0).rehearse()

    def obey(self, orders: Orders) -> None:
        self._wanted = self._share.of(orders.level)
        self._changed.set()

    def report(self, *, last: bool = False) -> Report:
        events, self._journal.events = self._journal.events, []
        return Report(until=self._journal.now(), events=events, last=last)

    async def run(self) -> None:
        """Until it is cancelled, which hangs up every call."""
        share, scripts = self._share, len(self._cases)
        turns = islice(cycle(range(scripts)), share.part * scripts // share.parts, None)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._journal.lag.watch())
            for number, script in zip(count(share.part, share.parts), turns, strict=False):
                await self._room_for_one()
                self._calls.add(call := group.create_task(self._place(number, script)))
                call.add_done_callback(self._calls.discard)
                call.add_done_callback(lambda _: self._changed.set())

    async def _room_for_one(self) -> None:
        while True:
            while len(self._calls) >= self._wanted:
                self._changed.clear()
                await self._changed.wait()
            await self._pace()
            if len(self._calls) < self._wanted:
                return

    async def _pace(self) -> None:
        """The parts of a test take turns on its clock, so that together they keep to the connection's rate."""
        share = self._share
        if share.per_second:
            earliest = (self._journal.now() * share.per_second - share.part) / share.parts
            turn = max(self._next_turn, ceil(earliest))
            self._next_turn = turn + 1
            await asyncio.sleep((turn * share.parts + share.part) / share.per_second - self._journal.now())

    async def _place(self, number: int, script: int) -> None:
        began = monotonic()
        ending = await self._call(number, script).run()
        if ending.reason or self._can.audio:
            await asyncio.sleep(began + RETRY - monotonic())
