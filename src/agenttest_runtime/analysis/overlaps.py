"""Moments when both sides talk: who came in on whom, and what the agent did about it."""

from bisect import bisect_right
from dataclasses import dataclass

from agenttest_runtime.analysis.timeline import BREATH_MS, HOLDING_MS, Timeline, Utterance, joined

TOGETHER_MS = 200  # starts or ends this close are a dead heat, and nobody's fault
SIGN_OFF_MS = 10_000


@dataclass
class CutIn:
    """The caller made a sound while the agent had the floor."""

    turn: Utterance
    stop_ms: int
    """The agent's last sound before it next fell silent."""
    resumed_ms: int | None
    backchannel: bool

    @property
    def yield_ms(self) -> int:
        return max(0, self.stop_ms - self.turn.start_ms)


def cut_ins(timeline: Timeline) -> list[CutIn]:
    """All but a goodbye or thanks said over the agent's sign-off."""
    agent = joined(timeline.sounds["agent"], BREATH_MS)
    found: list[CutIn] = []
    for turn in timeline.turns_of("caller"):
        index = bisect_right(agent, turn.start_ms, key=lambda span: span[0]) - 1
        if index < 0 or not _has_floor(agent, index, turn.start_ms):
            continue
        # A pause is not a stop if the agent is soon talking over the caller again.
        while index + 1 < len(agent) and agent[index + 1][0] < min(agent[index][1] + HOLDING_MS, turn.end_ms):
            index += 1
        stop, resumed = agent[index][1], agent[index + 1][0] if index + 1 < len(agent) else None
        if timeline.parts_company(turn) and agent[-1][1] - turn.start_ms < SIGN_OFF_MS:
            continue
        acknowledges = timeline.acknowledges(turn)
        # Without its words, a short sound is taken for whatever the agent took it for.
        backchannel = stop - turn.start_ms > HOLDING_MS if acknowledges is None else acknowledges
        if backchannel or not found or found[-1].backchannel or found[-1].stop_ms != stop:
            found.append(CutIn(turn, stop, resumed, backchannel))
    return found


def _has_floor(agent: list[tuple[int, int]], index: int, at_ms: int) -> bool:
    end = agent[index][1]
    if at_ms < end or index + 1 == len(agent):
        return at_ms < end
    following = agent[index + 1][0]
    return following - end < HOLDING_MS and following - at_ms < 2 * TOGETHER_MS


def interruptions_by_agent(timeline: Timeline) -> list[tuple[Utterance, int]]:
    """The caller's turns that the agent talked into, each with the moment at which it began."""
    agent = joined(timeline.sounds["agent"], BREATH_MS)
    found = []
    for turn in timeline.turns_of("caller"):
        first = bisect_right(agent, turn.start_ms + TOGETHER_MS, key=lambda span: span[0])
        last = bisect_right(agent, turn.end_ms - TOGETHER_MS, key=lambda span: span[0])
        if first < last and not timeline.acknowledges(turn) and not timeline.parts_company(turn):
            for index in range(first, last):
                # An agent that never gave up the floor is slow to yield, which is another metric.
                going_on = index and agent[index][0] - agent[index - 1][1] < HOLDING_MS
                if not (going_on and _has_floor(agent, index - 1, turn.start_ms)):
                    found.append((turn, agent[index][0]))
    return found
