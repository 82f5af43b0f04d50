"""Is it fast? Times come from the recording where there is one, and otherwise from the turns."""

from collections.abc import Sequence
from statistics import median

from agenttest_runtime.analysis.shared import FROM_RECORDING, FROM_TURNS, hear, timeline_of, timing_method
from agenttest_runtime.analysis.timeline import Timeline, Wait, clock
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.metrics.base import Measured, Subject, Unscored, at_turn, metric
from agenttest_runtime.metrics.targets import OTHERWISE, at_most

TIMED = "from the recording's sound edges, or else from the times of the turns"
AUDIBLE_DB = -50
MOST_LISTED = 200
GIVEN_UP_MS = 5000
FIRST_WORD_MS = 1500
LONGEST_WAIT_MS = 3000
BETWEEN_RINGS_MS = 4000
_NO_TIMES = Unscored("The call has no timed turns.")
_NO_CALLER = Unscored("No caller was heard.")
_IN_CHAT = Unscored("It is about speech, and this is a chat.")


@metric(
    "Speed",
    unit="ms",
    target=at_most(5000),
    bands={"Excellent": at_most(2000), "Good": at_most(5000), "Okay": at_most(7999), "Poor": OTHERWISE},
    method="from dialling to the answer",
    not_applicable="We did not place the call.",
    in_default_gate=True,
)
def time_to_connect(subject: Subject) -> Measured | Unscored:
    """How long the call took to connect. It is the network's time, and not the agent's."""
    ms = subject.call.connect_ms
    return Unscored("The time of dialling is not known.") if ms is None else Measured(ms)


@metric(
    "Speed",
    unit="ms",
    target=at_most(FIRST_WORD_MS),
    bands={"Excellent": at_most(800), "Good": at_most(1500), "Okay": at_most(2499), "Poor": OTHERWISE},
    method=TIMED,
    not_applicable="Nobody speaks.",
    in_default_gate=True,
)
def time_to_first_word(subject: Subject) -> Measured | Unscored:
    """The wait for the agent's first word: from the answer if it speaks first, or else from the caller's last sound."""
    timeline = timeline_of(subject)
    if not timeline.turns:
        return Unscored("Nobody speaks.") if subject.call.recording else _NO_TIMES
    if not (spoken := timeline.turns_of("agent")):
        if (waited := timeline.end_ms - timeline.turns[0].end_ms) < GIVEN_UP_MS:
            return Unscored("The agent never spoke, but the call ended soon after the caller did.", applies=True)
        reason = "The agent never spoke. This is how long the caller waited."
        return Measured(waited, reason, [timeline.evidence(timeline.turns[0])], method=timing_method(subject))
    first = spoken[0].start_ms
    callers = [turn for turn in timeline.turns_of("caller") if turn.start_ms < first]
    # A late greeting may run into a caller who has given up on it. The wait is then the silence before that.
    until = callers.pop().start_ms if callers and callers[-1].end_ms > first else first
    before = callers[-1].end_ms if callers else 0
    since = "the caller stopped" if callers else "the call began"
    if not callers and (before := _last_ring(subject, until)):
        since = "the ringing stopped"
        # The answer came at some time before the next ring was due, so only a wait beyond that is surely too long.
        if FIRST_WORD_MS < until - before <= FIRST_WORD_MS + BETWEEN_RINGS_MS:
            return Unscored(f"It rang until {clock(before)}, and the recording does not show when it was answered.")
    reason = f"It spoke at {clock(first)}, timed from when {since}."
    if until != first:
        reason = f"It spoke over the caller at {clock(first)}. This is the silence before, from when {since}."
    return Measured(until - before, reason, [timeline.evidence(spoken[0])], method=timing_method(subject))


def _last_ring(subject: Subject, until_ms: int) -> int:
    """When any ringing that was recorded ends. A call of our own starts at the answer."""
    if not subject.call.recording or subject.call.source == "test":
        return 0
    channels = subject.shared(hear).file.channels
    from agenttest_runtime.audio.tones import find_rings

    return max((ring.end_ms for each in channels for ring in find_rings(each.track, until_ms)), default=0)


@metric(
    "Speed",
    unit="ms",
    needs=("audio",),
    bands={"Fast": at_most(999), "Acceptable": at_most(3000), "Slow": OTHERWISE},
    method=f"the first 10 ms above {AUDIBLE_DB} dBFS",
    not_applicable="The recording is silent.",
)
def time_to_first_audio(subject: Subject) -> Measured | Unscored:
    """From the start of the recording to the first audible sound of any kind, on either side."""
    loud = (side.track.power > 10 ** (AUDIBLE_DB / 10) for side in subject.shared(hear).sides.values())
    if not (firsts := [10 * int(frames.argmax()) for frames in loud if frames.any()]):
        return Unscored("Nothing on the recording is audible.")
    return Measured(min(firsts), evidence=[Evidence(at_ms=min(firsts))])


