"""Grading a stored call again, without repeating it. The new grade is added, and the old ones stay."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from agenttest_runtime.authoring.work import advance
from agenttest_runtime.conversation.transcript import as_data
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import AgentTestError, DefinitionError, shorten
from agenttest_runtime.grading.grade import grade_call
from agenttest_runtime.grading.results import Grade, roll_up
from agenttest_runtime.importers.own_calls import AWAITED, add_late_tools
from agenttest_runtime.metrics.scoring import score_call
from agenttest_runtime.metrics.selecting import Selector
from agenttest_runtime.metrics.selection import ATTACHED, Selection, select, selection_of
from agenttest_runtime.runs.job import Attempt, Case
from agenttest_runtime.runs.plan import resolve_case
from agenttest_runtime.runtime import Scope
from agenttest_runtime.store import calls, runs

AT_ONCE = 32
SHOWN = 15


@dataclass
class Regrading:
    """`current` takes checks, criteria and metrics from today's files, in place of those that the run used."""

    scope: Scope
    metrics: Sequence[str] = ()
    gate: Sequence[str] = ()
    current: bool = False
    _cases: dict[tuple[str, str | None, tuple[str, ...]], Case] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._bundle = cache(lambda key: Bundle.model_validate(self.scope.runtime.database.snapshot(key)))
        self._resolved = cache(self._resolve)
        self._outside_runs = cache(self._select)

    def case_of(self, stored: calls.Finished) -> Case:
        """It blocks."""
        place, runtime, gates = stored.place, self.scope.runtime, self._gates(stored)
        if (key := (place.case_hash, place.run_id, gates)) not in self._cases:
            case = Case.model_validate(
                {**runtime.database.snapshot(place.case_hash), "bundle": self._bundle(place.agent_hash)}
            )
            if self.current:
                today = self._resolved(place.run_id, place.agent, case.test_id, place.agent_hash, case.via)
                now = _counterpart(case, today)
                case = now.changed(test=now.test.changed(caller=case.test.caller))
            # Facts were checked against what the system of record said at the time.
            attached = {name: value for name, value in case.attached.items() if name != "validation"}
            attached[ATTACHED] = self._widened(selection_of(case), place.agent, gates).dump()
            self._cases[key] = case.changed(attached=attached)
        return self._cases[key]

    def _resolve(self, run_id: str, agent: str, test: str, agent_hash: str, via: str) -> dict[str, Case]:
        runtime = self.scope.runtime
        workspace, bundle, suite = runtime.workspace, self._bundle(agent_hash), runs.get(runtime.database, run_id).suite
        today = workspace.bundle(agent).agent
        bundle = Bundle(
            **{**dict(bundle), "agent": bundle.agent.changed(metric_set=today.metric_set, steps=today.steps)}
        )
        case = Case(agent_name=agent, bundle=bundle, test_id=test, test=workspace.read(Test, agent, test), via=via)
        resolved = resolve_case(case, workspace.read(Suite, agent, suite) if suite else Suite(), workspace)
        return {each.label: each for each in resolved}

    def selection_for(self, stored: calls.Finished) -> Selection:
        """For a call that no test produced. It blocks."""
        return self._outside_runs(stored.place.agent, self._gates(stored))

    def _gates(self, stored: calls.Finished) -> tuple[str, ...]:
        """Those added earlier still count, or a late trace would turn a failure into a pass."""
        kept = stored.grade.added_gates if stored.grade and not self.current else ()
        return tuple(dict.fromkeys([*kept, *self.gate]))

    def _select(self, agent: str, gates: Sequence[str]) -> Selection:
        workspace = self.scope.runtime.workspace
        known = agent if agent in workspace.agents() else None
        return self._widened(select(workspace, known), known, gates)

    def _widened(self, old: Selection, agent: str | None, gates: Sequence[str]) -> Selection:
        if not self.metrics and not gates:
            return old
        more = Selector(self.scope.runtime.workspace, agent, old.settings).select(self.metrics, gates, None)
        report, gate = dict.fromkeys([*old.report, *more.report]), dict.fromkeys([*old.gate, *more.gate])
        return Selection(
            **{**old.dump(), "report": list(report), "gate": list(gate), "custom": old.custom | more.custom}
        )

    async def grade(self, stored: calls.Finished) -> Grade:
        """Grade the call and store the grade."""
        if stored.place.case_hash:
            case = await asyncio.to_thread(self.case_of, stored)
            attempt = Attempt(case, self.scope, stored.call, stored.place.run_id)
            if AWAITED in stored.call.metadata:
                await add_late_tools(attempt)
            grade = await grade_call(attempt.call, case, self.scope, None if self.current else stored.grade)
        else:
            selection = await asyncio.to_thread(self.selection_for, stored)
            grade = await score_call(stored.call, self.scope, selection, agent=stored.place.agent)
        grade.added_gates = self._gates(stored)
        added = await self.scope.runtime.stored(calls.add_grade, stored.call.id, lambda now: _keeping(now, grade))
        return added.grade or grade


