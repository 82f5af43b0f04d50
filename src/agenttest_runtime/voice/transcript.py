"""The record of a call that has ended: its recording, and a transcript of what that holds."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from agenttest_runtime.audio.channel import survey
from agenttest_runtime.audio.samples import Array, Stretch
from agenttest_runtime.audio.tones import Tone
from agenttest_runtime.audio.track import Track
from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.speech.recognition import Heard, Recogniser

SAME_TURN_MS = 2000
SAME_PHRASE_MS = 1000
BREATH_MS = 500
ROUNDING_MS = 20  # a line's frame: an instant reply to a key can seem to start this much before it
STRAY_MS = 600  # with no words in it, a sound as short as this was not speech


def joined(stretches: Iterable[tuple[int, int]], gap_ms: int, breaks: list[int] | None = None) -> list[tuple[int, int]]:
    """Stretches with their short gaps closed, but for pauses by which one of the sorted `breaks` has come."""
    found: list[tuple[int, int]] = []
    for start, end in stretches:
        if found and start - found[-1][1] < (BREATH_MS if _between(breaks or [], found[-1][0], start) else gap_ms):
            found[-1] = found[-1][0], end
        else:
            found.append((start, end))
    return found


def _between(times: list[int], start: int, end: int) -> bool:
    return bisect_right(times, start) != bisect_right(times, end)


@dataclass
class AgentSide:
    turns: list[Turn]
    tones: list[Tone]
    holds: list[Stretch]


def hear_agent(samples: Array, rate: int, callers: list[Turn], recogniser: Recogniser) -> AgentSide:
    """What the agent's channel holds. Only what was played is there, so only that is credited."""
    [channel] = survey([Track.of(samples, rate)])
    # A reply may start before the caller has quite finished. An agent that is cut in on may talk on for a while.
    spoken = [turn for turn in callers if turn.kind != "backchannel"]
    breaks = sorted((turn.end_ms if turn.kind == "interruption" else turn.start_ms) or 0 for turn in spoken)
    phrases = joined(channel.speech, SAME_PHRASE_MS, breaks)
    heard = {
        phrase: each
        for phrase, each in zip(phrases, recogniser.transcribe(samples, rate, phrases), strict=True)
        if each.text or phrase[1] - phrase[0] > STRAY_MS
    }
    turns = [
        _turn(start, end, [each for phrase, each in heard.items() if start <= phrase[0] < end])
        for start, end in joined(heard, SAME_TURN_MS, breaks)
    ]
    return AgentSide(turns, channel.keys, channel.music)


def _turn(start: int, end: int, parts: list[Heard]) -> Turn:
    return Turn(
        speaker="agent",
        text=" ".join(part.text for part in parts if part.text),
        start_ms=start,
        end_ms=end,
        words=[word for part in parts for word in part.words],
        doubtful=any(part.doubtful for part in parts),
    )


def set_turns(call: Call, turns: list[Turn]) -> None:
    """Put both sides' turns in order, with the wait before each reply, and place the call's events among them."""
    call.turns = sorted(turns, key=lambda turn: turn.start_ms or 0)
    asked: Turn | None = None
    for number, turn in enumerate(call.turns):
        if turn.speaker == "caller":
            asked = asked if turn.kind == "backchannel" else turn
        elif not number:
            turn.kind = "greeting"
        elif asked and (wait := (turn.start_ms or 0) - (asked.end_ms or 0)) >= -ROUNDING_MS:
            turn.wait_ms, asked = max(0, wait), None
        elif asked and (turn.end_ms or 0) > (asked.end_ms or 0) + SAME_PHRASE_MS:
            asked = None  # it began its answer early, so nobody waited
    starts = [turn.start_ms or 0 for turn in call.turns]
    for events in (call.tool_calls, call.keypad):
        for event in events:
            if event.at_ms is not None:
                event.turn = bisect_right(starts, event.at_ms - 1)
