"""A limit on concurrent requests that halves when the provider is busy and creeps back when it is not."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agenttest_runtime.llm.base import TransientError


class Limiter:
    def __init__(self, most: int) -> None:
        self.most = most
        self.limit = float(most)
        self._active = 0
        self._halved_at = 0.0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while self._active >= int(self.limit):
            waiter = asyncio.get_running_loop().create_future()
            self._waiting.append(waiter)
            try:
                await waiter
            except asyncio.CancelledError:
                self._wake()  # pass on a wake-up that was meant for us
                raise
        self._active += 1
        started = time.monotonic()
        try:
            yield
        except TransientError as error:
            # Requests that were already in flight at the last halving say nothing about the new limit.
            if error.busy and started >= self._halved_at:
                self.limit, self._halved_at = max(1, min(self.limit, self._active) / 2), time.monotonic()
            raise
        else:
            self.limit = min(self.most, self.limit + 1 / self.limit)
        finally:
            self._active -= 1
            self._wake()

    def _wake(self) -> None:
        free = int(self.limit) - self._active
        while free > 0 and self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_result(None)
                free -= 1
