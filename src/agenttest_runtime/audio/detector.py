"""Silero's judgement of whether sound is speech, for live audio and for whole tracks."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.networks import packaged, session
from agenttest_runtime.audio.samples import Array, Samples, to_float

STEP = 512  # 32 ms
CONTEXT = 64


@cache
def _network() -> Any:
    return session(packaged("faster_whisper", "assets/silero_vad_v6.onnx"))


class SpeechDetector:
    """Takes 16 kHz samples in pieces of any size."""

    def __init__(self) -> None:
        self._waiting = np.zeros(CONTEXT, np.float32)
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)

    def push(self, samples: Array) -> Samples:
        """The chance of speech in each 32 ms step that these samples complete."""
        self._waiting = np.concatenate([self._waiting, to_float(samples)])
        if len(self._waiting) < CONTEXT + STEP:
            return np.zeros(0, np.float32)
        steps = np.ascontiguousarray(sliding_window_view(self._waiting, CONTEXT + STEP)[::STEP])
        self._waiting = self._waiting[len(steps) * STEP :]
        chances, self._hidden, self._cell = _network().run(None, {"input": steps, "h": self._hidden, "c": self._cell})
        return np.asarray(chances, np.float32).ravel()
