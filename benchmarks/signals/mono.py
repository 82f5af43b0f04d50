"""Two speakers in one channel: python -m benchmarks.signals.mono [--transcribe]"""

import sys

import numpy as np

from agenttest_runtime.analysis.timeline import SIDES, spans_of
from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import Stretch, mask_of
from benchmarks.signals.common import analysed, harper_valley, show


def mixed_calls(*, transcribe=False):
    single = detected = right = identified = calls = 0
    for path, segments in harper_valley():
        call = analysed([read_audio(path).mean(axis=0)], ["duration"], 8000, speech={} if transcribe else None).call
        frames = call.duration_ms // 10
        truth = [mask_of((Stretch(*span) for who, *span in segments if who == side), frames) for side in SIDES]
        caller, agent = (mask_of(map(Stretch._make, spans_of(call.turns, side)), frames) for side in SIDES)
        alone = truth[0] ^ truth[1]
        heard = alone & (caller | agent)
        same = np.sum(heard & (caller == truth[0]) & (agent == truth[1]))
        crossed = np.sum(heard & (caller == truth[1]) & (agent == truth[0]))
        single, detected, right = single + alone.sum(), detected + heard.sum(), right + max(same, crossed)
        identified, calls = identified + int(same > crossed), calls + 1
    return {
        "detected": detected / single,
        "right speaker": right / detected,
        "agent identified": identified,
        "calls": calls,
    }


def single_voices():
    """Each side of each call, alone: how many are wrongly heard as two people."""
    sides = [channel for path, _ in harper_valley() for channel in read_audio(path)]
    split = sum(bool(analysed([channel], ["duration"], 8000).call.said_by("caller")) for channel in sides)
    return {"single voices": len(sides), "taken for two": split}


if __name__ == "__main__":
    show(mixed_calls(transcribe="--transcribe" in sys.argv) | single_voices())
