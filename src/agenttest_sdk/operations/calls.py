"""Reading stored calls, and grading the criteria that no judge did."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import ConfigDict, Field, GetPydanticSchema

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.grading.results import Grade, Status
from agenttest_runtime.loading import without_collecting
from agenttest_runtime.record import Record, now
from agenttest_sdk.call_view import CallView, fitted, view_of
from agenttest_sdk.operation import ADDS, READS, Operations, operation
from agenttest_sdk.operations.runs import PAGE
from agenttest_sdk.surface import Cursor, Limit, offset_of, one_page, surface

if TYPE_CHECKING:
    from agenttest_runtime.store.calls import Finished
    from agenttest_runtime.store.database import Database


class CallInfo(Record):
    call_id: str
    agent: str
    source: str
    run_id: str | None = None
    test: str | None = None
    started_at: datetime
    duration_ms: int | None = None
    end_reason: str
    status: str | None = None
    blame: str | None = None
    reason: str | None = None


class CallList(Record):
    calls: list[CallInfo]
    next_cursor: str | None = None


class SubmittedGrade(Record):
    model_config = ConfigDict(extra="forbid")

    criterion: int | str = Field(description="Its text, or its number in the test, from 1.")
    verdict: Literal["pass", "fail", "no_evidence"]
    reasoning: str = ""
    quote: str = Field(default="", description="Words copied exactly from one turn or tool call.")
    rests_on_absence: bool = Field(
        default=False, description="It rests on something not being said, so needs no quote."
    )


class CallOperations(Operations):
    @operation(READS)
    async def get_call(self, call_id: str, full: bool = False, cursor: Cursor = None) -> CallView:
        """Read one conversation: turns, tool calls, keys, each check and criterion with its evidence, and metrics."""
        from agenttest_runtime.store import calls

        return _shown(await self.runtime.stored(calls.get, call_id), full, offset_of(cursor))

    @operation(READS)
    async def list_calls(
        self,
        agent: str | None = None,
        status: Status | None = None,
        run_id: str | None = None,
        test: str | None = None,
        tool: Annotated[str | None, Field(description="Calls in which this tool was called.")] = None,
        metric: Annotated[str | None, Field(description="Calls that failed this metric.")] = None,
        text: Annotated[str | None, Field(description="Calls in which this was said.")] = None,
        limit: Limit = None,
        cursor: Cursor = None,
    ) -> CallList:
        """List test calls and imported ones, newest first."""
        from agenttest_runtime.store import calls

        most = limit or PAGE
        filters = {"agent": agent, "status": status, "run_id": run_id, "test": test, "tool": tool, "text": text}
        found = await self.runtime.stored(_infos, most + 1, cursor, failed_metric=metric, **filters)
        if agent and not found and not await self.runtime.stored(calls.find, 1, agent=agent):
            self.runtime.workspace.agent_folder(agent)  # refuses a name that is misspelt
        if metric and not found:
            await asyncio.to_thread(_require_metric, self.workspace, metric)
        page, more = one_page(found[:most], limit)
        return CallList(calls=page, next_cursor=page[-1].call_id if more or len(found) > most else None)

    @operation(ADDS)
    async def submit_grades(
        self,
        call_id: str,
        grades: Annotated[
            Sequence[SubmittedGrade | dict[str, Any]], GetPydanticSchema(lambda _, h: h(list[SubmittedGrade]))
        ],
    ) -> CallView:
        """Grade a call's criteria that are still `incomplete`, after reading it. A quote not in the call is refused."""
        from agenttest_runtime.store import calls

        given = [SubmittedGrade.model_validate(grade) for grade in grades]
        grader = "assistant" if surface().assistant else "person"
        return _shown(
            await self.runtime.stored(calls.add_grade, call_id, lambda stored: _graded(stored, given, grader))
        )


@without_collecting()
def _infos(database: Database, limit: int, before: str | None, **filters: Any) -> list[CallInfo]:
    """The rows are validated together, which takes half the time."""
    from agenttest_runtime.store import calls

    names = list(CallInfo.model_fields)
    columns = ["id" if name == "call_id" else name for name in names]
    entries = [dict(zip(names, row, strict=True)) for row in calls.find(database, limit, before, columns, **filters)]
    for entry in entries:
        entry["reason"] = shorten(entry["reason"]) if entry["reason"] else None
    return CallList.model_validate({"calls": entries}).calls


def _shown(stored: Finished, full: bool = False, start: int = 0) -> CallView:
    view, room = view_of(stored), surface().reply_bytes
    return fitted(view, room, start) if room and not full else view


def _require_metric(workspace: Workspace, name: str) -> None:
    """No call fails a misspelt metric, which would read as good news."""
    from agenttest_runtime.definitions.kinds.metric import CustomMetric
    from agenttest_runtime.metrics.base import METRICS

    if not any(name in workspace.names(CustomMetric, agent) for agent in workspace.agents()):
        METRICS.get(name)


def _graded(stored: Finished, given: list[SubmittedGrade], grader: str) -> Grade:
    from agenttest_runtime.grading.graders.criteria import Judgement, verified

    grade = stored.grade or Grade()
    places = [index for index, outcome in enumerate(grade.outcomes) if outcome.kind == "criterion"]
    places += [index for index, each in enumerate(grade.outcomes) if each.kind == "fact" and each.blame == "judge"]
    by_key: dict[int | str, int] = {
        **dict(enumerate(places, 1)),
        **{grade.outcomes[index].name: index for index in places},
    }
    if not given or not places:
        raise DefinitionError(
            "There is nothing to grade. Give a grade for a criterion that get_call shows as incomplete."
        )
    for each in given:
        if (index := by_key.get(each.criterion)) is None:
            raise DefinitionError(
                f"The call has no criterion '{shorten(str(each.criterion))}'. Copy its text from get_call."
            )
        old = grade.outcomes[index]
        if old.status != "incomplete":
            raise DefinitionError(f'"{shorten(old.name)}" was already graded by {old.graded_by}. Leave it out.')
        new = verified(stored.call, old.name, Judgement(**{**dict(each), "criterion": index}), grader)
        if new.status == "incomplete":
            raise DefinitionError(f"{new.reason} Nothing was saved. Quote the call exactly.")
        if old.kind == "fact":
            new.kind, new.details = "fact", {**old.details, "verdict": each.verdict}
            if each.verdict == "no_evidence":  # a fact that never came up is neutral
                new.status, new.blame, new.reason = "not_applicable", None, each.reasoning or "It never came up."
        grade.outcomes[index] = new
    grade.graded_at = now()
    grade.decide(stored.call)
    return grade
