"""Starting, following and cancelling runs."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from agenttest_runtime.errors import AgentTestError, DefinitionError
from agenttest_runtime.loading import without_collecting
from agenttest_runtime.record import Record
from agenttest_runtime.runs.summary import RunInfo, RunStatus, RunSummary, Summariser, info_of, summarise
from agenttest_sdk.operation import CHANGES, REACHES_OUT, READS, Operations, operation
from agenttest_sdk.operations.tests import Version
from agenttest_sdk.surface import Cursor, Limit, Wait, offset_of, one_page, patience, surface

ATTEMPTS_SHOWN = 3
PAGE = 50
PROGRESS_EVERY = 0.5


class RunList(Record):
    runs: list[RunInfo]
    next_cursor: str | None = None


class RunOperations(Operations):
    @operation(REACHES_OUT)
    async def run_suite(
        self,
        agent: str,
        suite: str | None = None,
        tests: Annotated[list[str] | None, Field(min_length=1, description="Test ids.")] = None,
        via: Annotated[str | None, Field(description="A connection's name, or `prompt`. By default the first.")] = None,
        version: Version = None,
        build: Annotated[
            str | None, Field(max_length=200, description="A label for the deployment under test.")
        ] = None,
        wait_seconds: Wait = None,
        repeat: Annotated[int | None, Field(ge=1, le=100)] = None,
        concurrency: Annotated[int | None, Field(ge=1, le=1000)] = None,
        rerun: Annotated[str | None, Field(description="A run id: run only its tests that did not pass.")] = None,
    ) -> RunSummary:
        """Run an agent's tests: all, a suite, or some. Failures come first, each with its owner and the next step.

        If the status is `running`, follow it with get_run.
        """
        with without_collecting():
            from agenttest_runtime.runs.plan import RunRequest, make_plan
            from agenttest_runtime.runs.runner import start_run

        given = {"suite": suite, "tests": tests, "via": via, "version": version, "build": build, "repeat": repeat}
        given = {name: value for name, value in given.items() if value is not None}
        earlier = await self._what_is_left(rerun, agent) if rerun else {}
        request = RunRequest.model_validate({**earlier, **given, "agent": agent, "concurrency": concurrency})
        scope = self.runtime.scope()
        try:
            plan = await make_plan(request, scope)
            if surface().assistant:
                tokens = plan.expected_tokens(self.runtime)
                await self._require_approval(f"Run the tests of {agent}", plan.needs(), plan.fingerprint, tokens)
            run_id = await start_run(plan, scope)
        except BaseException:
            await scope.shared.aclose()
            raise
        return await self._follow(run_id, patience(wait_seconds))

    async def _what_is_left(self, run_id: str, agent: str) -> dict[str, Any]:
        from agenttest_runtime.store import runs

        row, planned, attempts = await self.runtime.stored(runs.with_attempts, run_id)
        if row.agent != agent or row.kind != "tests":
            raise DefinitionError(f"{run_id} is not a run of {agent}'s tests. list_runs shows those.")
        if not (left := Summariser(row, planned["entries"], attempts).not_passed()):
            raise DefinitionError(f"Every test of {run_id} passed, so there is nothing to run again.")
        return {**planned["request"], "tests": left}

    async def _follow(self, run_id: str, seconds: float | None, limit: int | None = None, start: int = 0) -> RunSummary:
        """Wait for a run of any kind, and summarise it."""
        from agenttest_runtime.runs.lease import wait_for_run

        if seconds != 0:
            reporting = asyncio.create_task(self._report_progress(run_id))
            try:
                await wait_for_run(self.runtime, run_id, seconds)
            finally:
                reporting.cancel()
        summariser = await self.runtime.stored(summarise, run_id)
        summary = summariser.header()
        if summary.kind == "perf":
            from agenttest_runtime.perf.summary import LoadSummary

            return LoadSummary.of(summary, None if limit else surface().reply_bytes)
        shown = ATTEMPTS_SHOWN if surface().reply_bytes and not limit else None
        summary.tests, more = one_page(summariser.tests(start, shown), limit, summary)
        summary.next_cursor = str(start + len(summary.tests)) if more else None
        return summary

    async def _report_progress(self, run_id: str) -> None:
        from agenttest_runtime.store import runs

        told = 0
        while report := surface().progress:
            await asyncio.sleep(PROGRESS_EVERY)
            with suppress(AgentTestError):  # the wait itself reports it
                if (row := await self.runtime.stored(runs.get, run_id)).finished > told:
                    await report(told := row.finished, row.total)

    @operation(READS)
    async def get_run(
        self, run_id: str, wait_seconds: Wait = 0, limit: Limit = None, cursor: Cursor = None
    ) -> RunSummary:
        """Read a run's progress or result, failures first. With wait_seconds, it returns as soon as the run ends."""
        return await self._follow(run_id, patience(wait_seconds), limit, offset_of(cursor))

    @operation(CHANGES)
    async def cancel_run(self, run_id: str) -> RunSummary:
        """Stop a run and hang up its calls. Finished attempts are kept."""
        from agenttest_runtime.store import runs

        await self.runtime.stored(runs.request_cancel, run_id)
        return await self._follow(run_id, 10)

    @operation(READS)
    async def list_runs(
        self,
        agent: str | None = None,
        status: RunStatus | None = None,
        suite: str | None = None,
        version: str | None = None,
        build: str | None = None,
        limit: Limit = None,
        cursor: Cursor = None,
    ) -> RunList:
        """List runs, newest first."""
        from agenttest_runtime.store import runs

        most = limit or PAGE
        filters = {"agent": agent, "status": status, "suite": suite, "version": version, "build": build}
        rows = await self.runtime.stored(runs.find, most + 1, cursor, **filters)
        if agent and not rows and not await self.runtime.stored(runs.find, 1, agent=agent):
            self.runtime.workspace.agent_folder(agent)  # refuses a name that is misspelt
        page, more = one_page((RunInfo(**info_of(row)) for row in rows[:most]), limit)
        return RunList(runs=page, next_cursor=page[-1].run_id if more or len(rows) > most else None)
