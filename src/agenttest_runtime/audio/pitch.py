"""The pitch of a voice, by the autocorrelation of each window divided by that of the window's own shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.samples import FRAME, RATE, Array, Samples, Stretch
from agenttest_runtime.audio.track import Track

LOWEST, HIGHEST = 60, 600
CREAK = 75
HOP = 2  # frames
WINDOW, PADDED = 720, 1024
LAGS = np.arange(RATE // HIGHEST, RATE // LOWEST + 1)
VOICED = 0.5
CANDIDATES = 5
NEIGHBOURS = 25
BATCH = 1000


@dataclass
class Pitch:
    """The voiced moments, 20 ms apart: each one's frame, and its pitch."""

    frames: Array
    hertz: Array
    spectrum: Array
    """Their mean power in steps of RATE / PADDED Hz."""

    def without_creak(self) -> Array:
        """A creak is slow pulses and not a note. A voice that is mostly that low really is, and is kept whole."""
        noted = self.hertz[self.hertz >= CREAK]
        return noted if 2 * len(noted) > len(self.hertz) else self.hertz


def track_pitch(track: Track, speech: list[Stretch]) -> Pitch:
    found, spectrum = [(np.zeros(0, int), np.zeros(0))], np.zeros(PADDED // 2 + 1)
    for frames, windows in _batches(track, speech):
        windows = (windows - windows.mean(axis=1, keepdims=True)) * _shape()
        parts = np.fft.rfft(windows, PADDED)
        power = np.square(parts.real) + np.square(parts.imag)
        hertz, strength = _candidates(power)
        level = power.sum(axis=1)
        voiced = (strength.max(axis=1) > VOICED) & (level > 3e-3 * np.percentile(level, 95))
        # A voice does not start and stop within one step.
        voiced &= np.r_[voiced[1:], False] | np.r_[False, voiced[:-1]]
        if voiced.any():
            found.append((frames[voiced], _likeliest(hertz[voiced], strength[voiced])))
            spectrum += power[voiced].sum(axis=0)
    return Pitch(np.concatenate([each[0] for each in found]), np.concatenate([each[1] for each in found]), spectrum)


def _batches(track: Track, speech: list[Stretch]) -> Iterator[tuple[Array, Samples]]:
    frames: list[Array] = []
    windows: list[Samples] = []
    for stretch in speech:
        for start in range(stretch.frames.start, stretch.frames.stop, BATCH * HOP):
            frames.append(np.arange(start, min(stretch.frames.stop, start + BATCH * HOP), HOP))
            samples = track.read(start * FRAME - WINDOW // 2, int(frames[-1][-1]) * FRAME + WINDOW // 2)
            windows.append(sliding_window_view(samples, WINDOW)[:: HOP * FRAME])
            if sum(map(len, frames)) >= BATCH:
                yield np.concatenate(frames), np.concatenate(windows)
                frames, windows = [], []
    if frames:
        yield np.concatenate(frames), np.concatenate(windows)


@cache
def _shape() -> Samples:
    return np.hanning(WINDOW).astype(np.float32)


def _candidates(power: Array) -> tuple[Array, Array]:
    """Each window's strongest periods: their pitch and their strength from 0 to 1."""
    own = np.fft.irfft(np.square(np.abs(np.fft.rfft(_shape(), PADDED))))[: LAGS[-1] + 2]
    likeness = np.fft.irfft(power)[:, : LAGS[-1] + 2] / own
    likeness /= likeness[:, :1] + 1e-20
    before, at, after = (likeness[:, LAGS[0] + shift : LAGS[-1] + shift + 1] for shift in (-1, 0, 1))
    peaks = np.where((at > before) & (at >= after), at, 0)
    best = np.argpartition(-peaks + 1e-4 * LAGS, CANDIDATES, axis=1)[:, :CANDIDATES]
    before, at, after, strength = (np.take_along_axis(each, best, 1) for each in (before, at, after, peaks))
    offset = np.clip((before - after) / np.minimum(2 * (before - 2 * at + after), -1e-9), -0.5, 0.5)
    return RATE / (LAGS[best] + offset), np.minimum(strength, 1)


def _likeliest(hertz: Array, strength: Array) -> Array:
    """Of periods that fit about as well, the shortest, and then the one nearest to its neighbours' choices."""
    octaves, rows = np.log2(hertz), np.arange(len(hertz))
    chosen = octaves[rows, np.argmax(strength + 0.03 * octaves, axis=1)]
    around = np.median(sliding_window_view(np.pad(chosen, NEIGHBOURS // 2, "reflect"), NEIGHBOURS), axis=1)
    away = np.maximum(np.abs(octaves - around[:, None]) - 0.3, 0)
    return np.asarray(hertz[rows, np.argmax(strength + 0.03 * octaves - 0.35 * away, axis=1)])
