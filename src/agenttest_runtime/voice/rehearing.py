"""Listening again to the replies on which a check could not decide."""

from collections.abc import Sequence

from agenttest_runtime.audio.samples import Array
from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.grading.check import Check
from agenttest_runtime.grading.checks.replies import ReplyContains
from agenttest_runtime.grading.results import Grade, Outcome
from agenttest_runtime.speech.recognition import Recogniser

MOST_TURNS = 4


def rehear(call: Call, checks: Sequence[Check], agent: Array, rate: int, recogniser: Recogniser) -> None:
    """Read such a reply twice more, by itself, and take the new text if both readings settle a check the same way.

    The recogniser is never told what the check wants, and a check that was already decided must stay as it was.
    """
    of_replies = [check for check in checks if isinstance(check, ReplyContains)]

    def outcomes(turns: list[Turn]) -> list[Outcome]:
        return [check.evaluate(call.model_copy(update={"turns": turns}), Grade()) for check in of_replies]

    def statuses(turns: list[Turn]) -> list[str]:
        return [outcome.status for outcome in outcomes(turns)]

    def read_again(index: int, quick: bool) -> list[Turn]:
        turn = call.turns[index]
        stretch = turn.start_ms or 0, turn.end_ms or 0
        [heard] = recogniser.transcribe(agent, rate, [stretch], quick=quick, careful=True)
        return [*call.turns[:index], turn.model_copy(update=vars(heard)), *call.turns[index + 1 :]]

    undecided = (outcome for outcome in outcomes(call.turns) if outcome.status == "incomplete")
    doubted = {each.turn for outcome in undecided for each in outcome.evidence if each.turn is not None}
    for index in sorted(doubted)[:MOST_TURNS]:
        if "incomplete" not in (before := statuses(call.turns)):
            return
        after = statuses(turns := read_again(index, quick=False))
        changed = {old for old, new in zip(before, after, strict=True) if old != new}
        if changed == {"incomplete"} and turns[index].text and statuses(read_again(index, quick=True)) == after:
            call.turns = turns
