"""Measuring a line's round trip with tone bursts, to check the delay that the line reports for itself."""

import numpy as np

from agenttest_runtime.conversation.call import EndReason
from agenttest_runtime.errors import Blame

_BURST = 0.2
_LOUD = 2000


class Probe:
    """A handset that sends a burst of tone every `period` seconds, and notes when sounds begin to reach it."""

    def __init__(self, rate: int, period: float = 1.5) -> None:
        self.sent: list[float] = []
        self.heard: list[float] = []
        self._rate = rate
        self._period = round(period * rate)
        self._position = 0
        self._last_sound = 0.0
        tone = 8000 * np.sin(2 * np.pi * 440 * np.arange(round(_BURST * rate)) / rate)
        self._cycle = np.zeros(self._period, np.int16)
        self._cycle[-len(tone) :] = tone
        self._onset = self._period - len(tone)

    def speak(self, samples: int, at: float) -> bytes:
        positions = (self._position + np.arange(samples)) % self._period
        self._position += samples
        self.sent += [at + int(index) / self._rate for index in np.flatnonzero(positions == self._onset)]
        return self._cycle[positions].tobytes()

    def hear(self, audio: bytes, at: float) -> None:
        loud = np.flatnonzero(np.abs(np.frombuffer(audio, np.int16).astype(np.int32)) > _LOUD)
        if len(loud):
            if (first := at + int(loud[0]) / self._rate) > self._last_sound + _BURST:
                self.heard.append(first)
            self._last_sound = at + int(loud[-1]) / self._rate

    def cut(self, at: float) -> None:
        """Lines through LiveKit never take audio back."""

    def key(self, key: str) -> None:
        """Keys say nothing about the delay."""

    def ended(self, reason: EndReason, detail: str | None = None, blame: Blame = "line") -> None:
        """A call that ends early shows as bursts that were never heard."""


def lags_ms(sent: list[float], heard: list[float]) -> list[float]:
    """For each sound that was heard, how long before it the last burst was sent."""
    return [1000 * (at - max(before)) for at in heard if (before := [each for each in sent if each < at])]
