"""Does it sound good? Only the agent's speech is measured."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from agenttest_runtime.analysis.shared import hear, timeline_of, timing_method
from agenttest_runtime.analysis.timeline import clock, covered, joined
from agenttest_runtime.errors import needs_extra
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.metrics.base import Finding, Measured, Subject, Unscored, metric
from agenttest_runtime.metrics.rollup import percentile
from agenttest_runtime.metrics.targets import OTHERWISE, at_least, at_most, between

SILENT = "The agent never speaks."
PHONEMES_A_SYLLABLE = 2.6
LISTENERS = {"Good": at_least(3.5), "Fair": at_least(2.5), "Poor": OTHERWISE}
_NO_SPEECH = Unscored("The agent was not heard to speak.")
_DIGIT = re.compile(r"\d")
_NO_VOICE = Unscored("Too little of the agent's speech is voiced.")


def _words_said(text: str) -> int:
    """A number is written as one word and said as several: about one for each digit, and one for its currency."""
    words = text.split()
    count = len(words)
    for word in filter(_DIGIT.search, words) if _DIGIT.search(text) else ():
        groups = (1 if re.fullmatch(r"[01]?\d|\d0", each) else len(each) for each in re.findall(r"\d+", word))
        count += sum(groups) + word.startswith(("$", "€", "£")) - 1
    return count


@metric(
    "Voice",
    unit="words/min",
    needs=("text",),
    target=between(131, 160),
    bands={"Slow": at_most(109), "Okay": at_most(130), "Good": at_most(160), "Fast": OTHERWISE},
    method="the agent's words over the length of its turns",
    not_applicable="A chat, or the agent never speaks.",
    in_default_gate=True,
    taste=True,
)
def words_per_minute(subject: Subject) -> Measured | Unscored:
    """How fast the agent speaks, not counting the pauses between turns."""
    if subject.call.channel == "chat" and not subject.call.recording:
        return Unscored("It is about speech, and this is a chat.")
    words = sum(_words_said(turn.text) for _, turn in subject.call.said_by("agent"))
    if not words or not (ms := sum(turn.ms for turn in timeline_of(subject).turns_of("agent"))):
        return Unscored("It needs the agent's words, and their times.")
    return Measured(round(words * 60_000 / ms), f"{words} words in {ms / 1000:.1f} s, by {timing_method(subject)}.")


@metric(
    "Voice",
    unit="phonemes/s",
    needs=("audio",),
    target=between(10, 15),
    bands={"Too slow": at_most(9.9), "Good": at_most(15), "Fast": at_most(20), "Too fast": OTHERWISE},
    method=f"syllables counted in the signal, at {PHONEMES_A_SYLLABLE} phonemes each",
    not_applicable=SILENT,
    taste=True,
)
def speech_tempo(subject: Subject) -> Measured | Unscored:
    """Phonemes a second while the agent is speaking, with the stretches that are fastest."""
    hearing = subject.shared(hear)
    from agenttest_runtime.audio.prosody import syllables

    speech = hearing.agent.speech
    if not len(at := 10 * syllables(hearing.agent.track, speech, hearing.pitch)):
        return _NO_SPEECH
    rates = [
        1000 * PHONEMES_A_SYLLABLE * (at.searchsorted(s.end_ms) - at.searchsorted(s.start_ms)) / s.ms for s in speech
    ]
    tempo = sum(rate * each.ms for rate, each in zip(rates, speech, strict=True)) / sum(each.ms for each in speech)
    rushed = [each for rate, each in zip(rates, speech, strict=True) if rate > 20 and each.ms >= 1000]
    reason = f"It is over 20 at {clock(rushed[0].start_ms)}." if rushed else ""
    evidence = [Evidence(at_ms=start, end_ms=end) for start, end in rushed]
    return Measured(round(float(tempo), 1), reason, evidence, {"phonemes": round(PHONEMES_A_SYLLABLE * len(at))})


@metric("Voice", unit="per minute", needs=("audio",), method="gaps inside the agent's turns", not_applicable=SILENT)
def pauses(subject: Subject, *, min_pause_seconds: float = 0.3) -> Measured | Unscored:
    """How often the agent pauses in the middle of a turn, for each minute that it holds the floor."""
    timeline = timeline_of(subject)
    if not (turns := timeline.turns_of("agent")):
        return _NO_SPEECH
    gaps = [(before[1], after[0]) for turn in turns for before, after in pairwise(turn.parts)]
    gaps = [
        gap
        for gap in gaps
        if gap[1] - gap[0] >= 1000 * min_pause_seconds and not covered(timeline.sounds["caller"], gap)
    ]
    total = sum(end - start for start, end in gaps)
    details = {"count": len(gaps), "total_ms": total, **({"mean_ms": round(total / len(gaps))} if gaps else {})}
    rate = round(len(gaps) * 60_000 / sum(turn.ms for turn in turns), 1)
    reason = f"{len(gaps)} in all, lasting {total / 1000:.1f} s."
    return Measured(rate, reason, [Evidence(at_ms=start, end_ms=end) for start, end in gaps], details)


@metric(
    "Voice",
    unit="Hz",
    needs=("audio",),
    target=between(85, 300),
    bands={"Normal": between(85, 300), "Abnormal": OTHERWISE},
    method="autocorrelation every 20 ms, from 60 to 600 Hz",
    not_applicable=SILENT,
    in_default_gate=True,
    taste=True,
)
def average_pitch(subject: Subject) -> Measured | Unscored:
    """The median pitch of the agent's voice, which a creak or a hiss does not move as it does the mean."""
    if len(hertz := sorted(subject.shared(hear).pitch.without_creak().tolist())) < 5:
        return _NO_VOICE
    low, middle, high = (round(percentile(hertz, share), 1) for share in (0.1, 0.5, 0.9))
    details = {"mean_hz": round(sum(hertz) / len(hertz), 1), "p10_hz": low, "p90_hz": high}
    return Measured(middle, f"Mostly from {low:.0f} to {high:.0f} Hz.", details=details)


