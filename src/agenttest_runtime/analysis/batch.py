"""One analysis of many files. A stored one is a run; any other lasts only as long as this process."""

import asyncio
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from agenttest_runtime.analysis.job import Analysed, FileJob
from agenttest_runtime.analysis.pool import analyze_files
from agenttest_runtime.analysis.results import brief_roll_ups, summary_of
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.grading.results import Grade, roll_up
from agenttest_runtime.metrics.rollup import roll_up_metrics
from agenttest_runtime.metrics.scoring import score_call
from agenttest_runtime.metrics.selection import Selection
from agenttest_runtime.record import new_id
from agenttest_runtime.runs.summary import RunStatus
from agenttest_runtime.runtime import Runtime, Scope

KIND = "analysis"
MOST_REMEMBERED = 8

_remembered: WeakKeyDictionary[Runtime, dict[str, Batch]] = WeakKeyDictionary()


class Batch:
    def __init__(self, jobs: Sequence[FileJob], selection: Selection, agent: str | None) -> None:
        self.id = new_id("run")
        self.jobs, self.selection, self.agent = jobs, selection, agent
        self.results: dict[int, tuple[Call, Grade]] = {}
        self.status: RunStatus = "running"
        self._workers = 0

    def start(self, runtime: Runtime) -> str:
        """Begin without the store."""
        batches = _remembered.setdefault(runtime, {})
        for old in [each for each in batches.values() if each.status != "running"][:-MOST_REMEMBERED]:
            del batches[old.id]
        batches[self.id] = self
        runtime.start(self.id, self._run(runtime, stored=False))
        return self.id

    async def start_stored(self, runtime: Runtime) -> str:
        """Begin as a run. If the same analysis is going, give that one's id."""
        from agenttest_runtime.runs.lease import hold_lease
        from agenttest_runtime.store import runs
        from agenttest_runtime.team.dispatch import count_workers

        self._workers = await count_workers(runtime)
        same = content_hash([self.agent, [job.model_dump(mode="json", exclude={"call_id"}) for job in self.jobs]])
        row = runs.RunRow(id=self.id, kind=KIND, agent=self.agent or "", total=len(self.jobs), fingerprint=same)
        if (run_id := await runtime.stored(runs.begin, row)) == self.id:
            runtime.start(run_id, hold_lease(runtime, run_id, self._run(runtime, stored=True), self._progress))
        return run_id

    async def _run(self, runtime: Runtime, *, stored: bool) -> None:
        async def done(index: int, analysed: Analysed) -> None:
            call, grade = analysed.call, await self._graded(analysed, scope)
            if stored:
                from agenttest_runtime.store import calls

                place = calls.Place(agent=self.agent or "", run_id=self.id)
                await runtime.stored(calls.add, [calls.Finished(call, grade, place)])
            self.results[index] = call, grade

        try:
            async with runtime.scope() as scope:
                if self._workers:
                    from agenttest_runtime.analysis.remote import analyze_on_workers

                    await analyze_on_workers(self.jobs, done, scope, self.id, self._workers)
                else:
                    await analyze_files(self.jobs, done)
            self.status = roll_up(grade.status for _, grade in self.results.values())
        except asyncio.CancelledError:
            self.status = "cancelled"
            raise
        except Exception:
            self.status = "error"
            raise

    async def _graded(self, analysed: Analysed, scope: Scope) -> Grade:
        call = analysed.call
        if call.trouble:
            grade = Grade()
            grade.decide(call)
            return grade
        return await score_call(call, scope, self.selection, agent=self.agent, computed=analysed.metrics)

    def _progress(self) -> dict[str, Any]:
        """What get_run shows."""
        data: dict[str, Any] = {"next_step": "analyze_calls with this run_id gives each call's metrics."}
        if self.status != "running":
            data["summary"] = summary_of(
                (each.status for _, each in self.results.values()), len(self.jobs), self.status
            )
            rolled = roll_up_metrics((call.id, grade.metrics) for call, grade in self.results.values())
            data["metrics"] = {
                name: each.model_dump(exclude_defaults=True) for name, each in brief_roll_ups(rolled).items()
            }
        return data


def remembered(runtime: Runtime, run_id: str) -> Batch | None:
    return _remembered.get(runtime, {}).get(run_id)
