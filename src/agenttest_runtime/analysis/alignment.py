"""A transcript whose clock starts elsewhere than its recording's, such as at the dialling or at the time of day."""

import numpy as np

from agenttest_runtime.analysis.hearing import Surveyed
from agenttest_runtime.analysis.timeline import SIDES, spans_of
from agenttest_runtime.audio.samples import FRAME_MS, Array, Stretch, mask_of
from agenttest_runtime.conversation.call import Call

LEAST_TURNS = 3  # fewer fit almost anywhere
LEAST_FIT = 0.7
LEAST_GAIN = 0.15
LONGEST_MS = 4 * 3_600_000


def align(call: Call, file: Surveyed) -> int:
    """Move the call's times to where its turns clearly fit the recording better, and give by how much."""
    if shift := _best_shift(call, file):
        for turn in call.turns:
            turn.start_ms, turn.end_ms = _moved(turn.start_ms, shift), _moved(turn.end_ms, shift)
            for word in turn.words:
                word.start_ms, word.end_ms = max(0, word.start_ms + shift), max(0, word.end_ms + shift)
        for made in call.tool_calls:
            made.at_ms = _moved(made.at_ms, shift)
        for press in call.keypad:
            press.at_ms = _moved(press.at_ms, shift)
    return shift


def _moved(at_ms: int | None, shift: int) -> int | None:
    return None if at_ms is None else max(0, at_ms + shift)


def _best_shift(call: Call, file: Surveyed) -> int:
    spans = [spans_of(call.turns, speaker) for speaker in SIDES]
    edges = [at for own in spans for span in own for at in span]
    if len(edges) < 2 * LEAST_TURNS or max(edges) - (first := min(edges)) > LONGEST_MS:
        return 0
    frames = (max(edges) - first) // FRAME_MS + 1
    written = _pattern([mask_of((Stretch(a - first, b - first) for a, b in own), frames) for own in spans], file)
    heard = _pattern([mask_of(each.speech, each.track.frames) for each in file.channels], file)
    size = 1 << (len(written) + len(heard)).bit_length()
    fits = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(written[::-1], size))[: len(written) + len(heard) - 1]
    # Which channel is whose is not yet known.
    fits = (np.abs(fits) if len(file.channels) == 2 else fits) / (
        np.linalg.norm(written) * np.linalg.norm(heard) + 1e-9
    )
    best, given = int(fits.argmax()), first // FRAME_MS + frames - 1
    as_given = fits[given] if 0 <= given < len(fits) else 0
    return (best - given) * FRAME_MS if fits[best] > max(LEAST_FIT, as_given + LEAST_GAIN) else 0


def _pattern(sides: list[Array], file: Surveyed) -> Array:
    """In stereo, which side talks. In mono, whether anyone does, from the first word to the last."""
    if len(file.channels) == 2:
        return np.asarray(sides[0].astype(float) - sides[1])
    talking = np.any(sides, axis=0)
    within = np.maximum.accumulate(talking) & np.maximum.accumulate(talking[::-1])[::-1]
    return np.asarray(within * (talking - talking.sum() / max(1, within.sum())))