@dataclass
class Batch:
    """Grading many stored calls again, as a run."""

    regrading: Regrading
    call_ids: list[str]
    statuses: Counter[str] = field(default_factory=Counter)
    changed: list[dict[str, Any]] = field(default_factory=list)

    def expected_tokens(self) -> int:
        """From the first few calls. It blocks, and refuses a request that could not be carried out."""
        some = calls.get_many(self.regrading.scope.runtime.database, self.call_ids[:AT_ONCE])
        total = 0
        for stored in filter(can_be_graded, some):
            case = self.regrading.case_of(stored) if stored.place.case_hash else None
            selection = selection_of(case) if case else self.regrading.selection_for(stored)
            asked = sum(each.judged for each in selection.asked.values()) + len(case.test.criteria if case else ())
            total += len(as_data(stored.call)) // 3 + 800 + 200 * asked if asked else 0
        return total * len(self.call_ids) // len(some)

    async def run(self, run_id: str) -> None:
        scope = self.regrading.scope
        async with scope:
            for some in calls.in_chunks(self.call_ids, AT_ONCE):
                await asyncio.gather(*map(self._one, await scope.runtime.stored(calls.get_many, some)))
                await scope.runtime.stored(advance, run_id, self.statuses.total())

    async def _one(self, stored: calls.Finished) -> None:
        before = stored.grade.status if stored.grade else None
        status, reason = before or "error", ""
        try:
            if can_be_graded(stored):
                grade = await self.regrading.grade(stored)
                status, reason = grade.status, grade.reason
        except AgentTestError as error:  # the call keeps the grade that it had
            status, reason = "invalid", str(error)
        self.statuses[status] += 1
        if status != before and len(self.changed) < SHOWN:
            self.changed.append({"call_id": stored.call.id, "from": before, "to": status, "reason": shorten(reason)})

    def progress(self) -> dict[str, Any]:
        return {
            "status": roll_up(self.statuses),
            "stage": f"Graded {self.statuses.total()} of {len(self.call_ids)} calls again.",
            "calls": dict(self.statuses),
            "first_changes": self.changed,
            "usage": self.regrading.scope.budget.used.model_dump(),
        }


def _counterpart(case: Case, today: dict[str, Case]) -> Case:
    """Today's form of a case. A profile's row is known by its data, since rows may have been added or sorted."""
    others = {**case.variant, "row": ""}

    def alike() -> Iterator[Case]:
        yield from [today[case.label]] if case.label in today else ()
        yield from (each for each in today.values() if "row" in case.variant and {**each.variant, "row": ""} == others)

    def same_data(each: Case) -> bool:
        return "row" not in case.variant or case.profile.items() <= each.profile.items()

    def same_input(each: Case) -> bool:
        return all(getattr(each.test, key) == getattr(case.test, key) for key in ("caller", "variables", "tools"))

    if found := next(chain(filter(same_data, alike()), filter(same_input, alike())), None):
        return found
    raise DefinitionError(f"{case.test_id} no longer has the variant {case.label} as it ran. Run it again.")


def can_be_graded(stored: calls.Finished) -> bool:
    """Not a call that broke, nor the place of a test that never ran."""
    return not stored.call.trouble and not (stored.place.test and not stored.call.turns and not stored.call.tool_calls)


def _keeping(stored: calls.Finished, grade: Grade) -> Grade:
    """Checked facts stay, and so does a criterion's grade where nobody could give a new one."""
    if grade.status == "error":
        return grade
    old = stored.grade.outcomes if stored.grade else []
    earlier = {each.name: each for each in old if each.kind == "criterion" and each.status != "incomplete"}
    grade.outcomes = [
        earlier.get(each.name, each) if each.kind == "criterion" and each.status == "incomplete" else each
        for each in grade.outcomes
    ] + [each for each in old if each.kind == "fact"]
    if stored.place.case_hash:
        grade.decide(stored.call)
    return grade
