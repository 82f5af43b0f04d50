"""Faults in a voice's signal: dropouts, clipping, cut-off words and echo."""

from typing import Literal, NamedTuple

import numpy as np

from agenttest_runtime.audio.channel import Channel
from agenttest_runtime.audio.samples import FRAME, FRAME_MS, RATE, Array, Stretch, decibels, mask_of, runs, stretches
from agenttest_runtime.audio.track import Track

SUDDEN_DB = 25
LONGEST_DROPOUT = 50  # frames
ECHO_MS = (50, 700)
ECHO_BLOCK = 1 << 15
ECHO_BLOCKS = 12


class Defect(NamedTuple):
    kind: Literal["dropout", "clipping", "cut-off word", "echo"]
    start_ms: int
    end_ms: int


def find_defects(channel: Channel, clipped_frames: list[int]) -> list[Defect]:
    """Echo is one defect of the whole call: the voice's own, or the other side's coming back late."""
    track, speech = channel.track, channel.speech
    found = [*_breaks(track, speech), *_clipping(clipped_frames, mask_of(speech, track.frames))]
    if (channel.bleed and channel.bleed.delay_ms >= ECHO_MS[0] and channel.bleed.loss_db < 35) or _echoes(
        track, speech
    ):
        found.append(Defect("echo", speech[0].start_ms, speech[-1].end_ms))
    return sorted(found, key=lambda each: each.start_ms)


def ends_in_full_voice(track: Track, at_ms: int) -> bool:
    """A sentence that is finished fades away. One that is broken off is still loud just before its end."""
    power = track.power[Stretch(max(0, at_ms - 1000), at_ms).frames]
    return bool(decibels(power[-4:].max()) > decibels(power.max()) - 10)


def _stops_suddenly(track: Track, at_ms: int, level_db: float) -> bool:
    """Whether full voice gives way to quiet within 10 ms near a moment. No mouth closes that fast."""
    samples = track.cut(Stretch(at_ms - 40, at_ms + 40))
    steps = samples.reshape(-1, FRAME // 2).var(axis=1)
    pairs = decibels((steps[1:] + steps[:-1]) / 2)
    voice, quiet = pairs[:-3], pairs[3:]
    return bool(np.any((voice > level_db - 6) & (quiet < voice - SUDDEN_DB - 10)))


def _breaks(track: Track, speech: list[Stretch]) -> list[Defect]:
    """A sudden stop is a dropout if the voice is soon back, and a cut-off word if it is not."""
    level = float(decibels(track.power[mask_of(speech, track.frames)].mean()))
    near = mask_of(speech, track.frames, 30)
    found = []
    for start, end in runs(decibels(track.power) < level - SUDDEN_DB - 6):
        start_ms, end_ms = start * FRAME_MS, end * FRAME_MS
        if near[start] and start_ms + 40 < track.ms and _stops_suddenly(track, start_ms, level):
            resumes = end - start <= LONGEST_DROPOUT and end < track.frames
            found.append(Defect("dropout", start_ms, end_ms) if resumes else Defect("cut-off word", start_ms, start_ms))
    return found


def _clipping(clipped_frames: list[int], speaking: Array) -> list[Defect]:
    clipped = np.zeros(len(speaking), bool)
    clipped[[frame for frame in clipped_frames if frame < len(speaking)]] = True
    clipped &= speaking
    return [Defect("clipping", *each) for each in stretches(clipped, 1000) if clipped[each.frames].sum() >= 4]


def _echoes(track: Track, speech: list[Stretch]) -> bool:
    """A voice that repeats in its own channel leaves the same ripple in every spectrum."""
    starts = sorted({at for each in speech for at in range(each.start_ms // 2000, each.end_ms // 2000 + 1)})
    cepstra = []
    for block in starts[:: len(starts) // ECHO_BLOCKS + 1]:
        samples = track.read(block * 2 * RATE, block * 2 * RATE + ECHO_BLOCK)
        size = np.abs(np.fft.rfft(samples * np.hanning(ECHO_BLOCK)))
        cepstra.append(np.fft.irfft(np.log(size + 1e-3 * size.max() + 1e-9)))
    low, high = (ms * RATE // 1000 for ms in ECHO_MS)
    if len(cepstra) < 2:
        return False
    ripple = np.abs(np.median(cepstra, axis=0)[low:high])
    peak = int(ripple.argmax())
    around = ripple[max(0, peak - 400) : peak + 400]
    return bool(ripple[peak] > max(0.01, 12 * np.median(around)))
