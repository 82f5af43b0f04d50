"""One tick every frame for all the streams on an event loop, which costs far less than a timer for each."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from weakref import WeakKeyDictionary

from agenttest_runtime.voice.codec import FRAME

Tick = Callable[[float], Awaitable[None]]


class Clock:
    """A tick is given its time. It must neither raise nor wait for anything."""

    def __init__(self) -> None:
        self.due = 0.0
        """When the next tick should be. If that has passed, the loop has been held up since."""
        self._ticks: dict[Tick, None] = {}
        self._running: asyncio.Task[None] | None = None

    def add(self, tick: Tick) -> None:
        self._ticks[tick] = None
        if not self._running:
            self.due = monotonic() + FRAME
            self._running = asyncio.create_task(self._run())

    def remove(self, tick: Tick) -> None:
        self._ticks.pop(tick, None)
        if self._running and not self._ticks:
            self._running.cancel()
            self._running = None

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(self.due - monotonic())
            self.due += FRAME * max(0, (monotonic() - self.due) // FRAME)
            for tick in list(self._ticks):
                await tick(self.due)
            self.due += FRAME


_clocks: WeakKeyDictionary[asyncio.AbstractEventLoop, Clock] = WeakKeyDictionary()


def shared_clock() -> Clock:
    return _clocks.setdefault(asyncio.get_running_loop(), Clock())
