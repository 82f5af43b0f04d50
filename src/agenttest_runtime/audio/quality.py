"""How clean a voice is: its level over the background, and DNSMOS on the scale that listeners use."""

from typing import NamedTuple

import numpy as np

from agenttest_runtime.audio.samples import RATE, Array, Stretch, decibels, mask_of, stretches
from agenttest_runtime.audio.track import BLOCK, Track

HIGHEST_RATIO_DB = 80
MARGIN_MS, SHORT_MARGIN_MS = 150, 600
SILENCE_DB = -85
PAUSE_MS = 1500  # a voice's own pauses are where its background is heard

# From raw scores to the listeners' scale. The middle point of each is the line between clean and noisy speech.
OVERALL = ((1.5, 2.45, 3.0, 4.2), (1.0, 2.0, 3.5, 5.0))
SIGNAL = ((1.0, 2.0, 3.0, 3.8), (1.0, 2.0, 3.5, 5.0))
BACKGROUND = ((1.2, 2.5, 3.55, 4.3), (1.0, 2.0, 3.5, 5.0))
MOST_OVER_BACKGROUND = 1.2  # listeners do not rate a clip much higher than its background


class Quality(NamedTuple):
    overall: float
    signal: float
    background: float
    raw: dict[str, float]
    scored_ms: int


class Levels(NamedTuple):
    speech_db: float
    noise_db: float

    @property
    def ratio_db(self) -> float:
        return min(self.speech_db - self.noise_db, HIGHEST_RATIO_DB)


def quality(track: Track, speech: list[Stretch], other_sounds: Array) -> Quality:
    """Scores `speech` and the pauses in it, without the frames in which the track holds `other_sounds`."""
    from agenttest_runtime.audio.dnsmos import raw_scores

    own = mask_of(speech, track.frames)
    turns = stretches(own, PAUSE_MS)
    around = mask_of(turns, track.frames, MARGIN_MS)
    if sum(each.ms for each in speech) < 9000:
        # Too little to fill a window: it gets more of its background, and less of any digital silence.
        sounding = mask_of(stretches(decibels(track.power) > SILENCE_DB), track.frames, 100)
        around = mask_of(turns, track.frames, SHORT_MARGIN_MS) & sounding
    scored = Track()
    for start_ms, end_ms in stretches(own | (around & ~other_sounds)):
        start, end = start_ms * RATE // 1000, min(len(track), end_ms * RATE // 1000)
        for at in range(start, end, BLOCK):
            scored.append(track.read(at, min(end, at + BLOCK)))
    raw = raw_scores(scored)
    calibrated = np.interp(raw.p808, *OVERALL), np.interp(raw.signal, *SIGNAL), np.interp(raw.background, *BACKGROUND)
    overall, signal, background = (round(float(each), 2) for each in calibrated)
    overall = min(overall, round(background + MOST_OVER_BACKGROUND, 2))
    return Quality(overall, signal, background, {k: round(v, 3) for k, v in raw._asdict().items()}, scored.ms)


def levels(track: Track, speech: list[Stretch], other_sounds: Array) -> tuple[Levels, list[float]]:
    """The whole, and each stretch's ratio.

    The background is taken from near the speech, since noise often comes and goes with a speaker's line. Where the
    line sends pure silence between turns, it is the quietest moments of the speech itself.
    """
    own = mask_of(speech, track.frames)
    free = ~other_sounds & ~mask_of(speech, track.frames, 100)
    power = track.power[free & mask_of(speech, track.frames, 2000)]
    if len(power) >= 20:
        # A breath or a click is not the background.
        noise = power[power <= 10 * np.percentile(power, 60)].mean()
    else:
        noise = np.percentile(track.power[own | ~other_sounds], 3)
    if decibels(noise) < SILENCE_DB and len(sounding := track.power[own & (decibels(track.power) > SILENCE_DB)]):
        noise = np.percentile(sounding, 5)
    totals = np.array([track.power[own].mean(), *(track.power[each.frames].mean() for each in speech)])
    whole, *parts = (
        Levels(db, float(decibels(noise))) for db in decibels(np.maximum(totals - noise, totals / 100)).tolist()
    )
    return whole, [each.ratio_db for each in parts]
