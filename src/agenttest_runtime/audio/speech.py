"""Where a channel holds speech. A network says which sounds are speech; their edges come from the signal itself."""

import numpy as np

from agenttest_runtime.audio.detector import STEP, SpeechDetector
from agenttest_runtime.audio.samples import FRAME, FRAME_MS, RATE, Array, Stretch, decibels, mask_of, runs, stretches
from agenttest_runtime.audio.track import BAND_EDGES, BLOCK, Track

SURE, LIKELY = 0.5, 0.3
RANGE_DB = 30  # sound further below an utterance's loudest frame is breath or reverberation
QUIETEST_DB = -65
SHORTEST_MS = 80
PAUSE_MS = 150  # shorter gaps are inside words


def find_speech(sound: Track | Array, rate: int = RATE) -> list[Stretch]:
    """The stretches of speech in one channel, from first sound to last, split at pauses of more than 150 ms."""
    track = Track.of(sound, rate)
    return speech_in(track, speech_chances(track))


def speech_chances(track: Track) -> Array:
    """The chance of speech in each frame."""
    detector = SpeechDetector()
    end = len(track) + STEP
    steps = [detector.push(track.read(start, min(start + BLOCK, end))) for start in range(0, end, BLOCK)]
    return np.concatenate(steps)[np.arange(track.frames) * FRAME // STEP]


def speech_in(track: Track, chances: Array, excluded: Array | None = None) -> list[Stretch]:
    """`excluded` marks frames that are known to hold something else, such as tones or the other side's voice."""
    likely = [(start, end) for start, end in runs(chances > LIKELY, 10) if chances[start:end].max() > SURE]
    if not likely:
        return []
    near = mask_of((Stretch(start * FRAME_MS, end * FRAME_MS) for start, end in likely), track.frames, 100)
    speaking = np.zeros(track.frames, bool)
    for start, end in likely:
        low, high = max(0, start - 40), min(track.frames, end + 30)
        noise = _noise(track, near, start, end)
        power = track.power[low:high] - noise.sum()
        loudest = decibels(power[start - low : end - low].max())
        audible = _above(track.bands[low:high], noise) & (
            decibels(track.power[low:high]) > max(loudest - RANGE_DB, QUIETEST_DB)
        )
        if excluded is not None:
            audible &= ~excluded[low:high]
        for first, last in runs(audible, 6):
            if last - first >= 3 and first + low < end - 3 and last + low > start - 5:
                speaking[low + first : low + last] = True
    return stretches(speaking, PAUSE_MS, SHORTEST_MS)


def _noise(track: Track, near_speech: Array, start: int, end: int) -> Array:
    """The background in each band around some frames."""
    around = slice(max(0, start - 300), end + 300)
    bands, quiet = track.bands[around], ~near_speech[around]
    total = bands.sum(axis=1)
    ceiling = 2 * np.percentile(total[quiet], 30) if quiet.sum() >= 20 else np.percentile(total, 5)
    return np.asarray(bands[total <= ceiling].mean(axis=0) + 1e-12)


def _above(bands: Array, noise: Array) -> Array:
    """The frames that noise alone does not explain, by a likelihood ratio over the bands."""
    ratio = np.maximum(bands / noise, 1)
    return np.asarray((ratio - 1 - np.log(ratio)) @ (np.diff(BAND_EDGES) / 2 + 0.5) > 16)
