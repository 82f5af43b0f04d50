"""One channel of sound. A long one lives in a temporary file, so memory does not grow with the call."""

import threading
import weakref
from collections.abc import Iterator
from functools import cached_property
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.samples import FRAME, RATE, Array, Samples, Stretch, resample, to_float

IN_MEMORY_BYTES = 32 << 20
BLOCK = 10 * RATE
# In 50 Hz bins: narrow where voices are strong, wide above the telephone band.
BAND_EDGES = np.array([2, 4, 6, 8, 10, 12, 15, 18, 22, 27, 33, 40, 48, 57, 67, 78, 100, 125, 160])
_WINDOW = (np.hanning(2 * FRAME + 1)[:-1] / np.sqrt(0.75) / FRAME).astype(np.float32)


class Track:
    """Samples at 16 kHz, read a piece at a time."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._length = 0
        self._reading = threading.Lock()

    @classmethod
    def of(cls, sound: Track | Array, rate: int = RATE) -> Track:
        if isinstance(sound, Track):
            return sound
        track = cls()
        track.append(resample(sound, rate, RATE))
        return track

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice) -> Samples:
        start, end, _ = part.indices(self._length)
        return self.read(start, max(start, end))

    @property
    def frames(self) -> int:
        return -(-len(self) // FRAME)

    @property
    def ms(self) -> int:
        return len(self) * 1000 // RATE

    def append(self, samples: Array) -> None:
        self._file.seek(4 * self._length)
        self._file.write(to_float(samples).tobytes())
        self._length += len(samples)

    def read(self, start: int, end: int) -> Samples:
        """Samples by their numbers. There is silence before the first and after the last."""
        samples = np.zeros(end - start, np.float32)
        low, high = max(start, 0), min(end, self._length)
        if low < high:
            with self._reading:
                self._file.seek(4 * low)
                self._file.readinto(samples[low - start : high - start].data)
        return samples

    def cut(self, stretch: Stretch) -> Samples:
        return self.read(stretch.start_ms * RATE // 1000, stretch.end_ms * RATE // 1000)

    def windows(self, size: int, hop: int) -> Iterator[Samples]:
        """Blocks of windows, one centred on each hop."""
        step, before = BLOCK // hop * hop, (size - hop) // 2
        for start in range(0, len(self), step):
            count = -(-min(step, len(self) - start) // hop)
            samples = self.read(start - before, start - before + (count - 1) * hop + size)
            yield sliding_window_view(samples, size)[::hop]

    @cached_property
    def power(self) -> Samples:
        """The power of each 10 ms frame, without any constant offset."""
        blocks = [frames.var(axis=1) for frames in self.windows(FRAME, FRAME)]
        return np.concatenate([np.zeros(0, np.float32), *blocks])

    def spectra(self, first: int, last: int) -> Samples:
        """The power of some frames in steps of 50 Hz."""
        samples = self.read(first * FRAME - FRAME // 2, last * FRAME + FRAME // 2)
        parts = np.fft.rfft(sliding_window_view(samples, 2 * FRAME)[::FRAME] * _WINDOW)[:, :FRAME]
        return np.asarray(np.square(parts.real) + np.square(parts.imag), np.float32)

    @cached_property
    def bands(self) -> Samples:
        """The power of each frame in each band."""
        bands, step = np.zeros((self.frames, len(BAND_EDGES) - 1), np.float32), BLOCK // FRAME
        for first in range(0, self.frames, step):
            last = min(self.frames, first + step)
            bands[first:last] = np.add.reduceat(self.spectra(first, last), BAND_EDGES[:-1], axis=1)
        return bands
