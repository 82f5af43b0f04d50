"""DNSMOS: what listeners would say of some speech, from a 9 s window at every second."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.dnsmos_graphs import p808, p835
from agenttest_runtime.audio.samples import FRAME, RATE, Array, decibels
from agenttest_runtime.audio.track import Track

WINDOW, HOP = 900, 100  # in frames
POOLED = 4  # frames to a row of a trunk's output
REACH = 12  # how many frames to each side a row of the P.835 trunk depends on
END, END_ROWS = 20, 2  # the frames that give the rows at one end of a window
MOST_WITH_ENDS = 24
PIECE = 800
BATCH = 60
SAME_PEAK_DB = 3
# The makers' curves from the P.835 network's outputs to its published signal, background and overall scores.
CURVES = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


class RawScores(NamedTuple):
    signal: float
    background: float
    overall: float
    p808: float


def raw_scores(track: Track) -> RawScores:
    """The networks' mean scores. Like the makers, we repeat a clip that is shorter than a window."""
    if len(track) < (WINDOW + 1) * FRAME:
        samples = track.read(0, len(track))
        track = Track.of(np.tile(samples, 2 ** int(np.ceil(np.log2((WINDOW + 1) * FRAME / len(track))))))
    count = max(1, len(track) // RATE - 9)
    signal, background, overall = _p835(track, count).tolist()
    return RawScores(signal, background, overall, float(np.mean(list(_p808(track, count)))))


def _power(track: Track, start: int, end: int, transform: Array, offset: int = 0) -> Array:
    """The spectrum of each frame from `start` to `end`."""
    samples = track.read(start * FRAME - offset, (end - 1) * FRAME - offset + len(transform))
    real, imaginary = np.split(sliding_window_view(samples, len(transform))[::FRAME] @ transform, 2, axis=1)
    return np.asarray(np.square(real) + np.square(imaginary))


def _windows(rows: Array, count: int) -> Iterator[Array]:
    return (rows[:, :, index * HOP // POOLED :][:, :, : WINDOW // POOLED].copy() for index in range(count))


def _p835(track: Track, count: int) -> Array:
    """The mean scores.

    Alone, a window is padded at both ends, and in quiet sound the network takes that for a click. Shared rows have no
    such ends, so some windows are also scored with theirs, and the mean difference is added.
    """
    network, frames = p835(), (count - 1) * HOP + WINDOW
    every = max(3, count // MOST_WITH_ENDS)
    rows = np.zeros((1, 32, 0, 40), np.float32)
    scores: list[Array] = []
    differences = []
    for start in range(0, frames, PIECE):
        low, high = max(0, start - REACH), min(frames, start + PIECE + REACH)
        made = _p835_rows(track, low, high)[:, :, (start - low) // POOLED :][:, :, : PIECE // POOLED]
        rows = np.concatenate([rows, made], axis=2)
        ready = max(0, (rows.shape[2] * POOLED - WINDOW) // HOP + 1)
        for index, window in enumerate(_windows(rows, ready), len(scores)):
            scores.append(_on_curves(network.scores(window)))
            if index % every == min(every, count) // 2:
                first, last = index * HOP, index * HOP + WINDOW
                window[:, :, :END_ROWS] = _p835_rows(track, first, first + END)[:, :, :END_ROWS]
                window[:, :, -END_ROWS:] = _p835_rows(track, last - END, last)[:, :, -END_ROWS:]
                differences.append(_on_curves(network.scores(window)) - scores[-1])
        rows = rows[:, :, ready * HOP // POOLED :]
    return np.asarray(np.mean(scores, axis=0) + np.mean(differences, axis=0))


def _p835_rows(track: Track, start: int, end: int) -> Array:
    network = p835()
    assert network.transform is not None
    spectrogram = np.pad(np.log10(np.maximum(_power(track, start, end, network.transform), 1e-12)), 1)
    points = np.ones((1, end - start, 161, 10), np.float32)
    for index in range(9):
        points[0, :, :, index] = spectrogram[index // 3 :, index % 3 :][: end - start, :161]
    return network.rows(points)


def _on_curves(outputs: Array) -> Array:
    return np.array([np.polyval(curve, output) for curve, output in zip(CURVES, outputs, strict=True)])


def _p808(track: Track, count: int) -> Iterator[Array]:
    """This network hears each window against its own peak, so only windows with nearly the same peak share a trunk."""
    network = p808()
    for first in range(0, count, BATCH):
        last = min(count, first + BATCH) - 1
        levels = decibels(_power(track, first * HOP, last * HOP + WINDOW, _fourier(), FRAME) @ _mel_filters())
        peaks = sliding_window_view(levels.max(axis=1), WINDOW)[::HOP].max(axis=1)
        start = 0
        for end in range(1, len(peaks) + 1):
            if end == len(peaks) or np.ptp(peaks[start : end + 1]) > SAME_PEAK_DB:
                below = np.maximum(levels[start * HOP : (end - 1) * HOP + WINDOW], -100) - peaks[start:end].mean()
                given = (np.maximum(below, -80) / 40 + 1).astype(np.float32)
                yield from map(network.scores, _windows(network.rows(given[None, None]), end - start))
                start = end


@cache
def _fourier() -> Array:
    phases = np.outer(np.arange(321), np.arange(161)) * 2 * np.pi / 321
    return np.asarray(np.c_[np.cos(phases), np.sin(phases)] * np.hanning(322)[:-1, None], np.float32)


@cache
def _mel_filters() -> Array:
    """120 triangles of equal area on Slaney's scale, which is linear to 1 kHz and logarithmic above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / growth, 122)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    hertz = np.fft.rfftfreq(321, 1 / RATE)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(120)]
    return np.array(triangles, np.float32).T
