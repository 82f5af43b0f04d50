"""Who talks when, and what the agent does when both talk at once."""

from agenttest_runtime.analysis.overlaps import CutIn, interruptions_by_agent
from agenttest_runtime.analysis.shared import cut_ins_of, hear, timeline_of, timing_method
from agenttest_runtime.analysis.timeline import HOLDING_MS, SIDES, clock
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.metrics.base import Measured, Subject, Unscored, metric
from agenttest_runtime.metrics.targets import at_most

TIMED = "from the recording's two channels, or else from the times of the turns"
STOPS_WITHIN_MS = 1500


def _cannot_overlap(subject: Subject) -> Unscored | None:
    if subject.call.channel == "chat" and not subject.call.recording:
        return Unscored("It is about speech, and this is a chat.")
    if not all(timeline_of(subject).sounds.values()):
        return Unscored("It needs timed speech from both sides.")
    return None


def _cannot_hear_overlap(subject: Subject) -> Unscored | None:
    if not (why := _cannot_overlap(subject)) and subject.call.recording and subject.shared(hear).mono:
        return Unscored("Both sides share one channel, so talking at once cannot be timed. Record a channel a side.")
    return why


@metric("Conversation", unit="times", method=TIMED, not_applicable="A chat, a mono recording, or only one side speaks.")
def ai_interrupts(subject: Subject) -> Measured | Unscored:
    """How often the agent began to talk while the caller was still speaking."""
    if why := _cannot_hear_overlap(subject):
        return why
    timeline = timeline_of(subject)
    found = interruptions_by_agent(timeline)
    details = {
        "per_minute": round(len(found) * 60_000 / max(timeline.end_ms, 1), 2),
        "percent_of_caller_turns": round(
            100 * len({t.start_ms for t, _ in found}) / len(timeline.turns_of("caller")), 1
        ),
    }
    reason = f"The first was at {clock(found[0][1])}." if found else "It always let the caller finish."
    evidence = [timeline.evidence(turn, at) for turn, at in found]
    return Measured(len(found), reason, evidence, details, timing_method(subject))


@metric(
    "Conversation",
    unit="ms",
    target=at_most(1000),
    method=TIMED,
    not_applicable="A chat, a mono recording, or the caller never interrupts.",
    in_default_gate=True,
)
def interruption_yield(subject: Subject) -> Measured | Unscored:
    """How long the agent talks on when the caller cuts in, on average. An "mm-hm" or a goodbye is not cutting in."""
    if why := _cannot_hear_overlap(subject):
        return why
    if not (found := [each for each in cut_ins_of(subject) if not each.backchannel]):
        return Unscored("There were no interruptions.")
    times, worst = [each.yield_ms for each in found], max(found, key=lambda each: each.yield_ms)
    reason = f"The slowest of {len(found)} took {worst.yield_ms} ms, at {clock(worst.turn.start_ms)}."
    details = {"yields_ms": times[:200]}
    return Measured(round(sum(times) / len(times)), reason, _evidence(subject, found), details, timing_method(subject))


def _evidence(subject: Subject, found: list[CutIn]) -> list[Evidence]:
    return [timeline_of(subject).evidence(each.turn, end_ms=max(each.stop_ms, each.turn.start_ms)) for each in found]


@metric(
    "Conversation",
    unit="times",
    target=at_most(0),
    method=TIMED,
    not_applicable="A chat, a mono recording, or the caller makes no such sound while the agent talks.",
)
def false_yield(subject: Subject) -> Measured | Unscored:
    """How often the agent stopped for an "mm-hm". It fails only when the agent plainly broke off."""
    if why := _cannot_hear_overlap(subject):
        return why
    if not (found := [each for each in cut_ins_of(subject) if each.backchannel]):
        return Unscored("The caller never murmured along while the agent talked.")
    timeline = timeline_of(subject)
    stops = {
        each.stop_ms: each
        for each in found
        if 0 < each.yield_ms <= STOPS_WITHIN_MS
        and (timeline.end_ms if each.resumed_ms is None else each.resumed_ms) - each.stop_ms >= HOLDING_MS
        and not timeline.asked_before(each.turn)
    }
    broken = [at for at, each in stops.items() if _broke_off(subject, each)]
    reason = f"It talked on through all {len(found)}."
    if broken:
        reason = f"It broke off at {clock(broken[0])}."
    elif stops:
        reason = f"It stopped at {clock(min(stops))}, though it may have finished anyway."
    evidence, details = _evidence(subject, [*stops.values()]), {"backchannels": len(found)}
    target = at_most(0 if broken else len(stops))  # a stop that may be the end of a sentence is not held against it
    return Measured(len(stops), reason, evidence, details, timing_method(subject), target)


def _broke_off(subject: Subject, murmur: CutIn) -> bool:
    """A test's own murmur is placed in the middle of the agent's speech, so any stop for it counts."""
    if any(subject.call.turns[index].kind == "backchannel" for index in timeline_of(subject).written(murmur.turn)):
        return True
    if not subject.call.recording:
        return False
    from agenttest_runtime.audio.defects import ends_in_full_voice

    return ends_in_full_voice(subject.shared(hear).agent.track, murmur.stop_ms)


@metric("Conversation", unit="%", method=TIMED, not_applicable="A chat, or only one side speaks.")
def ai_talk_share(subject: Subject) -> Measured | Unscored:
    """The agent's share of the time in which anyone talks."""
    if why := _cannot_overlap(subject):
        return why
    caller, agent = (sum(turn.ms for turn in timeline_of(subject).turns_of(speaker)) for speaker in SIDES)
    if not agent + caller:
        return Unscored("The turns have no lengths.")
    details = {"agent_ms": agent, "caller_ms": caller}
    if words := sum(len(turn.text.split()) for _, turn in subject.call.said_by("agent")):
        details["agent_words"] = words
    reason = f"The agent talked for {agent / 1000:.1f} s and the caller for {caller / 1000:.1f} s."
    return Measured(round(100 * agent / (agent + caller), 1), reason, (), details, timing_method(subject))


@metric("Conversation", kind="label", needs=("audio",), method="pairs of pure tones on the recording")
def keypad_tones(subject: Subject) -> Measured:
    """The keys that can be heard on the recording, in order. Keys sent only as signalling make no sound."""
    channels = subject.shared(hear).file.channels
    keys = sorted((key for channel in channels for key in channel.keys), key=lambda key: key.start_ms // 50)
    by_channel = zip(subject.shared(hear).file.numbers, channels, strict=True)
    details = {"by_channel": {str(number): "".join(key.key for key in each.keys) for number, each in by_channel}}
    evidence = [Evidence(quote=key.key, at_ms=key.start_ms, end_ms=key.end_ms) for key in keys]
    reason = f"The first is at {clock(keys[0].start_ms)}." if keys else "No key was heard."
    return Measured("".join(key.key for key in keys), reason, evidence, details)
