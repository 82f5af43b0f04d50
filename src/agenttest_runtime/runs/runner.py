"""Carrying out a plan: attempts run concurrently, and each is stored as it ends."""

import asyncio
import os
from collections.abc import Iterator
from typing import Any

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import new_id, now
from agenttest_runtime.runs.attempt import broken_off, run_job
from agenttest_runtime.runs.job import Job
from agenttest_runtime.runs.lease import hold_lease, reserve_calls
from agenttest_runtime.runs.pacing import Seat
from agenttest_runtime.runs.plan import Entry, Plan
from agenttest_runtime.runtime import Scope
from agenttest_runtime.store import calls, pruning, runs
from agenttest_runtime.team.dispatch import count_workers, on_a_worker

LIVE_CALLS_SHOWN = 5
CALLS_A_CORE = 5  # what local transcription keeps up with


async def start_run(plan: Plan, scope: Scope) -> str:
    """Start the plan in the background, which then owns `scope`. If the same run is going, return that one."""
    runtime, request = scope.runtime, plan.request
    workers = await count_workers(runtime)
    await pruning.apply_retention(runtime)
    row = runs.RunRow(
        id=new_id("run"),
        agent=request.agent,
        suite=request.suite,
        via=plan.via,
        version=plan.version,
        build=request.build,
        agent_hash=plan.bundle.hash,
        fingerprint=plan.fingerprint,
        total=sum(entry.repeat for entry in plan.entries),
    )
    planned = [(entry.test, entry.variant, entry.repeat) for entry in plan.entries]
    run_id = await runtime.stored(
        runs.begin, row, {"request": request.model_dump(), "entries": planned}, plan.bundle.dump()
    )
    if run_id == row.id:
        run = _Run(row, plan, scope, workers)
        runtime.start(run_id, hold_lease(runtime, run_id, run.execute(), run.progress))
    else:
        await scope.shared.aclose()
    return run_id