def _latencies(subject: Subject) -> tuple[list[int], Evidence, str] | Unscored:
    """Every wait for a reply, where the longest was, and how they were timed."""
    call = subject.call
    if not call.recording and (timed := [(t.wait_ms, i) for i, t in enumerate(call.turns) if t.wait_ms is not None]):
        return [wait for wait, _ in timed], at_turn(call, max(timed)[1]), FROM_TURNS
    timeline = timeline_of(subject)
    if not (replies := [wait for wait in timeline.waits if wait.ended_by == "agent"]):
        return _why_no_reply(subject, timeline)
    method = FROM_RECORDING if call.recording else f"estimated from {FROM_TURNS}"
    return [wait.ms for wait in replies], _evidence(timeline, max(replies, key=lambda wait: wait.ms)), method


def _why_no_reply(subject: Subject, timeline: Timeline) -> Unscored:
    """A recording that should have had a reply to time must not pass on its other metrics. A test has its checks."""
    if subject.call.recording and subject.call.source != "test":
        found = _waits(subject)
        if not isinstance(found, Unscored) and any(wait.silent_ms > LONGEST_WAIT_MS for wait in found[1]):
            return Unscored("The caller waited, and the agent never replied.", applies=True)
        if not timeline.turns_of("caller") and len(timeline.turns) > 1 and not subject.shared(hear).mono:
            return Unscored("The caller's channel holds no speech. Check that it was recorded.", applies=True)
    return Unscored("There is no reply to time.")


def _evidence(timeline: Timeline, wait: Wait) -> Evidence:
    return timeline.evidence(wait.after, wait.after.end_ms, wait.end_ms)


@metric(
    "Speed",
    unit="ms",
    target=at_most(2500),
    bands={"Excellent": at_most(1000), "Good": at_most(2500), "Poor": OTHERWISE},
    method=TIMED,
    not_applicable="The agent never replies to the caller.",
    in_chat=True,
    in_default_gate=True,
)
def average_latency(subject: Subject) -> Measured | Unscored:
    """The mean wait from the caller's last sound to the reply's first. Talking over the caller is not a wait."""
    if isinstance(found := _latencies(subject), Unscored):
        return found
    waits, _, method = found
    details = {"waits_ms": waits[:MOST_LISTED], "median_ms": round(median(waits))} if subject.call.recording else {}
    reason = f"Over {len(waits)} {'reply' if len(waits) == 1 else 'replies'}."
    return Measured(round(sum(waits) / len(waits)), reason, details=details, method=method)


@metric(
    "Speed",
    unit="ms",
    target=at_most(LONGEST_WAIT_MS),
    method=TIMED,
    not_applicable="The agent never replies to the caller.",
    in_chat=True,
    in_default_gate=True,
)
def max_latency(subject: Subject) -> Measured | Unscored:
    """The longest wait for a reply."""
    if isinstance(found := _latencies(subject), Unscored):
        return found
    waits, where, method = found
    reason = ""
    if method != FROM_TURNS:
        said = f' to "{where.quote}"' if where.quote else ""
        reason = f"The reply{said} began at {clock(where.end_ms or 0)}."
    return Measured(max(waits), reason, [where], method=method)


def _waits(subject: Subject) -> tuple[Timeline, Sequence[Wait]] | Unscored:
    """The waits in which the caller had reason to expect a reply: not within a number, or after a last goodbye."""
    timeline = timeline_of(subject)
    if not timeline.turns_of("caller"):
        return _NO_CALLER if timeline.turns or subject.call.recording else _NO_TIMES
    last = timeline.turns_of("agent")[-1:]
    on_hold = any(map(timeline.promises_more, last)) and subject.call.end_reason != "handed_off"
    waits = (w for w in timeline.waits if not (w.ended_by == "caller" and timeline.keys_on(w.after)))
    return timeline, [w for w in waits if w.ended_by or on_hold or not timeline.parts_company(w.after)]