@metric(
    "Voice",
    unit="%",
    needs=("audio",),
    target=at_least(30),
    bands={
        "Very natural": at_least(40.1),
        "Natural": at_least(30),
        "Slightly robotic": at_least(20),
        "Robotic": OTHERWISE,
    },
    method="the spectrum of the agent's voiced sound",
    not_applicable=SILENT,
    taste=True,
)
def natural_tone(
    subject: Subject, *, frequency_threshold: float = 300.0, side: Literal["above", "below"] = "above"
) -> Measured | Unscored:
    """The share of the voice's pitched sound that lies above 300 Hz, in the overtones that make it sound human."""
    if len((pitch := subject.shared(hear).pitch).hertz) < 5:
        return _NO_VOICE
    from agenttest_runtime.audio.prosody import share_above

    share = share_above(pitch, frequency_threshold)
    return Measured(
        round(100 * (share if side == "above" else 1 - share), 1), f"Power {side} {frequency_threshold:g} Hz."
    )


@metric("Voice", unit="times", needs=("audio",), method="steps between runs of a few syllables", not_applicable=SILENT)
def volume_pitch_misalignment(
    subject: Subject, *, loudness_db: float = 12.0, semitones: float = 10.0
) -> Measured | Unscored:
    """Moments at which the agent's loudness jumps without its pitch, or its pitch without its loudness."""
    if len((hearing := subject.shared(hear)).pitch.hertz) < 5:
        return _NO_VOICE
    from agenttest_runtime.audio.prosody import lone_jumps

    jumps = lone_jumps(hearing.agent.track, hearing.pitch, max(loudness_db, 1), max(semitones, 1))
    reason = "At {} loudness moves by {:+.0f} dB and pitch by {:+.0f} semitones."
    reason = reason.format(clock(jumps[0][0]), *jumps[0][1:]) if jumps else "They move together."
    return Measured(len(jumps), reason, [Evidence(at_ms=at) for at, _, _ in jumps])


