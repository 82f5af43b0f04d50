"""Samples and stretches of time, and the conversions between their forms."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Array = NDArray[Any]

RATE = 16_000  # everything is measured at this rate
FRAME_MS = 10
FRAME = RATE * FRAME_MS // 1000


class Stretch(NamedTuple):
    start_ms: int
    end_ms: int

    @property
    def ms(self) -> int:
        return self.end_ms - self.start_ms

    @property
    def frames(self) -> slice:
        return slice(self.start_ms // FRAME_MS, -(-self.end_ms // FRAME_MS))


def to_float(samples: Array) -> Samples:
    """Samples from -1 to 1, given those or 16-bit ones."""
    if samples.dtype == np.int16:
        return np.multiply(samples, np.float32(1 / 32768), dtype=np.float32)
    return samples.astype(np.float32, copy=False)


def to_pcm(samples: Array) -> NDArray[np.int16]:
    """16-bit samples, given those or ones from -1 to 1."""
    if samples.dtype == np.int16:
        return samples
    return np.asarray(np.rint(np.clip(samples * 32768, -32768, 32767)), np.int16)


def resample(samples: Array, rate: int, new_rate: int) -> Samples:
    """One channel at another rate, with no delay added."""
    samples = to_float(samples)
    return samples if rate == new_rate else np.asarray(soxr.resample(samples, rate, new_rate), np.float32)


@cache
def _mulaw_levels() -> NDArray[np.int16]:
    code = ~np.arange(256) & 0xFF
    size = ((((code & 15) << 3) + 132) << ((code >> 4) & 7)) - 132
    return np.asarray(np.where(code & 128, -size, size), np.int16)


@cache
def _mulaw_codes() -> NDArray[np.uint8]:
    level = np.arange(65536).astype(np.uint16).view(np.int16).astype(int)
    size = np.minimum(np.abs(level), 32635) + 132
    segment = np.log2(size).astype(int) - 7
    return np.asarray(~((level < 0) * 128 | segment << 4 | (size >> (segment + 3)) & 15) & 0xFF, np.uint8)


def to_mulaw(samples: Array) -> bytes:
    """G.711 μ-law."""
    return _mulaw_codes()[to_pcm(samples).view(np.uint16)].tobytes()


def from_mulaw(data: bytes) -> NDArray[np.int16]:
    return _mulaw_levels()[np.frombuffer(data, np.uint8)]


def decibels(power: Any) -> Any:
    """Power against full scale. Digital silence reads -120."""
    return 10 * np.log10(np.maximum(power, 1e-12))


def runs(mask: Array, bridge: int = 0) -> list[tuple[int, int]]:
    """Where `mask` is true, as starts and ends. Gaps no longer than `bridge` are closed."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0))
    starts, ends = edges[::2], edges[1::2]
    apart = starts[1:] - ends[:-1] > bridge
    return list(
        zip(np.r_[starts[:1], starts[1:][apart]].tolist(), np.r_[ends[:-1][apart], ends[-1:]].tolist(), strict=True)
    )


def stretches(mask: Array, bridge_ms: int = 0, least_ms: int = 0) -> list[Stretch]:
    """The stretches in which a mask of frames is true."""
    found = (Stretch(start * FRAME_MS, end * FRAME_MS) for start, end in runs(mask, bridge_ms // FRAME_MS))
    return [each for each in found if each.ms >= least_ms]


def mask_of(found: Iterable[Stretch], frames: int, margin_ms: int = 0) -> NDArray[np.bool_]:
    """The frames that stretches cover."""
    mask = np.zeros(frames, bool)
    for start, end in found:
        mask[Stretch(max(0, start - margin_ms), max(0, end + margin_ms)).frames] = True
    return mask


def moving_mean(values: Array, width: int) -> Array:
    """The mean of the `width` values around each."""
    sums = np.r_[0, np.cumsum(values, dtype=np.float64)]
    starts = np.arange(len(values)) - width // 2
    low, high = np.maximum(starts, 0), np.minimum(starts + width, len(values))
    return np.asarray((sums[high] - sums[low]) / (high - low))
