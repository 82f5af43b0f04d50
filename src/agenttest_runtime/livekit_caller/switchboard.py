"""What the calls of one run share: a client for LiveKit's API, names that mark what is ours, and the janitor."""

import asyncio
import itertools
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING

import aiohttp
from livekit import api

from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.livekit_caller import janitor
from agenttest_runtime.livekit_caller.settings import livekit_host, livekit_problems

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Scope

API_ERRORS = (api.ServerError, aiohttp.ClientError, TimeoutError)


class Switchboard:
    def __init__(self, client: api.LiveKitAPI, prefix: str) -> None:
        self.client = client
        self.unsettled: set[str] = set()
        """The names of calls that may have left something in LiveKit."""
        self._prefix = prefix
        self._count = itertools.count(1)
        self._turns: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._last: dict[Hashable, float] = {}

    @classmethod
    async def of(cls, scope: Scope) -> Switchboard:
        if problems := livekit_problems():
            raise Fault("test", problems[0])
        scope.runtime.secrets.hide(os.environ["LIVEKIT_API_SECRET"], "LIVEKIT_API_SECRET")
        return await scope.shared.get("livekit", cls._opened)

    @classmethod
    @asynccontextmanager
    async def _opened(cls) -> AsyncIterator[Switchboard]:
        prefix = f"{janitor.PREFIX}{os.urandom(6).hex()}-"
        # In a session of its own, so that what ends this process and its group does not end the janitor.
        watcher = subprocess.Popen(
            [sys.executable, "-P", janitor.__file__, prefix],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        board = cls(janitor.new_client(), prefix)
        try:
            async with board.client:
                yield board
        finally:
            assert watcher.stdin
            with suppress(BrokenPipeError), watcher.stdin:
                watcher.stdin.write(b"" if board.unsettled else janitor.DONE)
            threading.Thread(target=watcher.wait, daemon=True).start()

    def new_name(self) -> str:
        """For one call's room, trunk and rule. No name is the start of another."""
        name = f"{self._prefix}{next(self._count):07}"
        self.unsettled.add(name)
        return name

    def number(self, number: str) -> asyncio.Lock:
        """Held by the one test that is waiting for a call to this number."""
        return self._turns["number", number]

    async def pace(self, key: Hashable, per_second: float) -> None:
        """Return when it is this call's turn, among those that give the same key."""
        async with self._turns[key]:
            if key in self._last:
                await asyncio.sleep(self._last[key] + 1 / per_second - time.monotonic())
            self._last[key] = time.monotonic()


@contextmanager
def asking_livekit(what: str) -> Iterator[None]:
    """Gives a failed request to LiveKit an owner and a next step. `what` follows "could not"."""
    try:
        yield
    except api.ServerError as error:
        if error.status in (401, 403):
            advice = "Check LIVEKIT_API_KEY and LIVEKIT_API_SECRET"
            raise Fault("test", f"LiveKit at {livekit_host()} did not accept our key. {advice}.") from None
        said = shorten(error.message or f"HTTP {error.status}").rstrip(".")
        raise Fault("line", f"LiveKit could not {what} ({said}). Run `agenttest doctor`, and see its logs.") from None
    except aiohttp.ClientError, TimeoutError:
        raise Fault("line", f"LiveKit at {livekit_host()} did not answer. Start it, or correct LIVEKIT_URL.") from None
