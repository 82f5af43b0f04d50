"""Keypad tones (DTMF) and ringing heard in a channel."""

from functools import cache
from typing import NamedTuple

import numpy as np

from agenttest_runtime.audio.samples import FRAME_MS, RATE, Array, Samples, Stretch, runs, stretches
from agenttest_runtime.audio.track import Track

KEYS = "123A456B789C*0#D"
FREQUENCIES = np.array([697, 770, 852, 941, 1209, 1336, 1477, 1633])
WINDOW, HOP = 256, 64
HOP_MS = HOP * 1000 // RATE
TOLERANCE = 0.025
QUIETEST = 1e-5  # -50 dB, under which telephones ignore a tone
TWIST = 16  # one tone of a pair may have this many times the power of the other
RINGING_HZ = (360, 500)  # the world's ringing tones lie from 400 to 480 Hz
RING_MS = (300, 2500)


class Tone(NamedTuple):
    key: str
    start_ms: int
    end_ms: int


def find_keys(sound: Track | Array, rate: int = RATE) -> list[Tone]:
    """Each key pressed, once, in order."""
    track = Track.of(sound, rate)
    keys = np.concatenate([np.zeros(0, int), *map(_keys, track.windows(WINDOW, HOP))])
    found = []
    for key in np.unique(keys[keys >= 0]).tolist():
        for start, end in runs(keys == key, 6):
            if np.count_nonzero(keys[start:end] == key) >= 5 and _is_pure(track.read(start * HOP, end * HOP), key):
                found.append(Tone(KEYS[key], start * HOP_MS, end * HOP_MS))
    return sorted(found, key=lambda tone: tone.start_ms)


def find_rings(track: Track, until_ms: int) -> list[Stretch]:
    """The bursts of ringing tone before a moment."""
    power = track.power[: until_ms // FRAME_MS]
    rings = []
    for sound in stretches(power > max(QUIETEST, float(power.max(initial=0)) / 10), 50, RING_MS[0]):
        if sound.ms <= RING_MS[1]:
            samples = track.cut(sound)
            spectrum = np.square(np.abs(np.fft.rfft((samples - samples.mean()) * np.hanning(len(samples)))))
            band = spectrum[slice(*(hertz * len(samples) // RATE for hertz in RINGING_HZ))]
            if np.sort(band)[-9:].sum() > 0.8 * spectrum.sum():  # up to three steady tones
                rings.append(sound)
    return rings


@cache
def _waves() -> Samples:
    phases = np.outer(np.arange(WINDOW), FREQUENCIES) * 2 * np.pi / RATE
    return np.asarray(np.c_[np.cos(phases), np.sin(phases)] * np.sqrt(2) / WINDOW, np.float32)


def _keys(windows: Samples) -> Array:
    """For each window, the key whose two tones hold most of its power, or -1."""
    windows = np.ascontiguousarray(windows)
    parts = np.square(windows @ _waves())
    power = parts[:, :8] + parts[:, 8:]
    total = np.einsum("ij,ij->i", windows, windows) / WINDOW
    low, high = power[:, :4].max(axis=1), power[:, 4:].max(axis=1)
    heard = (
        (low + high > 0.5 * total) & (total > QUIETEST) & (np.maximum(low, high) < 1.5 * TWIST * np.minimum(low, high))
    )
    return np.asarray(np.where(heard, 4 * power[:, :4].argmax(axis=1) + power[:, 4:].argmax(axis=1), -1))


def _is_pure(samples: Samples, key: int) -> bool:
    """Two steady tones at the right frequencies with no third beside them, which a voice or an instrument has."""
    middle = len(samples) // 2
    samples = samples[max(0, middle - 800) : middle + 800]
    power = np.square(np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 4096)))
    hertz = np.fft.rfftfreq(4096, 1 / RATE)
    rest = (hertz > 180) & (hertz < 3400)
    peaks = []
    for nominal in FREQUENCIES[[key // 4, 4 + key % 4]]:
        peak = int((power * (np.abs(hertz - nominal) < 0.06 * nominal)).argmax())
        if abs(hertz[peak] - nominal) > TOLERANCE * nominal:
            return False
        peaks.append(power[peak])
        rest &= np.abs(hertz - hertz[peak]) > 2 * RATE / len(samples) + 20
    return bool(max(peaks) < TWIST * min(peaks) and power[rest].max() < min(peaks) / 10)
