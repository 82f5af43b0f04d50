"""How a voice moves: its tempo, and loudness and pitch that part company."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.pitch import HOP, PADDED, Pitch
from agenttest_runtime.audio.samples import FRAME_MS, RATE, Array, Stretch, decibels, mask_of, moving_mean
from agenttest_runtime.audio.track import Track

VOWEL_BANDS = slice(2, 12)  # 300 to 2,400 Hz
DIP_DB = 1.5
SIDE = 30  # voiced steps to each side of a jump: about three syllables


def syllables(track: Track, speech: list[Stretch], pitch: Pitch) -> Array:
    """The frames at the heart of each syllable: voiced peaks of loudness with a dip on both sides."""
    level = decibels(moving_mean(track.bands[:, VOWEL_BANDS].sum(axis=1), 4))
    voiced = np.zeros(track.frames + HOP, bool)
    for shift in range(-HOP, HOP + 1):
        voiced[np.maximum(pitch.frames + shift, 0)] = True
    around = sliding_window_view(np.pad(level, 10, constant_values=-120), 21)
    at = np.flatnonzero(voiced[: track.frames] & mask_of(speech, track.frames))
    at = at[level[at] >= around[at, 6:15].max(axis=1)]
    return np.asarray(at[level[at] - np.maximum(around[at, :10].min(axis=1), around[at, 11:].min(axis=1)) > DIP_DB])


def share_above(pitch: Pitch, hertz: float) -> float:
    """The share of voiced sound's power that lies above a frequency."""
    return float(pitch.spectrum[np.fft.rfftfreq(PADDED, 1 / RATE) > hertz].sum() / pitch.spectrum.sum())


def lone_jumps(track: Track, pitch: Pitch, loudness_db: float, semitones: float) -> list[tuple[int, float, float]]:
    """Where loudness steps while pitch stays, or the reverse: the time, the decibels and the semitones."""
    if len(pitch.frames) <= 2 * SIDE:
        return []
    levels = np.percentile(sliding_window_view(decibels(track.power[pitch.frames]), SIDE), 80, axis=1)
    notes = np.median(sliding_window_view(12 * np.log2(pitch.hertz), SIDE), axis=1)
    louder, higher = levels[SIDE:] - levels[:-SIDE], notes[SIDE:] - notes[:-SIDE]
    loud, high = np.abs(louder) / loudness_db, np.abs(higher) / semitones
    size = np.where(np.minimum(loud, high) < 0.25, np.maximum(loud, high), 0)
    size[(pitch.frames[2 * SIDE - 1 :] - pitch.frames[: 1 - 2 * SIDE]) * FRAME_MS > 4000] = 0  # different turns
    jumps = []
    while size[index := int(size.argmax())] >= 1:
        jumps.append((int(pitch.frames[index + SIDE]) * FRAME_MS, float(louder[index]), float(higher[index])))
        size[max(0, index - SIDE) : index + SIDE] = 0
    return sorted(jumps)