class _Run:
    def __init__(self, row: runs.RunRow, plan: Plan, scope: Scope, workers: int) -> None:
        self._workers = workers
        self._row, self._plan, self._scope = row, plan, scope
        self._live: dict[str, Call] = {}
        self._unsaved: list[calls.Finished] = []
        self._more = asyncio.Event()
        self._over = False
        self._call_ms = 0

    def progress(self) -> dict[str, Any]:
        mask = self._scope.runtime.secrets.mask
        shown = [
            {
                "call_id": call.id,
                "seconds": round(_age_ms(call) / 1000),
                "turns": [f"{t.speaker}: {mask(t.text)[:160]}" for t in call.turns[-4:]],
            }
            for call in list(self._live.values())[:LIVE_CALLS_SHOWN]
        ]
        return {"active": len(self._live), "live": shown, "usage": self._scope.budget.used.model_dump()}

    async def execute(self) -> None:
        saving = asyncio.create_task(self._save())
        attempts = asyncio.create_task(self._attempt_all())
        try:
            await asyncio.wait([saving, attempts], return_when=asyncio.FIRST_COMPLETED)
        finally:  # also when cancelled: hang up first, then keep whatever had finished
            attempts.cancel()
            await asyncio.wait([attempts])
            self._over = True
            self._more.set()
            try:
                await saving
            finally:
                await self._scope.shared.aclose()
        attempts.result()

    async def _attempt_all(self) -> None:
        for entry in self._plan.entries:
            if entry.problem:
                self._finished(entry, 1, Call(), Grade(status="invalid", blame="test", reason=entry.problem))
        runnable = self._plan.runnable
        audio = bool(runnable) and runnable[0][0].abilities.audio
        width = min(self._width(audio), sum(repeat for _, repeat in runnable))
        minutes, lends = None, not self._plan.concurrency_was_set
        if audio:
            width = await reserve_calls(self._scope.runtime, self._row.id, width)
            minutes, lends = self._scope.runtime.workspace.config.limits.call_minutes, False
        seats, jobs = asyncio.Semaphore(width), self._jobs()
        async with asyncio.TaskGroup() as group:
            # Twice the seats, so that grading one attempt does not hold up the next conversation.
            here = [] if self._workers else [self._work(jobs, Seat(seats, lends)) for _ in range(2 * width)]
            workers = [group.create_task(work) for work in here or [self._delegate(jobs) for _ in range(width)]]
            while minutes and (await asyncio.wait(workers, timeout=0.25))[1]:
                if self._call_ms + sum(map(_age_ms, self._live.values())) >= minutes * 60_000:
                    raise AgentTestError(f"The run used up its {minutes:g} call minutes. Raise [limits] call_minutes.")

    def _width(self, audio: bool) -> int:
        if self._plan.concurrency_was_set:
            return self._plan.concurrency
        if audio:
            return min(self._plan.concurrency, CALLS_A_CORE * (os.cpu_count() or 1)) * (self._workers or 1)
        # Workers are kept full, with more queued behind what they hold.
        return 2 * self._workers * self._scope.runtime.workspace.config.team.concurrency or self._plan.concurrency

    def _jobs(self) -> Iterator[tuple[Entry, Job]]:
        for entry in self._plan.entries:
            if entry.case and not entry.problem:
                for attempt in range(1, entry.repeat + 1):
                    yield entry, Job(run_id=self._row.id, case=entry.case, attempt=attempt)

    async def _work(self, jobs: Iterator[tuple[Entry, Job]], seat: Seat) -> None:
        for entry, job in jobs:
            try:
                call, grade = await run_job(job, self._scope, seat, self._live)
            except asyncio.CancelledError:
                if cut := self._live.get(job.call_id):  # what was said, and whether anything real was touched, is kept
                    self._finished(entry, job.attempt, *broken_off(cut, runs.CUT_SHORT))
                raise
            finally:
                self._live.pop(job.call_id, None)
            self._call_ms += call.duration_ms or 0
            self._finished(entry, job.attempt, call, grade)

    async def _delegate(self, jobs: Iterator[tuple[Entry, Job]]) -> None:
        """The worker stores the result. Only what it spent comes back."""
        budget = self._scope.budget
        for entry, job in jobs:
            payload = {
                "call_id": job.call_id,
                "place": vars(self._place(entry, job.attempt)),
                "case": job.case.snapshot(),
                "most_tokens": budget.most,
                "tokens_used": budget.used.tokens,
            }
            try:
                spent = await on_a_worker(self._scope, self._row.id, "attempt", payload)
            except AgentTestError as error:
                self._finished(entry, job.attempt, *broken_off(Call(id=job.call_id, end_reason="error"), str(error)))
            else:
                budget.used.add(Usage(**spent["usage"]))
                self._call_ms += spent["duration_ms"]

    def _finished(self, entry: Entry, attempt: int, call: Call, grade: Grade) -> None:
        case = entry.case.snapshot() if entry.case else None
        self._unsaved.append(calls.Finished(call, grade, self._place(entry, attempt), case))
        self._more.set()

    def _place(self, entry: Entry, attempt: int) -> calls.Place:
        row = self._row
        return calls.Place(
            agent=row.agent,
            run_id=row.id,
            test=entry.test,
            via=row.via or "",
            variant=entry.variant,
            attempt=attempt,
            repeat=entry.repeat,
            version=row.version or "",
            agent_hash=row.agent_hash or "",
            test_hash=entry.test_hash,
            case_hash=entry.case_hash,
        )

    async def _save(self) -> None:
        """Attempts that end while a write is under way share the next one."""
        while self._unsaved or not self._over:
            await self._more.wait()
            self._more.clear()
            batch, self._unsaved = self._unsaved, []
            try:
                await self._scope.runtime.patiently(calls.add, batch)
            except ValueError:  # one call holds something that cannot be stored, which must not cost the others
                for finished in batch:
                    await self._save_alone(finished)

    async def _save_alone(self, finished: calls.Finished) -> None:
        try:
            await self._scope.runtime.patiently(calls.add, [finished])
        except ValueError as error:
            lost = Call(id=finished.call.id, end_reason="error", touched_real=finished.call.touched_real)
            finished.call, finished.grade = broken_off(lost, f"The call could not be stored: {shorten(ascii(error))}.")
            await self._scope.runtime.patiently(calls.add, [finished])


def _age_ms(call: Call) -> float:
    return call.duration_ms or (now() - call.started_at).total_seconds() * 1000
