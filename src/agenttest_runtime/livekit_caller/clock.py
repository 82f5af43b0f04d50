"""When received audio reached us. Frames are made on a steady clock, and reach Python late by a varying amount."""

from collections import deque

_WINDOW = 2.0  # seconds: longer than the event loop is ever held up in a call that can be trusted
_SLACK = 0.01


class ArrivalClock:
    """Places frames by the most punctual of the recent ones, so that our own lateness is not taken for the agent's."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._samples = 0
        self._origins: deque[tuple[float, float]] = deque()
        self._origin: float | None = None

    def place(self, samples: int, now: float) -> float:
        """The time of the first sample of a frame that is complete `now`."""
        before, self._samples = self._samples, self._samples + samples
        self._origins.append((now, now - self._samples / self._rate))
        while self._origins[0][0] < now - _WINDOW:
            self._origins.popleft()
        earliest = min(origin for _, origin in self._origins)
        if self._origin is None or abs(earliest - self._origin) > _SLACK:
            self._origin = earliest
        return self._origin + before / self._rate
