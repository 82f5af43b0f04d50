"""Stored calls as reports show them, which is masked unless the user says otherwise."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from agenttest_runtime.conversation.call import Call, ToolCall, Turn
from agenttest_runtime.conversation.transcript import Entry, entries
from agenttest_runtime.grading.results import Evidence, Grade
from agenttest_runtime.grading.review import Review, review_of
from agenttest_runtime.reports.masking import Mask, Stretch, masked
from agenttest_runtime.store import calls
from agenttest_runtime.store.database import Database


@dataclass
class Shown:
    call: Call
    grade: Grade
    place: calls.Place
    graded: bool = True
    muted: list[Stretch] | None = field(default_factory=list)
    """The moments of its recording that hold a sensitive value. None where one was said at an unknown time."""

    def moment(self, evidence: Evidence) -> int | None:
        """When in the call some evidence is."""
        if evidence.at_ms is not None:
            return evidence.at_ms
        turn = evidence.turn
        if evidence.tool_call is not None and evidence.tool_call < len(self.call.tool_calls):
            made = self.call.tool_calls[evidence.tool_call]
            if made.at_ms is not None:
                return made.at_ms
            turn = max(0, made.turn - 1)
        return self.call.turns[turn].start_ms if turn is not None and turn < len(self.call.turns) else None

    def end_of(self, evidence: Evidence) -> int | None:
        whole_turn = evidence.at_ms is None and evidence.turn is not None and evidence.turn < len(self.call.turns)
        return self.call.turns[evidence.turn or 0].end_ms if whole_turn else evidence.end_ms

    def lines(self) -> Iterator[tuple[str, Entry, bool]]:
        """Each entry, with the name by which evidence points to it, and whether a failure does."""
        tools = {id(made): index for index, made in enumerate(self.call.tool_calls)}
        wrong = {f"turn-{each.turn}" for each in self.faults} | {f"tool-{each.tool_call}" for each in self.faults}
        for index, entry in entries(self.call):
            place = f"tool-{tools[id(entry)]}" if isinstance(entry, ToolCall) else f"turn-{index}"
            yield place, entry, place in wrong and isinstance(entry, Turn | ToolCall)

    @property
    def review(self) -> Review:
        return review_of(self.grade)

    @property
    def faults(self) -> list[Evidence]:
        return [each for outcome in self.grade.outcomes if outcome.status == "failed" for each in outcome.evidence]

    @property
    def worst_moment(self) -> int | None:
        return next((at for each in self.faults if (at := self.moment(each)) is not None), None)


def shown_text(text: str, unmasked: bool = False) -> str:
    """Text that belongs to no call."""
    return text if unmasked else masked(text)


def shown_calls(
    database: Database,
    call_ids: Iterable[str],
    unmasked: bool = False,
    at_risk: Callable[[calls.Finished], bool] = bool,
) -> Iterator[Shown]:
    for some in calls.in_chunks(call_ids, 100):
        yield from (shown(each, unmasked or not at_risk(each)) for each in calls.get_many(database, some))


def shown(stored: calls.Finished, unmasked: bool = False) -> Shown:
    """It changes `stored`."""
    result = Shown(stored.call, stored.grade or Grade(), stored.place, stored.grade is not None)
    if not unmasked:
        mask = Mask(stored.call, result.grade)
        result.muted = mask.moments()
        mask.hide_in_call()
        mask.hide_in_grade(result.grade)
    return result