@metric(
    "Speed", unit="ms", target=at_most(5000), method=TIMED, not_applicable="No caller speaks.", in_default_gate=True
)
def dead_air(subject: Subject) -> Measured | Unscored:
    """The longest silence after the caller spoke or was asked to wait, answered or not. Hold music is not silence."""
    if isinstance(found := _waits(subject), Unscored):
        return found
    timeline, waits = found
    if not (waits := [*waits, *timeline.kept_waiting]):
        return Measured(0, "The caller never had to wait.", method=timing_method(subject))
    worst = max(waits, key=lambda wait: wait.silent_ms)
    until = {"agent": "the agent replied", "caller": "the caller spoke again", None: "the call ended"}[worst.ended_by]
    reason = f"From {clock(worst.after.end_ms)} until {until}."
    if not worst.ended_by and not timeline.text(worst.after):
        reason += " The last words are not known, and may have been a goodbye."
    return Measured(worst.silent_ms, reason, [_evidence(timeline, worst)], method=timing_method(subject))


@metric("Speed", unit="%", target=at_most(10), method=TIMED, not_applicable="No caller speaks.", in_default_gate=True)
def agent_silence_rate(subject: Subject, *, silence_seconds: float = 5.0) -> Measured | Unscored:
    """The share of the caller's turns after which nothing came, until the caller spoke again or the call ended."""
    if isinstance(found := _waits(subject), Unscored):
        return found
    timeline, waits = found
    waited = {wait.after.start_ms for wait in waits}
    turns = sum(turn.start_ms in waited or not timeline.acknowledges(turn) for turn in timeline.turns_of("caller"))
    missed = [wait for wait in waits if wait.ended_by != "agent" and wait.silent_ms >= 1000 * silence_seconds]
    reason = f"{len(missed)} of the caller's {turns} turns got no reply."
    evidence = [_evidence(timeline, wait) for wait in missed]
    return Measured(round(100 * len(missed) / max(turns, 1), 1), reason, evidence, method=timing_method(subject))


@metric(
    "Speed",
    unit="ms",
    target=at_most(8000),
    method=TIMED,
    not_applicable="The caller speaks first.",
    in_default_gate=True,
)
def opening_length(subject: Subject) -> Measured | Unscored:
    """How long the agent's greeting lasts before the caller gets to speak."""
    if subject.call.channel == "chat" and not subject.call.recording:
        return _IN_CHAT
    timeline = timeline_of(subject)
    if not timeline.turns_of("caller"):
        return _NO_CALLER
    if (first := timeline.turns[0]).speaker == "caller":
        return Unscored("The caller spoke first.")
    reason = f"It ends at {clock(first.end_ms)}."
    return Measured(first.ms, reason, [timeline.evidence(first)], method=timing_method(subject))


def _ignored(subject: Subject, seconds: float, *, answered_later: bool) -> Measured | Unscored:
    if isinstance(found := _waits(subject), Unscored):
        return found
    timeline, waits = found
    starts = [turn.start_ms for turn in timeline.turns_of("agent")]
    gaps = [wait for wait in waits if wait.ended_by == "caller" and wait.silent_ms >= 1000 * seconds]
    resumed = [next((start for start in starts if start >= wait.end_ms), None) for wait in gaps]
    events = [(wait, at) for wait, at in zip(gaps, resumed, strict=True) if at is not None or not answered_later]
    reason = "The caller never had to speak twice."
    if events:
        wait, at = events[0]
        then = "The agent never spoke again." if at is None else f"The agent came back at {clock(at)}."
        reason = f"The caller waited {wait.ms / 1000:.1f} s at {clock(wait.after.end_ms)}, and spoke again. {then}"
    elif gaps:
        reason = "The agent did not come back when the caller spoke again."
    evidence = [_evidence(timeline, wait) for wait, _ in events]
    details = {"agent_resumed_ms": [at for _, at in events[:MOST_LISTED]]} if events else {}
    return Measured(len(events), reason, evidence, details, timing_method(subject))


@metric("Speed", unit="times", target=at_most(0), method=TIMED, not_applicable="No caller speaks.")
def fails_to_respond(subject: Subject, *, max_silence_duration_seconds: float = 3.0) -> Measured | Unscored:
    """How often the agent stayed silent between two of the caller's turns."""
    return _ignored(subject, max_silence_duration_seconds, answered_later=False)


@metric("Speed", unit="times", target=at_most(0), method=TIMED, not_applicable="No caller speaks.")
def needs_reprompting(subject: Subject, *, min_silence_gap_seconds: float = 3.0) -> Measured | Unscored:
    """How often the agent stayed silent, and answered only after the caller spoke again."""
    return _ignored(subject, min_silence_gap_seconds, answered_later=True)
