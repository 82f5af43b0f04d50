"""The cap on model requests, held across machines by PostgreSQL's advisory locks. A dead process gives its own back."""

import asyncio
import threading
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from agenttest_runtime.cancelling import shielded
from agenttest_runtime.runtime import Runtime

_TAKE = text(
    "SELECT slot FROM generate_series(1, CAST(:most AS int)) AS slot WHERE CASE WHEN slot = ANY(CAST(:mine AS int[])) "
    "THEN false ELSE pg_try_advisory_lock(CAST(:key AS int), slot) END LIMIT 1"
)
_GIVE_BACK = text("SELECT pg_advisory_unlock(CAST(:key AS int), CAST(:slot AS int))")


class Slots:
    """All of a process's locks are on one connection, where taking a lock twice would succeed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._connection: Connection | None = None
        self._one_user = threading.Lock()
        self._held: dict[int, set[int]] = defaultdict(set)
        self._first_in_line: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def hold(self, provider: str, most: int) -> AsyncIterator[None]:
        key, taken = zlib.crc32(provider.encode()) >> 1, list[int]()
        taking = None
        try:
            async with self._first_in_line[key]:
                while not taken:
                    taking = asyncio.create_task(asyncio.to_thread(self._take, key, most, taken))
                    await shielded(taking)
                    await asyncio.sleep(0 if taken else 0.02)
            yield
        finally:
            if taking:
                await shielded(self._release(key, taking, taken))

    async def _release(self, key: int, taking: asyncio.Task[None], taken: list[int]) -> None:
        await asyncio.wait([taking])
        if taken:
            await asyncio.to_thread(self._give_back, key, taken[0])

    def _take(self, key: int, most: int, taken: list[int]) -> None:
        with self._one_user:
            if slot := self._ask(_TAKE, key=key, most=most, mine=list(self._held[key])):
                self._held[key].add(slot)
                taken.append(slot)

    def _give_back(self, key: int, slot: int) -> None:
        with self._one_user:
            self._ask(_GIVE_BACK, key=key, slot=slot)
            self._held[key].discard(slot)

    def _ask(self, query: Any, **values: Any) -> Any:
        """None while the database is away."""
        try:
            if self._connection is None:
                self._connection = self._runtime.database.engine.connect().execution_options(
                    isolation_level="AUTOCOMMIT"
                )
            return self._connection.scalar(query, values)
        except DBAPIError:
            self.close()
            return None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection = None
