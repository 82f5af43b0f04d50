"""Tone of voice. A model that takes audio hears the call. Without one, the judge gets the words and the prosody."""

import re
from collections import Counter
from typing import Literal, get_args

from agenttest_runtime.metrics.asking import on_scale, one_of, rubric
from agenttest_runtime.metrics.base import Finding, Measured, Question, Subject, Unscored, metric
from agenttest_runtime.metrics.targets import OTHERWISE, at_least

Tone = Literal["neutral", "happy", "sad", "angry", "anxious"]
MOST_TURNS = 100


@metric(
    "Voice",
    needs=("audio", "text"),
    target=at_least(2.5),
    bands={"Good": at_least(2.5), "Poor": OTHERWISE},
    judged=True,
    in_default_gate=True,
    scale=(0, 5),
)
def voice_quality(subject: Subject) -> Question:
    """How clear and natural the agent's voice is, in clarity, rhythm and fit to the moment, from 0 to 5."""
    return on_scale(rubric("voice_quality"), 0, 5, listens=True)


@metric(
    "Voice",
    needs=("text",),
    target=at_least(4),
    bands={"Excellent": at_least(5), "Good": at_least(4), "Fair": at_least(3), "Poor": OTHERWISE},
    judged=True,
    in_default_gate=True,
    scale=(1, 5),
)
def empathy(subject: Subject) -> Question:
    """How caring and professional the agent sounds: Excellent is 5, Good 4, Fair 3 and Poor 1."""
    answers = {"excellent": 5, "good": 4, "fair": 3, "poor": 1}
    return one_of(rubric("empathy"), answers, listens=subject.call.recording is not None)


@metric("Voice", unit="%", needs=("audio", "text"), judged=True)
def audio_sentiment(
    subject: Subject,
    *,
    preferred: tuple[Tone, ...] = (),
    speaker: Literal["agent", "caller"] = "agent",
    least_share: float = 50,
) -> Finding:
    """The share of `speaker`'s turns whose tone is neutral or happy, or one of `preferred`. With `preferred`, it passes
    at `least_share`. The details give the tone of each turn of both sides."""
    turns = {index: turn for index, turn in enumerate(subject.call.turns[:MOST_TURNS]) if turn.kind != "keypad"}
    if not (own := [index for index, turn in turns.items() if turn.speaker == speaker]):
        return Unscored(f"The {speaker} said nothing.")

    def read(answer: str) -> Measured | None:
        given = {int(index): tone for index, tone in re.findall(r"([0-9]{1,4})\W+([a-z]+)", answer)}
        tones = {index: tone for index, tone in given.items() if index in turns and tone in get_args(Tone)}
        if not tones.keys() >= set(own):
            return None
        counts = Counter(tones[index] for index in own)
        share = round(100 * sum(counts[tone] for tone in set(preferred or ("neutral", "happy"))) / len(own), 1)
        each = [{"turn": index, "speaker": turns[index].speaker, "tone": tone} for index, tone in sorted(tones.items())]
        target = at_least(least_share) if preferred else None
        return Measured(share, details={"counts": dict(counts), "turns": each}, target=target)

    form = f"each turn up to {max(turns)} with its tone, like 0 neutral, 1 angry, from {', '.join(get_args(Tone))}"
    return Question(rubric("audio_sentiment"), form, read, listens=True)
