"""A call with its grade, whole or cut down to fit a reply."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.errors import Blame, shorten
from agenttest_runtime.grading.results import MetricResult, Outcome, Status
from agenttest_runtime.grading.review import Review, review_of
from agenttest_runtime.templates import as_text
from agenttest_sdk.surface import size_of

if TYPE_CHECKING:
    from agenttest_runtime.store.calls import Finished


class CallView(Call):
    call_id: str
    agent: str | None = None
    run_id: str | None = None
    test: str | None = None
    via: str | None = None
    variant: str | None = None
    attempt: int = 1
    status: Status | None = None
    blame: Blame | None = None
    reason: str = ""
    score: float | None = None
    outcomes: list[Outcome] = Field(default=[], description="Those that did not pass come first.")
    metrics: dict[str, MetricResult] = {}
    review: Review | None = None
    first_turn: int = Field(default=0, description="The index of the first turn shown.")
    shortened: str | None = Field(default=None, description="What was left out, and how to get it.")
    next_cursor: str | None = None


def view_of(stored: Finished) -> CallView:
    call, grade, place = stored.call, stored.grade, stored.place
    where = {"agent": place.agent, "run_id": place.run_id, "test": place.test, "attempt": place.attempt}
    view = CallView(**dict(call), **where, call_id=call.id, via=place.via or None, variant=place.variant or None)
    if grade:
        view.status, view.blame, view.reason, view.score = grade.status, grade.blame, grade.reason, grade.score
        view.outcomes = sorted(
            grade.outcomes, key=lambda outcome: (outcome.status != "failed", outcome.status != "incomplete")
        )
        view.metrics, view.review = grade.metrics, review_of(grade)
        view.usage = call.usage.model_copy()
        view.usage.add(grade.usage)
    return view


def fitted(view: CallView, room: int, start: int) -> CallView:
    """The verdict gets up to half of the room, and the conversation from turn `start` gets the rest."""
    if not start and size_of(view) <= room:
        return view
    short = view.model_copy(update={"turns": [], "tool_calls": [], "keypad": [], "spans": [], "metadata": {}})
    short.first_turn, short.shortened = start, "Details are left out. Pass full=true for all of it."
    short.reason, short.variables = (
        shorten(view.reason, 400),
        {k: _cut(v, 80) for k, v in list(view.variables.items())[:10]},
    )
    short.outcomes, short.metrics, short.review = [], {}, None
    if not start:
        _add_verdict(view, short, room // 2)
    for index in range(start, len(view.turns) + 1):
        before = short.model_copy(deep=True)
        short.keypad += [press for press in view.keypad if min(press.turn, len(view.turns)) == index]
        tools = [made for made in view.tool_calls if min(made.turn, len(view.turns)) == index]
        short.tool_calls += [
            made.model_copy(
                update={
                    "arguments": {k: _cut(v, 120) for k, v in made.arguments.items()},
                    "result": _cut(made.result, 300),
                }
            )
            for made in tools
        ]
        short.turns += [_plain(turn) for turn in view.turns[index : index + 1]]
        if size_of(short) > room and index > start:
            before.next_cursor = str(index)
            return before
        while size_of(short) > room and short.tool_calls:
            short.tool_calls.pop()
    return short


def _add_verdict(view: CallView, short: CallView, room: int) -> None:
    if view.review and view.review.recommendations:  # the rest of it repeats the outcomes
        short.review = Review(recommendations=view.review.recommendations[:2])
    for outcome in view.outcomes:
        if size_of(short) < room:
            reason = "" if outcome.status == "passed" else shorten(outcome.reason, 400)
            details = {
                key: _cut(value, 100) for key, value in outcome.details.items() if reason and outcome.kind == "fact"
            }
            short.outcomes.append(
                outcome.model_copy(update={"reason": reason, "details": details, "evidence": outcome.evidence[:2]})
            )
    for name, metric in sorted(view.metrics.items(), key=lambda item: item[1].status != "failed"):
        if metric.value is not None and size_of(short) < room:
            reason = shorten(metric.reason) if metric.status == "failed" else ""
            short.metrics[name] = MetricResult(
                value=_cut(metric.value, 80), unit=metric.unit, status=metric.status, reason=reason
            )


def _plain(turn: Turn) -> Turn:
    files = [file.model_copy(update={"text": None}) for file in turn.files]
    return turn.model_copy(update={"text": _cut(turn.text, 900), "intended": None, "words": [], "files": files})


def _cut(value: Any, length: int) -> Any:
    return value if len(text := as_text(value)) <= length else shorten(text, length)
