"""Music in a channel: sound whose partials hold their pitch, as a voice's do not, and then move, as a hum's do not."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.samples import (
    FRAME,
    RATE,
    Array,
    Samples,
    Stretch,
    decibels,
    mask_of,
    moving_mean,
    runs,
    stretches,
)
from agenttest_runtime.audio.speech import speech_chances
from agenttest_runtime.audio.tones import find_keys
from agenttest_runtime.audio.track import Track

WINDOW = 1024
HOP = 5  # frames
BINS = slice(8, 218)  # 125 to 3,400 Hz
HELD = 2  # hops
SHORTEST_MS = 3000
QUIETEST_DB = -55
SURELY_SPEECH = 0.85


def find_music(sound: Track | Array, rate: int = RATE) -> list[Stretch]:
    """The stretches of music that last three seconds or more."""
    track = Track.of(sound, rate)
    keys = mask_of((Stretch(start, end) for _, start, end in find_keys(track)), track.frames, 50)
    return music_in(track, speech_chances(track), keys)


def music_in(track: Track, speech_chance: Array, excluded: Array) -> list[Stretch]:
    sounding = (decibels(track.power) > QUIETEST_DB) & ~excluded
    candidate = sounding & (moving_mean(speech_chance > SURELY_SPEECH, 30) == 0)
    musical = np.zeros(track.frames, bool)
    for start, end in runs(moving_mean(candidate, 150) > 0.6):
        for first in range(start, end, 3000):
            last = min(end, first + 3000)
            if last - start >= 200:
                first = max(start, min(first, last - 500))
                musical[first:last] |= _musical(track, first, last, candidate[first:last])
    return stretches(musical, 2000, SHORTEST_MS)


def _musical(track: Track, first: int, last: int, candidate: Array) -> Array:
    samples = track.read(first * FRAME - WINDOW // 2, (last - 1) * FRAME + WINDOW // 2)
    partials = _partials(sliding_window_view(samples, WINDOW)[:: HOP * FRAME]) * candidate[::HOP, None]
    # What a hum, a dial tone or a ringing tone keeps from start to end says nothing.
    usual = partials.sum(axis=0)
    usual /= np.linalg.norm(usual) + 1e-6
    moving = partials - np.outer(partials @ usual, usual)
    held = np.r_[np.zeros(HELD), np.sum(moving[HELD:] * moving[:-HELD], axis=1)]
    return np.asarray(np.repeat(moving_mean(held, 80) > 0.065, HOP)[: last - first] & candidate)


def _partials(windows: Samples) -> Samples:
    """The fine structure of each spectrum, without its envelope, at unit length."""
    size = np.abs(np.fft.rfft(windows * np.hanning(WINDOW).astype(np.float32))[:, BINS.start - 4 : BINS.stop + 4])
    level = np.log(size + 0.01 * size.max(axis=1, keepdims=True) + 1e-4)
    width = BINS.stop - BINS.start
    fine = level[:, 4:-4] - sum(level[:, shift : shift + width] for shift in range(9)) / 9
    return np.asarray(fine / (np.linalg.norm(fine, axis=1, keepdims=True) + 0.01), np.float32)
