"""Latency, dead air and yield time against known answers and labelled calls: python -m benchmarks.signals.timing"""

from itertools import pairwise

import numpy as np

from agenttest_runtime.analysis.hearing import survey_file
from agenttest_runtime.audio.samples import Stretch, mask_of
from benchmarks.signals.common import (
    PER_MS,
    Script,
    analysed,
    harper_valley,
    labelled_clips,
    ms,
    prompt,
    prompt_texts,
    show,
    trimmed,
)


def built_errors(calls, noise_db=None, rate=8000, seed=0):
    """The error in milliseconds of each latency, dead air and yield. One that is not found counts as infinite."""
    random = np.random.default_rng(seed)
    prompts = [prompt(name) for name in prompt_texts()]
    short = [each for each in prompts if ms(each) < 6000]
    sentences, long = [each for each in short if ms(each) > 1400], [each for each in prompts if ms(each) > 7000]
    errors = {"latency": [], "dead air": [], "yield": []}

    def any_of(choices):
        return choices[random.integers(len(choices))]

    for number in range(calls):
        script, at, gaps = Script(), 500, []
        for _ in range(4):
            gap = int(random.integers(200, 3000))
            gaps.append((reply := script.caller(at, any_of(short)) + gap, gap))
            at = script.agent(reply, any_of(short)) + int(random.integers(700, 1500))
        silence = int(random.integers(3500, 7000))
        at = script.caller(script.caller(at, any_of(short)) + silence, any_of(short)) + 600
        cut_in, speech = int(random.integers(1000, 3000)), any_of(long)
        while ms(said := trimmed(speech[: (cut_in + int(random.integers(200, 1400))) * PER_MS])) < cut_in + 100:
            cut_in -= 100
        script.agent(at, said)
        script.caller(at + cut_in, any_of(sentences))
        channels = script.channels(noise_db=noise_db, seed=number)
        result = analysed(channels, ["dead_air", "interruption_yield"], rate)
        found = [(turn.start_ms, turn.wait_ms) for turn in result.call.turns if turn.wait_ms is not None]
        for reply, gap in gaps:
            errors["latency"].append(next((wait - gap for start, wait in found if abs(start - reply) < 500), np.inf))
        errors["dead air"].append(result.metrics["dead_air"].value - silence)
        errors["yield"].append((result.metrics["interruption_yield"].value or np.inf) - (ms(said) - cut_in))
    return errors


def within(errors, limit):
    return float(np.mean(np.abs(errors) <= limit))


def harper_valley_gaps():
    """A reply gap runs from the end of a caller's segment to the agent's segment that follows it."""
    errors, total = [], 0
    for path, segments in harper_valley():
        turns = analysed(path, ["average_latency"]).call.turns
        found = [(turn.start_ms, turn.wait_ms) for turn in turns if turn.wait_ms is not None]
        for (before, _, end), (after, start, _) in pairwise(segments):
            if (before, after) == ("caller", "agent") and start > end:
                total += 1
                errors += [abs(wait - (start - end)) for at, wait in found if abs(at - start) <= 500][:1]
    return {"gaps": total, "found": len(errors) / total, "median error, ms": float(np.median(errors))}


def vapi_moments():
    """For each labelled moment: what the caller meant, and the yield time and the false yields that we found."""
    found = {}
    for path, labels in labelled_clips("vapi-barge-in"):
        metrics = analysed(path, ["interruption_yield", "false_yield"]).metrics
        name = labels["id"].removeprefix("vapi-default-")
        found[name] = labels["category"], metrics["interruption_yield"].value, metrics["false_yield"].value
    return found


def ami_bleed():
    """How much of the other side's speech is taken for a channel's own, and how much of its own is found."""
    taken = other_only = found = own_total = 0
    for path, labels in labelled_clips("ami-overlap"):
        marked = [labels["reference_render"][f"{side}_segments_sec"] for side in ("caller", "agent")]
        marked = [[Stretch(round(1000 * start), round(1000 * end)) for start, end in each] for each in marked]
        for channel, own, other in zip(survey_file(path).channels, marked, marked[::-1], strict=True):
            frames = channel.track.frames
            speech, bleeding = mask_of(channel.speech, frames), mask_of(other, frames) & ~mask_of(own, frames, 100)
            taken, other_only = taken + (speech & bleeding).sum(), other_only + bleeding.sum()
            found, own_total = found + (speech & mask_of(own, frames)).sum(), own_total + mask_of(own, frames).sum()
    return {"bleed taken for speech": taken / other_only, "own turns that are sound": found / own_total}


if __name__ == "__main__":
    for label, noise_db, limit in (("clean", None, 20), ("noise 10 dB below", 10, 50)):
        errors = built_errors(40, noise_db)
        show(
            {f"{label}: {kind} within {limit} ms, of {len(each)}": within(each, limit) for kind, each in errors.items()}
        )
    show(harper_valley_gaps() | vapi_moments() | ami_bleed())
