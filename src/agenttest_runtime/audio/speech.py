"""Where a channel holds speech. A network says which sounds are speech; their edges come from the signal itself."""

import numpy as np

from agenttest_runtime.audio.detector import STEP, SpeechDetector
from agenttest_runtime.audio.pitch import track_pitch
from agenttest_runtime.audio.samples import (
    FRAME,
    FRAME_MS,
    RATE,
    Array,
    Stretch,
    decibels,
    mask_of,
    moving_mean,
    runs,
    stretches,
)
from agenttest_runtime.audio.track import BAND_EDGES, BLOCK, Track

SURE, LIKELY, POSSIBLE = 0.5, 0.25, 0.08
LONE_WORD_MS = 900
GLIDE = 0.19  # even at the end of a word, a voice's pitch moves by little more than three semitones in 20 ms
LOWEST_TONE = 330  # Hz. A hummed "mm" is nearly pure too, but lower
RANGE_DB = 38  # sound further below an utterance's loudest frame is breath or reverberation
QUIETEST_DB = -65
FAR_BELOW_DB = 32
CLEAR, FAINT = 13, 5  # how far a frame departs from the background, as a log likelihood ratio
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
    likely = [(start, end) for start, end in runs(chances > LIKELY, 10) if (chances[start:end] > SURE).sum() > 4]
    near = mask_of((Stretch(start * FRAME_MS, end * FRAME_MS) for start, end in likely), track.frames, 100)
    speaking = np.zeros(track.frames, bool)
    hinted = [(start, end) for start, end in runs(chances > POSSIBLE, 10) if not near[start:end].any()]
    for sure, (start, end) in [*((True, each) for each in likely), *((False, each) for each in hinted)]:
        wavered = (chances[max(0, start - 2 * LEAD) : start] > LIKELY).any()  # over a first word
        low, high = max(0, start - LEAD * (2 if wavered else 1)), min(track.frames, end + TRAIL)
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
                sound = Stretch((low + first) * FRAME_MS, (low + last) * FRAME_MS)
                if sure or (first > 6 and last < high - low - 6 and _is_lone_word(track, sound)):
                    speaking[sound.frames] |= not _is_tone(track, sound)
    return _without_faint(track, stretches(speaking, PAUSE_MS, SHORTEST_MS))


def _without_faint(track: Track, found: list[Stretch]) -> list[Stretch]:
    """A short sound that is far below the channel's speech comes from elsewhere in the room."""
    if not found:
        return found
    least = np.percentile(track.power[mask_of(found, track.frames)], 90) / 10 ** (FAR_BELOW_DB / 10)
    return [each for each in found if each.ms > LONE_WORD_MS or track.power[each.frames].max() > least]


def _is_lone_word(track: Track, sound: Stretch) -> bool:
    """The network is slow to believe in one short word. It is one if it has a voice's overtones and moving pitch."""
    bands = np.sort(track.bands[sound.frames].sum(axis=0))
    if sound.ms > LONE_WORD_MS or bands[-2:].sum() > 0.985 * bands.sum():
        return False
    hertz = track_pitch(track, [sound]).hertz
    if len(hertz) < 5 or np.percentile(hertz, 90) < 1.03 * np.percentile(hertz, 10):
        return False
    return bool(np.mean(np.abs(np.diff(np.log(hertz))) < GLIDE) >= 0.7)


def _is_tone(track: Track, sound: Stretch) -> bool:
    """The network takes the start of a ring or a beep for a voice, but no voice keeps to two exact frequencies."""
    bands = track.bands[sound.frames].sum(axis=0)
    if sound.ms < 200 or bands[0] > 0.01 * bands.sum() or np.sort(bands)[-4:].sum() < 0.9 * bands.sum():
        return False
    samples = track.cut(Stretch(sound.start_ms, min(sound.end_ms, sound.start_ms + 2000)))
    power = np.square(np.abs(np.fft.rfft(samples * np.hanning(len(samples)))))
    if power.argmax() * RATE / len(samples) < LOWEST_TONE or np.sort(power)[-6:].sum() < 0.97 * power.sum():
        return False
    # Speech that follows a tone with no gap makes one sound with it.
    return bool(sound.ms <= 2000 or _is_tone(track, Stretch(sound.end_ms - 2000, sound.end_ms)))


def _noise(track: Track, near_speech: Array, start: int, end: int) -> Array:
    """The frames of background around some frames."""
    around = slice(max(0, start - 300), end + 300)
    bands, quiet = track.bands[around], ~near_speech[around]
    total = moving_mean(bands.sum(axis=1), 5)  # a mains hum beats against the frames
    ceiling = np.percentile(total, 5)
    usual = np.percentile(total[quiet], 30) if quiet.sum() >= 20 else None
    # In a clip with hardly a pause, what the network passed over may be speech too.
    if usual is not None and usual <= np.maximum(10 * ceiling, track.power[start:end].mean() / 30):
        ceiling = 2 * usual
    return np.asarray(bands[total <= ceiling].astype(float) + 1e-12)


def _departure(bands: Array, noise: Array) -> Array:
    """How poorly noise alone explains each frame. A band whose noise wavers counts for less."""
    mean = noise.mean(axis=0)
    weights = np.clip(np.square(mean) / (noise.var(axis=0) + 1e-30), 0.3, np.diff(BAND_EDGES) / 2 + 0.5)
    ratio = np.maximum(bands / mean, 1)
    return np.asarray((ratio - 1 - np.log(ratio)) @ weights)