@metric(
    "Voice",
    unit="dB",
    needs=("audio",),
    target=at_least(10),
    bands={"Excellent": at_least(20.1), "Acceptable": at_least(10), "Poor": OTHERWISE},
    method="the power of the agent's speech against that of the gaps around it, or within it on a silent line",
    not_applicable=SILENT,
)
def signal_to_noise(subject: Subject) -> Measured | Unscored:
    """How far the agent's voice stands above the background on its side of the line."""
    if not (hearing := subject.shared(hear)).agent.speech:
        return _NO_SPEECH
    from agenttest_runtime.audio.quality import levels

    whole, each = levels(hearing.agent.track, hearing.agent.speech, hearing.other_sounds)
    turns = list(zip(hearing.agent.speech, each, strict=True))
    details = {
        "speech_dbfs": round(whole.speech_db, 1),
        "noise_dbfs": round(whole.noise_db, 1),
        "percent_speech": round(100 / (1 + 10 ** (-whole.ratio_db / 10)), 1),
        "by_stretch_db": [round(ratio, 1) for _, ratio in turns[:200]],
    }
    reason = f"Speech is at {whole.speech_db:.0f} dBFS and the background at {whole.noise_db:.0f} dBFS."
    evidence = [Evidence(at_ms=start, end_ms=end) for (start, end), ratio in turns if ratio < 10 and end - start >= 500]
    return Measured(round(whole.ratio_db, 1), reason, evidence, details)


def _listeners(subject: Subject, score: Literal["overall", "signal", "background"]) -> Measured | Unscored:
    hearing = subject.shared(hear)
    if sum(each.ms for each in hearing.agent.speech) < 1000:
        return Unscored("The agent speaks for less than a second.")
    with needs_extra("voice"):
        found = hearing.quality
    reason = f"From {found.scored_ms / 1000:.0f} s of the agent's speech."
    return Measured(getattr(found, score), reason, details={"raw": found.raw})


def _on_listeners_scale[Measure: Callable[..., Finding]](method: str) -> Callable[[Measure], Measure]:
    return metric(
        "Voice",
        needs=("audio",),
        target=at_least(3.5),
        bands=LISTENERS,
        method=f"{method}, calibrated to listeners' scores",
        not_applicable="The agent speaks for less than a second.",
        in_default_gate=True,
        scale=(1, 5),
    )


@_on_listeners_scale("DNSMOS P.808")
def mean_opinion_score(subject: Subject) -> Measured | Unscored:
    """How clear and natural listeners would find the agent's audio, from 1 to 5."""
    return _listeners(subject, "overall")


@_on_listeners_scale("DNSMOS P.835 SIG")
def signal_quality(subject: Subject) -> Measured | Unscored:
    """How undistorted the voice itself is, from 1 to 5."""
    return _listeners(subject, "signal")


@_on_listeners_scale("DNSMOS P.835 BAK")
def background_quality(subject: Subject) -> Measured | Unscored:
    """How free of noise the background is, from 1 to 5."""
    return _listeners(subject, "background")


@metric("Voice", unit="stretches", needs=("audio",), method="held notes, for 3 s or more, where nobody speaks")
def music(subject: Subject) -> Measured:
    """How many stretches of music there are on either side, such as hold music, with their times."""
    found = joined((each for channel in subject.shared(hear).file.channels for each in channel.music), 0)
    total = sum(end - start for start, end in found)
    reason = f"{total / 1000:.0f} s in all, first at {clock(found[0][0])}." if found else "No music was heard."
    return Measured(
        len(found), reason, [Evidence(at_ms=start, end_ms=end) for start, end in found], {"total_ms": total}
    )


@metric("Voice", unit="defects", needs=("audio",), method="rules on the agent's waveform", not_applicable=SILENT)
def audio_defects(subject: Subject) -> Measured | Unscored:
    """Dropouts, clipping, cut-off words and echo in the agent's audio. Breaking off for the caller is no defect."""
    if not (hearing := subject.shared(hear)).agent.speech:
        return _NO_SPEECH
    from agenttest_runtime.audio.defects import find_defects

    caller = timeline_of(subject).sounds["caller"]
    found = [
        each
        for each in find_defects(hearing.agent, hearing.file.decoded.clipped[hearing.agent_number])
        if each.kind != "cut-off word" or not covered(caller, (each.start_ms - 2000, each.start_ms))
    ]
    reason = " ".join(f"{kind.capitalize()} at {clock(start)}." for kind, start, _ in found[:3]) or "None was found."
    evidence = [Evidence(quote=kind, at_ms=start, end_ms=end) for kind, start, end in found]
    return Measured(len(found), reason, evidence, dict(Counter(each.kind for each in found)))
