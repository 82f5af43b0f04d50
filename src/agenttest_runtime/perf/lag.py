"""A watch on how late our own event loop runs."""

import asyncio
from time import monotonic

_EVERY = 0.02
_SLICE = 0.1
_KEPT = 1200


class Lag:
    def __init__(self) -> None:
        self._worst: dict[int, float] = {}
        self._due = float("inf")

    async def watch(self) -> None:
        while True:
            self._due = monotonic() + _EVERY
            await asyncio.sleep(_EVERY)
            now = monotonic()
            for part in range(int(self._due / _SLICE), int(now / _SLICE) + 1):
                self._worst[part] = max(self._worst.get(part, 0), now - self._due)
            if len(self._worst) > _KEPT:
                self._worst = dict(list(self._worst.items())[_KEPT // 2 :])

    def at(self, time: float) -> float:
        """The longest hold-up, in seconds, around a time on the monotonic clock."""
        going = monotonic() - self._due if time >= self._due else 0
        return max(0, going, self._worst.get(int(time / _SLICE), 0))
