"""Has the judge grade labelled calls exactly as it would in a run. It never sees the labels."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from agenttest_runtime.authoring.work import advance
from agenttest_runtime.calibration.agreement import Trial, agreement_of
from agenttest_runtime.calibration.labels import Labelled, Labels
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.transcript import as_data
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.grading.grade import Grading
from agenttest_runtime.grading.graders.criteria import judge_criteria
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.metrics.base import Expected, Subject
from agenttest_runtime.metrics.scoring import measure
from agenttest_runtime.metrics.selection import Selection, select
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runtime import Scope
from agenttest_runtime.store import calls

CRITERIA = "criteria"
AT_ONCE = 16


class Calibration:
    """Making one blocks, and refuses what could not be graded."""

    def __init__(self, scope: Scope, labels: Labels, agent: str | None, sample: int | None, least: float) -> None:
        self._scope, self._labels, self._least = scope, labels, least
        workspace = scope.runtime.workspace
        described = workspace.read(Agent, agent) if agent else None
        self._instructions = labels.instructions or (described.prompt if described else None)
        self._steps = described.steps if described else []
        self.chosen = _sampled(labels.calls, sample)
        self._selections: dict[tuple[str, ...], Selection] = {}
        for names in {tuple(each.metrics) for each in self.chosen if each.metrics}:
            selection = self._selections[names] = select(workspace, agent, names, gate=names)
            if computed := [name for name in names if not selection.metric(name).judged]:
                raise DefinitionError(f"{computed[0]} is computed, so it says nothing of the judge. Remove its labels.")
        self._calls: dict[str, Call] = {}
        self._ran: dict[str, tuple[Test, dict[str, Any]]] = {}
        for each in self.chosen:
            self._calls[each.source] = self._stored(each.source, each.call) if isinstance(each.call, str) else each.call
        self._tests = {each.source: _test_of(each) for each in self.chosen if each.criteria}
        self._trials: defaultdict[str, list[Trial]] = defaultdict(list)
        self._done = 0

    def _stored(self, source: str, call_id: str) -> Call:
        database = self._scope.runtime.database
        stored = calls.get(database, call_id)
        if stored.place.case_hash:
            case = database.snapshot(stored.place.case_hash)
            self._ran[source] = validate(Test, case["test"], "test"), case.get("profile", {})
        return stored.call

    @property
    def expected_tokens(self) -> int:
        return sum((len(as_data(call)) + len(self._instructions or "")) // 4 + 900 for call in self._calls.values())

    async def run(self, run_id: str) -> None:
        waiting = iter(self.chosen)

        async def work() -> None:
            for labelled in waiting:
                await self._try(labelled, self._calls[labelled.source])
                self._done += 1
                await self._scope.runtime.stored(advance, run_id, self._done)

        width = min(AT_ONCE, self._scope.runtime.workspace.config.models.concurrency)
        async with self._scope, asyncio.TaskGroup() as group:
            for _ in range(width):
                group.create_task(work())

    async def _try(self, labelled: Labelled, call: Call) -> None:
        grade = Grade()
        if labelled.metrics:
            expected = Expected(labelled.instructions or self._instructions, self._steps)
            if labelled.source in self._ran:
                ran, expected.profile = self._ran[labelled.source]
                expected.steps, expected.goal = ran.steps or self._steps, ran.caller.goal
                expected.expects_transfer = ran.expects_transfer
            subject = Subject(call, expected, self._scope.runtime.workspace)
            await measure(subject, self._selections[tuple(labelled.metrics)], self._scope, grade.usage)
            for name, should in labelled.metrics.items():
                result = subject.results.get(name)
                status, reason = (result.status, result.reason) if result else ("not_graded", "It needs a test.")
                self._trials[name].append(Trial(labelled.source, should, status, reason, labelled.rating))
        if test := self._tests.get(labelled.source):
            case = Case(agent_name="", bundle=Bundle(agent=Agent(prompt="-")), test_id="", test=test, via="prompt")
            await judge_criteria(Grading(call, case, self._scope, grade))
            for outcome, should in zip(grade.outcomes, labelled.criteria.values(), strict=True):
                self._trials[CRITERIA].append(Trial(labelled.source, should, outcome.status, outcome.reason))

    def progress(self) -> dict[str, Any]:
        found = {name: agreement_of(trials) for name, trials in sorted(self._trials.items())}
        good = all(each.reaches(self._least) for each in found.values())
        verdict = "passed" if good else "failed" if self._scope.budget.used.requests else "error"  # it never answered
        return {
            "status": "incomplete" if self._done < len(self.chosen) else verdict,
            "stage": f"Graded {self._done} of {len(self.chosen)} labelled calls.",
            "judge": self._scope.runtime.models.name_for("judge"),
            "calls": len(self.chosen),
            "of_labelled_calls": len(self._labels.calls),
            "least_agreement": self._least,
            "metrics": {name: each.model_dump(mode="json") for name, each in found.items()},
            "notes": self._labels.notes[:10],
            "usage": self._scope.budget.used.model_dump(),
        }


def _test_of(labelled: Labelled) -> Test:
    keys = {"name": "calibration", "caller": {"script": ["-"]}, "criteria": list(labelled.criteria)}
    return validate(Test, keys, labelled.source)


def _sampled(labelled: Sequence[Labelled], size: int | None) -> list[Labelled]:
    """Up to `size` for each set of metrics. The choice is blind to labels and length, and the same every time."""
    groups: defaultdict[tuple[str, ...], list[Labelled]] = defaultdict(list)
    for each in labelled:
        groups[tuple(each.metrics)].append(each)
    return [each for group in groups.values() for each in sorted(group, key=lambda e: content_hash(e.source))[:size]]
