"""How many attempts engage the agent at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.callers import Caller
from agenttest_runtime.conversation.events import Ended
from agenttest_runtime.definitions.caller import Step


class Seat:
    """One attempt's hold on the run's concurrency. With `lends`, it is free while a simulated caller thinks."""

    def __init__(self, seats: asyncio.Semaphore, lends: bool = False) -> None:
        self._seats, self._lends, self._held = seats, lends, False

    async def __aenter__(self) -> None:
        self._held = await self._seats.acquire()

    async def __aexit__(self, *_: object) -> None:
        if self._held:
            self._held = False
            self._seats.release()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        await self.__aexit__()
        yield
        await self.__aenter__()

    def for_thinking(self, caller: Caller) -> Caller:
        return _Lending(caller, self) if self._lends else caller


class _Lending(Caller):
    def __init__(self, caller: Caller, seat: Seat) -> None:
        self._caller, self._seat = caller, seat

    async def next(self, call: Call) -> Step | Ended:
        async with self._seat.lent():
            return await self._caller.next(call)

    async def keys(self, call: Call, asked: str, /) -> str | None:
        return await self._caller.keys(call, asked)
