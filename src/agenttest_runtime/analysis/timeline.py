"""Who made a sound when, as turns, replies and silences. The times come from a recording or from a transcript."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from agenttest_runtime.conversation.call import Call, Speaker, Turn
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.voice.cues import asks_to_wait

Span = tuple[int, int]

SAME_TURN_MS = 2000
BREATH_MS = 500  # a pause this short does not end a turn, whatever the other side does in it
HOLDING_MS = 1000  # a speaker who pauses for less still has the floor
MURMUR_MS = 350
_ACKNOWLEDGING = re.compile(
    r"(?:(?:m+h*m*|h+m+|u+h+|u+m+|huh|a+h+a?|o+h+|ok(?:ay)?|kay|y(?:es|eah|ep|up|a)|right|sure|alright|all right"
    r"|i see|got it|gotcha|cool|great|good|nice|wow|true) ){1,3}"
)
_PARTING = re.compile(
    r"\b(?:(?:good ?)?bye|thanks|thank you|cheers|you too|as well|take care|see you|have a \w+ \w+)\b"
)
_GOING_ON = re.compile(r"\b(?:but|wait|also|another|one more|can you|could you|what|when|where|how|why)\b")


@dataclass
class Utterance:
    """One side's turn: its sounds, and the pauses between them."""

    speaker: Speaker
    parts: list[Span]

    @property
    def start_ms(self) -> int:
        return self.parts[0][0]

    @property
    def end_ms(self) -> int:
        return self.parts[-1][1]

    @property
    def ms(self) -> int:
        return self.end_ms - self.start_ms


@dataclass
class Wait:
    """From a turn's last sound to the next sound of either side, or to the end of the call."""

    after: Utterance
    end_ms: int
    ended_by: Speaker | None
    silent_ms: int
    """The longest part of it that had no hold music."""

    @property
    def ms(self) -> int:
        return self.end_ms - self.after.end_ms


