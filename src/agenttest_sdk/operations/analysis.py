"""Scoring recordings."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from agenttest_runtime.analysis.results import AnalysedCall, Analysis, brief_roll_ups, summary_of
from agenttest_runtime.errors import DefinitionError, NotAllowedError, NotFoundError, needs_extra
from agenttest_runtime.grading.results import WORST_FIRST
from agenttest_runtime.metrics.rollup import RollUp, roll_up_metrics
from agenttest_sdk.operation import CHANGES, REACHES_OUT, Operations, operation
from agenttest_sdk.surface import Cursor, Wait, offset_of, one_page, patience, surface

if TYPE_CHECKING:
    from agenttest_runtime.analysis.batch import Batch

PAGE = 40
TOKENS_A_JUDGED_CALL = 4000


class AnalysisOperations(Operations):
    @operation(REACHES_OUT)
    async def analyze_calls(
        self,
        paths: Annotated[list[str | Path] | None, Field(description="Recordings or folders.")] = None,
        agent: Annotated[str | None, Field(description="Store the calls under it.")] = None,
        agent_channel: Annotated[int | None, Field(ge=0, le=7)] = None,
        agent_speaker: Annotated[str | None, Field(description="In mono: first, second or only.")] = None,
        metrics: list[str] | None = None,
        transcribe: bool = True,
        run_id: Annotated[str | None, Field(description="Follow this analysis.")] = None,
        wait_seconds: Wait = None,
        cursor: Cursor = None,
    ) -> Analysis:
        """Score call recordings on latency, turn-taking and voice quality. It says which side it took for the agent."""
        if bool(paths) == bool(run_id):
            raise DefinitionError("Give either paths to analyse, or the run_id of an analysis to follow.")
        if not run_id:
            batch = await asyncio.to_thread(
                self._plan, paths or [], agent, agent_channel, agent_speaker, metrics, transcribe
            )
            if any(each.judged for each in batch.selection.asked.values()):
                identity, tokens = [[job.path for job in batch.jobs], metrics], TOKENS_A_JUDGED_CALL * len(batch.jobs)
                await self._require_approval(f"Judge {len(batch.jobs)} recordings", [], identity, tokens)
            stored = agent or (surface().assistant and self.workspace.exists)
            run_id = await batch.start_stored(self.runtime) if stored else batch.start(self.runtime)
        return await self._analysis(run_id, patience(wait_seconds), offset_of(cursor))

    @operation(CHANGES, toolset=None)
    async def cancel_analysis(self, run_id: str) -> Analysis:
        """Stop an analysis, stored or not. The calls that have finished are kept."""
        from agenttest_runtime.analysis.batch import remembered

        if not remembered(self.runtime, run_id):
            from agenttest_runtime.store import runs

            await self.runtime.stored(runs.request_cancel, run_id)
        elif task := self.runtime.background.get(run_id):
            task.cancel()
        return await self._analysis(run_id, 10, 0)

    def _plan(
        self,
        paths: Sequence[str | Path],
        agent: str | None,
        channel: int | None,
        speaker: str | None,
        metrics: list[str] | None,
        transcribe: bool,
    ) -> Batch:
        from importlib.util import find_spec

        from agenttest_runtime.analysis.batch import Batch
        from agenttest_runtime.analysis.files import recordings_in, transcripts_beside
        from agenttest_runtime.analysis.job import FileJob
        from agenttest_runtime.definitions.kinds.agent import Agent
        from agenttest_runtime.importers.recordings import first_transcript
        from agenttest_runtime.metrics.selection import select
        from agenttest_runtime.speech.models import speech_settings

        with needs_extra("voice"):
            if not find_spec("av"):
                raise ModuleNotFoundError(name="av")
        if agent:
            self.workspace.read(Agent, agent)
        selection = select(self.workspace if self.workspace.exists else None, agent, metrics)
        same = FileJob(path="", agent_channel=channel, agent_speaker=speaker, selection=selection.dump())
        same.speech = speech_settings(self.workspace).dump() if transcribe else None
        jobs = []
        for file in recordings_in(map(self._path, paths)):
            job = FileJob(**same.model_dump(exclude={"path", "call_id"}), path=str(file))
            try:  # a link in a folder may lead anywhere
                self._path(file)
                if beside := [*map(self._path, transcripts_beside(file))]:
                    # The last is left for the job to read, and to say what is wrong with it.
                    job.transcript = str(first_transcript(beside[:-1], job.agent_name) or beside[-1])
            except NotAllowedError as error:
                job.refusal = str(error)
            jobs.append(job)
        return Batch(jobs, selection, agent)

    async def _analysis(self, run_id: str, seconds: float | None, start: int) -> Analysis:
        from agenttest_runtime.analysis.batch import remembered

        short = bool(surface().reply_bytes)
        if batch := remembered(self.runtime, run_id):
            if task := self.runtime.background.get(run_id):
                for ended in (await asyncio.wait([task], timeout=seconds))[0]:
                    if not ended.cancelled():
                        ended.result()
            calls = [AnalysedCall.of(*batch.results[index], stored=False) for index in sorted(batch.results)]
            reply = _header(run_id, batch.status, [call.status for call in calls], len(batch.jobs))
        else:
            reply, calls = await self._stored_analysis(run_id, seconds, start + PAGE if short else None)
        if reply.status == "running":
            return reply
        if len(calls) == reply.finished > 1:
            reply.metrics = roll_up_metrics((call.source, call.metrics) for call in calls)
        if short:
            reply.metrics = {} if start else brief_roll_ups(reply.metrics)
            calls.sort(key=lambda call: WORST_FIRST.index(call.status))
            calls = [
                call.brief(only_failures=reply.total > 1 and len(call.metrics) > 6) for call in calls[: start + PAGE]
            ]
        reply.calls, _ = one_page(calls[start:], None, reply)
        if start + len(reply.calls) < reply.finished:
            reply.next_cursor = str(start + len(reply.calls))
        return reply

    async def _stored_analysis(
        self, run_id: str, seconds: float | None, most: int | None
    ) -> tuple[Analysis, list[AnalysedCall]]:
        """With `most`, only that many calls are loaded, the worst first."""
        from agenttest_runtime.analysis.batch import KIND
        from agenttest_runtime.runs.lease import wait_for_run
        from agenttest_runtime.store import calls, runs

        if not self.workspace.exists or (await self.runtime.stored(runs.get, run_id)).kind != KIND:
            raise NotFoundError(f"There is no analysis '{run_id[:60]}'. Give the paths again.")
        await wait_for_run(self.runtime, run_id, seconds)
        run = await self.runtime.stored(runs.get, run_id)
        rows = (await self.runtime.stored(calls.find, run.total, run_id=run_id))[::-1]
        reply = _header(run_id, run.status, [row.status for row in rows], run.total)
        if run.status == "running":
            return reply, []
        reply.summary = f"{reply.summary} {run.note or ''}".strip()
        reply.metrics = {
            name: RollUp(**each) for name, each in (run.data or {}).get("metrics", {}).items() if len(rows) > 1
        }
        if most:
            rows = sorted(rows, key=lambda row: WORST_FIRST.index(row.status))[:most]
        found = await self.runtime.stored(calls.get_many, [row.id for row in rows])
        return reply, [AnalysedCall.of(each.call, each.grade, stored=True) for each in found if each.grade]


def _header(run_id: str, status: str, statuses: list[str], total: int) -> Analysis:
    summary = summary_of(statuses, total, status)
    return Analysis(run_id=run_id, status=status, summary=summary, finished=len(statuses), total=total)
