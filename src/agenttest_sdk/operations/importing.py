"""Importing calls and agents."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.errors import AgentTestError, DefinitionError
from agenttest_runtime.record import Record
from agenttest_sdk.operation import REACHES_OUT, Operations, operation
from agenttest_sdk.surface import one_page, patience, surface

PROBLEMS_SHOWN = 8


class ImportedCall(Record):
    call_id: str
    source: str
    new: bool


class ImportedCalls(Record):
    imported: int
    already_there: int
    skipped: int = Field(description="Files and records that could not be read.")
    problems: list[str] = []
    next_step: str | None = None
    calls: list[ImportedCall] = []


class ImportOperations(Operations):
    @operation(REACHES_OUT)
    async def import_calls(
        self,
        agent: str,
        paths: Annotated[
            Sequence[str | Path] | None, Field(description="Files or folders. Without: fetch from its `platform`.")
        ] = None,
        since: Annotated[datetime | None, Field(description="From the platform: no earlier calls.")] = None,
        limit: Annotated[int, Field(ge=1, le=100_000, description="From the platform: the newest this many.")] = 100,
        agent_speaker: Annotated[str | None, Field(description="The agent's label in a transcript.")] = None,
        agent_channel: Annotated[int | None, Field(ge=0, description="Its channel in a recording.")] = None,
    ) -> ImportedCalls:
        """Store and score finished conversations, once each: Vapi, Retell, ElevenLabs and LiveKit exports,
        OpenAI and Anthropic messages, OTLP traces, labelled text, recordings."""
        from agenttest_runtime.importers.building import moment
        from agenttest_runtime.importers.keeping import CallImport

        platform = self.workspace.read(Agent, agent).platform
        async with self.runtime.scope() as scope:
            job = await asyncio.to_thread(CallImport, scope, agent, patience(None))
            if paths is not None:
                await job.from_files(await asyncio.to_thread(self._files_in, paths), agent_speaker)
            elif platform and platform.agent_id:
                await job.from_platform(platform, since and moment(since), limit)
            else:
                raise DefinitionError(f"Name the files to import, or give {agent} a `platform` with its agent_id.")
        shown = job.problems[:PROBLEMS_SHOWN] if surface().assistant or not job.kept else job.problems
        if job.problems and not job.kept:
            more = len(job.problems) - len(shown)
            raise AgentTestError("\n".join([*shown, f"And {more:,} more."] if more else shown))
        new = sum(new for _, _, new in job.kept)
        result = ImportedCalls(
            imported=new, already_there=len(job.kept) - new, skipped=len(job.problems), problems=shown
        )
        if job.cut_short:
            result.next_step = "There is more. Call import_calls again with the same arguments to go on."
        elif job.unfinished:
            result.next_step = f"Calls that have not ended yet: {job.unfinished}. Import again later."
        rows = (ImportedCall(call_id=call_id, source=source, new=new) for call_id, source, new in job.kept)
        result.calls, more = one_page(rows, beside=result)
        if more and not result.next_step:
            result.next_step = "list_calls gives the rest."
        return result

    def _files_in(self, paths: Sequence[str | Path]) -> list[Path]:
        """The files that were named, and those in the folders that were."""
        found = []
        for path in map(self._path, paths):
            inside = (each for each in sorted(path.rglob("*")) if each.is_file())
            shown = (each for each in inside if not any(p.startswith(".") for p in each.relative_to(path).parts))
            found += map(self._path, shown) if path.is_dir() else [path]
        if not found:
            raise DefinitionError("There are no files to import. Name at least one.")
        return list(dict.fromkeys(found))