class Timeline:
    def __init__(self, call: Call, sounds: dict[Speaker, list[Span]], end_ms: int, holds: Sequence[Span] = ()) -> None:
        self.call, self.end_ms, self.holds = call, end_ms, holds
        self.sounds = {speaker: joined(spans, 0) for speaker, spans in sounds.items()}

    @classmethod
    def of_turns(cls, call: Call) -> Timeline:
        sounds = {speaker: spans_of(call.turns, speaker) for speaker in SIDES}
        last = max((end for spans in sounds.values() for _, end in spans), default=0)
        return cls(call, sounds, max(call.duration_ms or 0, last))

    @cached_property
    def turns(self) -> list[Utterance]:
        """In the order in which they start."""
        found: list[Utterance] = []
        for speaker, other in (SIDES, SIDES[::-1]):
            for index, span in enumerate(self.sounds[speaker]):
                gap = (found[-1].end_ms, span[0]) if index else (-SAME_TURN_MS, 0)
                pause = gap[1] - gap[0]
                if pause < BREATH_MS or (pause < SAME_TURN_MS and covered(self.sounds[other], gap) < 100):
                    found[-1].parts.append(span)
                else:
                    found.append(Utterance(speaker, [span]))
        return sorted(found, key=lambda turn: turn.start_ms)

    def turns_of(self, speaker: Speaker) -> list[Utterance]:
        return [turn for turn in self.turns if turn.speaker == speaker]

    @cached_property
    def waits(self) -> list[Wait]:
        """One for each caller turn that leaves the line quiet. Where the agent is already talking there is none."""
        waits = []
        for turn, following in pairwise([*self.turns_of("caller"), None]):
            assert turn is not None
            agent = self.sounds["agent"]
            index = bisect_right(agent, turn.end_ms, key=lambda span: span[1])
            reply = agent[index][0] if index < len(agent) else None
            if reply is not None and (
                reply < turn.end_ms or (index and self._rides_on(turn, agent[index - 1][1], reply))
            ):
                continue
            waits.append(self._wait(turn, reply, following.start_ms if following else None))
        return waits

    @cached_property
    def kept_waiting(self) -> list[Wait]:
        """The quiet after each "one moment" of the agent's. After a transfer, the rest of the call is not its own."""
        waits = []
        for turn in filter(self.promises_more, self.turns_of("agent")):
            starts = []
            for sounds in (self.sounds["agent"], self.sounds["caller"]):
                index = bisect_right(sounds, turn.end_ms, key=lambda span: span[1])
                starts.append(max(sounds[index][0], turn.end_ms) if index < len(sounds) else None)
            waits.append(self._wait(turn, *starts))
        return [wait for wait in waits if wait.ended_by or self.call.end_reason != "handed_off"]

    def _wait(self, turn: Utterance, agent_ms: int | None, caller_ms: int | None) -> Wait:
        """Given when each side is next heard."""
        ends: list[tuple[int, Speaker | None]] = [] if agent_ms is None else [(agent_ms, "agent")]
        ends.append((max(self.end_ms, turn.end_ms), None) if caller_ms is None else (caller_ms, "caller"))
        end, by = min(ends, key=lambda each: each[0])
        edges = [turn.end_ms, *(min(max(at, turn.end_ms), end) for hold in self.holds for at in hold), end]
        return Wait(turn, end, by, max(b - a for a, b in zip(edges[::2], edges[1::2], strict=True)))

    def promises_more(self, turn: Utterance) -> bool:
        """Whether the agent's turn asks the caller to wait, in a spoken call."""
        return (self.call.channel != "chat" or bool(self.call.recording)) and asks_to_wait(self.text(turn))

    def _rides_on(self, turn: Utterance, paused: int, resumed: int) -> bool:
        """The agent only drew breath around the caller's sound, and went on with what it was saying."""
        if paused > turn.start_ms and resumed - paused < BREATH_MS and turn.end_ms - paused < 100:
            return True
        return resumed - paused < HOLDING_MS and bool(self.acknowledges(turn)) and not self.asked_before(turn)

    @cached_property
    def _written(self) -> dict[Speaker, list[tuple[int, int, int]]]:
        timed = [(t.start_ms, t.end_ms, i) for i, t in enumerate(self.call.turns) if t.start_ms is not None]
        # A stamp such as [00:07] is rounded down to its second.
        spans = sorted((start, start + 999 if end is None else end, index) for start, end, index in timed)
        return {speaker: [each for each in spans if self.call.turns[each[2]].speaker == speaker] for speaker in SIDES}

    def written(self, turn: Utterance) -> list[int]:
        """The turns of the transcript that an utterance falls on. One with no times still ends as the call does."""
        if not any(self._written.values()):
            ends = turn is self.turns[-1] and [each.speaker for each in self.call.turns[-1:]] == [turn.speaker]
            return [len(self.call.turns) - 1] if ends else []
        spans = self._written[turn.speaker]
        after = bisect_right(spans, turn.end_ms, key=lambda each: each[0])
        first = after
        while first and spans[first - 1][1] >= turn.start_ms:
            first -= 1
        return [index for _, _, index in spans[first:after]]

    def text(self, turn: Utterance) -> str:
        """What was said, where that is known."""
        return " ".join(text for index in self.written(turn) if (text := self.call.turns[index].text))

    def acknowledges(self, turn: Utterance) -> bool | None:
        """Whether it is only an "mm-hm" or an "okay". None where it is short and its words are not known."""
        written = [self.call.turns[index] for index in self.written(turn)]
        if written and written[0].kind in ("backchannel", "interruption", "keypad"):
            return written[0].kind == "backchannel"
        if turn.ms > 1500:
            return False
        if words := _plain(self.text(turn)):
            if _ACKNOWLEDGING.fullmatch(words + " "):
                return True
            if not any(each.doubtful for each in written):
                return False
        return True if turn.ms <= MURMUR_MS else None if turn.ms <= HOLDING_MS else False

    def asked_before(self, turn: Utterance) -> bool:
        """Whether the agent's latest turn by then was a question, so that "yes" is an answer."""
        spans = self._written["agent"]
        index = bisect_right(spans, turn.start_ms, key=lambda each: each[0])
        return bool(index) and self.call.turns[spans[index - 1][2]].text.rstrip().endswith("?")

    def keys_on(self, turn: Utterance) -> bool:
        """Whether it is part of a number that the caller goes on keying. A key that is pressed again is not."""
        for index in self.written(turn)[-1:]:
            keys = [each.text for each in self.call.turns[index : index + 2] if each.kind == "keypad"]
            return len(set(keys)) == 2 and len("".join(keys)) > 2 and not keys[0].endswith("#")
        return False

    def parts_company(self, turn: Utterance) -> bool:
        """Whether it is a goodbye or thanks, and asks for nothing more."""
        text = self.text(turn)
        words = _plain(text)
        return (
            bool(_PARTING.search(words)) and "?" not in text and not _GOING_ON.search(words) and words.count(" ") < 12
        )

    def evidence(self, turn: Utterance, at_ms: int | None = None, end_ms: int | None = None) -> Evidence:
        written = self.written(turn)
        return Evidence(
            turn=written[-1] if written else None,
            quote=(self.call.turns[written[-1]].text[:200] or None) if written else None,
            at_ms=turn.start_ms if at_ms is None else at_ms,
            end_ms=turn.end_ms if end_ms is None else end_ms,
        )


SIDES: tuple[Speaker, Speaker] = ("caller", "agent")


def spans_of(turns: Iterable[Turn], speaker: Speaker) -> list[Span]:
    timed = (turn for turn in turns if turn.speaker == speaker)
    return [(turn.start_ms, turn.end_ms) for turn in timed if turn.start_ms is not None and turn.end_ms is not None]


def joined(spans: Iterable[Span], gap_ms: int) -> list[Span]:
    """Spans in order, with those no more than `gap_ms` apart made one."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start - whole[-1][1] <= gap_ms:
            whole[-1] = (whole[-1][0], max(whole[-1][1], end))
        else:
            whole.append((start, end))
    return whole


def covered(spans: Sequence[Span], within: Span) -> int:
    """How much of `within` some ordered spans cover."""
    first = bisect_right(spans, within[0], key=lambda span: span[1])
    last = bisect_left(spans, within[1], key=lambda span: span[0])
    return sum(min(end, within[1]) - max(start, within[0]) for start, end in spans[first:last])


def clock(ms: int) -> str:
    return f"{ms // 60_000:02}:{ms // 1000 % 60:02}"


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\[[^\]]*\]", " ", text[:500].casefold())))
