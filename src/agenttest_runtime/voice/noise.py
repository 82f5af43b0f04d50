"""What the caller's surroundings and line do to the sound. Every preset is generated, from a seed."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import RATE, Array, Samples
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.speech.synthesis import LEVEL
from agenttest_runtime.voice.noises import PRESETS, NoiseChoice

SECONDS = 20
LENGTH = SECONDS * RATE
PACKET = RATE // 50
LONGEST_FILE = 120 * RATE

Random = np.random.Generator


def _times(length: int = LENGTH) -> Array:
    return np.arange(length) / RATE


def _unit(sound: Array) -> Array:
    return np.asarray(sound / (sound.std() + 1e-12))


def _band(sound: Array, low: float, high: float, slope: float = 0) -> Array:
    """Keeps a band, with power falling as frequency to the power `slope`. The result loops with no click."""
    hertz = np.fft.rfftfreq(len(sound), 1 / RATE) + 1
    gain = hertz ** (-slope / 2) / np.sqrt((1 + (low / hertz) ** 6) * (1 + (hertz / high) ** 12))
    return _unit(np.fft.irfft(np.fft.rfft(sound) * gain, len(sound)))


def _hiss(random: Random, low: float = 100, high: float = 3400, slope: float = 0) -> Array:
    return _band(random.standard_normal(LENGTH), low, high, slope)


def _swell(random: Random, per_second: float, depth: float) -> Array:
    points = np.exp(depth * random.standard_normal(round(per_second * SECONDS)))
    return np.asarray(np.interp(_times(), np.linspace(0, SECONDS, len(points), endpoint=False), points, period=SECONDS))


def _hum(hertz: float) -> Array:
    return _unit(np.sum([np.sin(2 * np.pi * hertz * n * _times()) / n for n in range(1, 8)], axis=0))


def _scatter(random: Random, per_second: float, make: Callable[[Random], Array]) -> Array:
    sound = np.zeros(LENGTH)
    for _ in range(round(per_second * SECONDS)):
        event = make(random) * random.uniform(0.3, 1)
        sound[(random.integers(LENGTH) + np.arange(len(event))) % LENGTH] += event
    return _unit(sound)


def _syllable(random: Random) -> Array:
    """A gliding pitch through three resonances: a voice with no words."""
    length = 512 * int(random.integers(4, 10))
    pitch = random.uniform(90, 240) * np.linspace(1, random.uniform(0.8, 1.2), length)
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    formants = random.uniform((300, 900, 2300), (800, 2100, 3000))
    shape = (1 / (1 + ((hertz[:, None] - formants) / 120) ** 2)).sum(axis=1)
    voiced = np.fft.irfft(np.fft.rfft(np.cumsum(pitch / RATE) % 1 - 0.5) * shape, length)
    return np.asarray(_unit(voiced) * np.hanning(length))


def _clink(random: Random) -> Array:
    times = _times(RATE // 4)
    return np.asarray(
        np.sin(2 * np.pi * np.outer(times, random.uniform(1800, 3400, 3))).sum(axis=1) * np.exp(-25 * times)
    )


def _tap(random: Random) -> Array:
    return np.asarray(random.standard_normal(480) * np.exp(-200 * _times(480)))


def _tone(random: Random, low: float, high: float, seconds: float, warble: float = 0) -> Array:
    times = _times(round(seconds * RATE))
    phase = 2 * np.pi * np.cumsum(random.uniform(low, high) * (1 + 0.08 * np.sin(2 * np.pi * warble * times))) / RATE
    return np.asarray(
        (np.sin(phase) + 0.5 * np.sin(2 * phase) + 0.3 * np.sin(3 * phase)) * np.hanning(len(times)) ** 0.3
    )


_SOURCES: dict[str, Callable[[Random], Array]] = {
    "white": _hiss,
    "air": lambda random: _hiss(random, slope=1),
    "rumble": lambda random: _hiss(random, 60, 1200, 1.5) * _swell(random, 0.5, 0.15),
    "traffic": lambda random: _hiss(random, 80, 2500, 1) * _swell(random, 0.4, 0.6),
    "gusts": lambda random: _hiss(random, 60, 700, 1) * _swell(random, 1.5, 0.8),
    "crowd": lambda random: _scatter(random, 60, _syllable),
    "talkers": lambda random: _scatter(random, 12, _syllable),
    "dishes": lambda random: _scatter(random, 0.8, _clink),
    "typing": lambda random: _scatter(random, 6, _tap),
    "drops": lambda random: _scatter(random, 150, _tap),
    "rails": lambda random: _hiss(random, 80, 900) * np.maximum(0, np.sin(2 * np.pi * 1.5 * _times())) ** 12,
    "hammer": lambda random: _hiss(random, 150, 3000) * (_times() * 14 % 1 < 0.3) * (_swell(random, 0.5, 1) > 1),
    "engine": lambda random: _hum(70),
    "mains": lambda random: _hum(120),
    "horns": lambda random: _scatter(random, 0.15, lambda each: _tone(each, 350, 500, 0.5)),
    "phones": lambda random: _scatter(random, 0.2, lambda each: _tone(each, 800, 1100, 1, 16)),
    "chimes": lambda random: _scatter(random, 0.2, lambda each: _tone(each, 500, 800, 0.8)),
    "cries": lambda random: _scatter(random, 0.6, lambda each: _tone(each, 400, 550, 0.9, 1.2)),
}


@lru_cache(maxsize=32)
def _generated(preset: str) -> Samples:
    random = np.random.default_rng(zlib.crc32(preset.encode()))
    parts = [weight * _unit(_SOURCES[source](random)) for source, weight in PRESETS[preset].mix.items()]
    return _band(np.sum(parts, axis=0), 80, 3400).astype(np.float32)


@lru_cache(maxsize=8)
def _recorded(path: Path, modified: int) -> Samples:
    sound = read_audio(path).mean(axis=0)[:LONGEST_FILE]
    if len(sound) < RATE // 2 or sound.std() < 1e-4:
        raise DefinitionError(f"{path.name} is silent, or shorter than half a second. Use another file as the noise.")
    return _unit(sound - sound.mean()).astype(np.float32)


@dataclass
class Noise:
    """`background` is a loop at 16 kHz, at the chosen ratio to speech of the standard level."""

    background: Samples
    loss: float = 0

    @classmethod
    def of(cls, choice: NoiseChoice) -> Noise:
        gain = np.float32(LEVEL * 10 ** (-choice.ratio_db / 20))
        if isinstance(source := choice.source, Path):
            return cls(gain * _recorded(source, source.stat().st_mtime_ns))
        return cls(gain * _generated(source), PRESETS[source].loss)

    def over(self, speech: Samples, seed: str) -> Samples:
        """Speech with the noise. The same line gets the same stretch of it, whenever it is said."""
        random = np.random.default_rng(zlib.crc32(seed.encode()))
        places = random.integers(len(self.background)) + np.arange(len(speech))
        mixed: Samples = speech + self.background.take(places, mode="wrap")
        for packet in np.flatnonzero(random.random(len(speech) // PACKET) < self.loss / 2):
            mixed[packet * PACKET : (packet + random.integers(1, 4)) * PACKET] = 0  # packets are lost in bursts
        return mixed
