"""Where a channel holds speech. A network says which sounds are speech; their edges come from the signal itself."""

import numpy as np

from agenttest_runtime.audio.detector import STEP, SpeechDetector
from agenttest_runtime.audio.samples import FRAME, FRAME_MS, RATE, Array, Stretch, decibels, mask_of, runs, stretches
from agenttest_runtime.audio.track import BAND_EDGES, BLOCK, Track

SURE, LIKELY = 0.5, 0.25
RANGE_DB = 38  # sound further below an utterance's loudest frame is breath or reverberation
QUIETEST_DB = -65
CLEAR, FAINT = 14, 6  # how far a frame departs from the background, as a log likelihood ratio
SHORTEST_MS = 80
PAUSE_MS = 150  # shorter gaps are inside words
LEAD, TRAIL = 40, 30  # frames by which speech may start before the network is sure, and end after it


def find_speech(sound: Track | Array, rate: int = RATE) -> list[Stretch]:
    """The stretches of speech in one channel, from first sound to last, split at pauses of more than 150 ms."""
    track = Track.of(sound, rate)
    return speech_in(track, speech_chances(track))


def speech_chances(track: Track) -> Array:
    """The chance of speech in each frame. Silence is passed over, and a quiet track is turned up."""
    chances = np.zeros(track.frames, np.float32)
    sounding = decibels(track.power) > QUIETEST_DB
    if not sounding.any():
        return chances
    gain = np.float32(np.clip(0.1 / np.sqrt(np.percentile(track.power[sounding], 99)), 1, 10))
    for first, last in runs(sounding, 100):
        first, last = max(0, first - 20), min(track.frames, last + 20)
        detector, end = SpeechDetector(), last * FRAME + STEP
        blocks = (track.read(start, min(start + BLOCK, end)) for start in range(first * FRAME, end, BLOCK))
        steps = np.concatenate([detector.push(gain * block) for block in blocks])
        chances[first:last] = steps[np.arange(last - first) * FRAME // STEP]
    return chances


def speech_in(track: Track, chances: Array, excluded: Array | None = None) -> list[Stretch]:
    """`excluded` marks frames that are known to hold something else, such as tones or the other side's voice."""
    likely = [(start, end) for start, end in runs(chances > LIKELY, 10) if chances[start:end].max() > SURE]
    near = mask_of((Stretch(start * FRAME_MS, end * FRAME_MS) for start, end in likely), track.frames, 100)
    speaking = np.zeros(track.frames, bool)
    for start, end in likely:
        low, high = max(0, start - LEAD), min(track.frames, end + TRAIL)
        level = decibels(track.power[low:high])
        departure = _departure(track.bands[low:high], _noise(track, near, start, end))
        audible = departure > FAINT
        audible &= level > max(level[start - low : end - low].max() - RANGE_DB, QUIETEST_DB)
        if excluded is not None:
            audible &= ~excluded[low:high]
        for first, last in runs(audible):
            audible[first:last] = departure[first:last].max() > CLEAR
        for first, last in runs(audible, 6):
            if np.count_nonzero(audible[first:last]) >= 3 and first + low < end and last + low > start - 8:
                speaking[low + first : low + last] = True
    return stretches(speaking, PAUSE_MS, SHORTEST_MS)


def _noise(track: Track, near_speech: Array, start: int, end: int) -> Array:
    """The frames of background around some frames."""
    around = slice(max(0, start - 300), end + 300)
    bands, quiet = track.bands[around], ~near_speech[around]
    total = bands.sum(axis=1)
    ceiling = 2 * np.percentile(total[quiet], 30) if quiet.sum() >= 20 else np.percentile(total, 5)
    return np.asarray(bands[total <= ceiling], float) + 1e-12


def _departure(bands: Array, noise: Array) -> Array:
    """How poorly noise alone explains each frame. A band whose noise wavers counts for less."""
    mean = noise.mean(axis=0)
    weights = np.clip(np.square(mean) / (noise.var(axis=0) + 1e-30), 0.3, np.diff(BAND_EDGES) / 2 + 0.5)
    ratio = np.maximum(bands / mean, 1)
    return np.asarray((ratio - 1 - np.log(ratio)) @ weights)
