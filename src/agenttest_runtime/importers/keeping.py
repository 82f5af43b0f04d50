"""One import of calls: score what is new, store it, and account for everything else."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from sqlalchemy import select

from agenttest_runtime.analysis.job import Analysed, FileJob
from agenttest_runtime.analysis.pool import analyze_files
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.kinds.agent import Platform
from agenttest_runtime.errors import AgentTestError, NotFoundError
from agenttest_runtime.importers.building import Unfinished, Unreadable
from agenttest_runtime.importers.files import read_calls, skipping
from agenttest_runtime.importers.platforms.base import Listed, PlatformClient, connected
from agenttest_runtime.importers.recordings import identity_of, take_in
from agenttest_runtime.loading import without_collecting
from agenttest_runtime.metrics.scoring import grade_computed, score_call
from agenttest_runtime.metrics.selection import select as select_metrics
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.store import calls as stored_calls
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import CALLS

BATCH = 500
REQUESTS_AT_ONCE = 5
RECORDINGS_AT_A_TIME = 2


class CallImport:
    """It stops after `seconds`. Asked for again, it passes quickly over what it has kept, and goes on."""

    def __init__(self, runtime: Runtime, agent: str, seconds: float | None) -> None:
        self.kept: list[tuple[str, str, bool]] = []
        """Each call's id and source, and whether it is new."""
        self.problems: list[str] = []
        self.unfinished = 0
        self.cut_short = False
        self._runtime, self._agent = runtime, agent
        self._deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        self._selection = select_metrics(self._runtime.workspace, agent, None)

    async def from_files(self, paths: Sequence[Path], agent_speaker: str | None) -> None:
        with without_collecting():
            await self._keep_all(read_calls(paths, agent_speaker, self._skip))

    async def from_recordings(self, jobs: list[FileJob]) -> None:
        new: dict[str, FileJob] = {}
        for job in jobs:
            job.selection = self._selection.model_dump(mode="json")
            with self._noting_problems():
                identity = await asyncio.to_thread(identity_of, Path(job.path))
                if known := await self._known([identity]):
                    self.kept.append((known[identity], job.source or job.path, False))
                else:
                    new.setdefault(identity, job)
        for some in stored_calls.in_chunks(new.items(), BATCH if self._deadline == math.inf else RECORDINGS_AT_A_TIME):
            if not self._out_of_time():
                await analyze_files([job for _, job in some], partial(self._keep_recording, some))

    async def _keep_recording(self, jobs: list[tuple[str, FileJob]], index: int, analysed: Analysed) -> None:
        call = analysed.call
        call.external_id, job = jobs[index]
        with self._noting_problems():
            await asyncio.to_thread(take_in, self._runtime.workspace, job, call)
            async with self._runtime.scope() as scope:
                grade = await score_call(call, scope, self._selection, agent=self._agent, computed=analysed.metrics)
            finished = stored_calls.Finished(call, grade, stored_calls.Place(agent=self._agent))
            [call_id] = await self._runtime.stored(stored_calls.add, [finished])
            self.kept.append((call_id, call.source, call_id == call.id))

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (AgentTestError, OSError) as error:
            self.problems.append(str(error))

    async def from_platform(self, platform: Platform, since: datetime | None, limit: int) -> None:
        """The newest `limit` calls. Whatever came before a failure is kept."""
        try:
            async with connected(self._runtime, platform) as client:
                with client.understanding():
                    async for page in client.pages(platform.agent_id or "", since):
                        await self._keep_page(client, platform.name, page[:limit])
                        limit -= len(page)
                        if limit <= 0 or self.cut_short:
                            break
        except AgentTestError as error:
            if not self.kept:
                raise
            self.problems.append(str(error))

    async def _keep_page(self, client: PlatformClient, name: str, page: list[Listed]) -> None:
        known = await self._known([f"{name}:{each.id}" for each in page])
        self.kept += [(call_id, name, False) for call_id in known.values()]
        new = [each for each in page if f"{name}:{each.id}" not in known]

        async def fetched(listed: Listed) -> Call | None:
            with skipping(f"{client.title}'s call {listed.id}", self._skip_listed):
                try:
                    call = client.read(listed.record or await client.call(listed.id))
                except NotFoundError:
                    raise Unreadable("was deleted after it was listed.") from None
                call.source = name
                return call
            return None

        for some in stored_calls.in_chunks(new, len(new) if new and new[0].record else REQUESTS_AT_ONCE):
            if self._out_of_time():
                return
            results = await asyncio.gather(*map(fetched, some), return_exceptions=True)
            await self._keep([result for result in results if isinstance(result, Call)])
            for result in results:
                if isinstance(result, BaseException):
                    raise result

    def _out_of_time(self) -> bool:
        self.cut_short = time.monotonic() > self._deadline and any(new for _, _, new in self.kept)
        return self.cut_short

    def _skip(self, problem: AgentTestError) -> None:
        self.problems.append(str(problem))

    def _skip_listed(self, problem: Unreadable) -> None:
        if isinstance(problem, Unfinished):
            self.unfinished += 1
        else:
            self._skip(problem)

    async def _keep_all(self, calls: Iterator[Call]) -> None:
        while (batch := await asyncio.to_thread(lambda: list(islice(calls, BATCH)))) and not self._out_of_time():
            await self._keep(batch)

    async def _keep(self, batch: list[Call]) -> None:
        ids = await self._known(call.external_id or "" for call in batch)
        finished = await asyncio.to_thread(self._graded, [call for call in batch if call.external_id not in ids])
        added = await self._runtime.stored(stored_calls.add, finished) if finished else []
        ids |= {each.call.external_id or "": call_id for each, call_id in zip(finished, added, strict=True)}
        self.kept += [(call_id := ids[call.external_id or ""], call.source, call_id == call.id) for call in batch]

    def _graded(self, calls: list[Call]) -> list[stored_calls.Finished]:
        workspace, place = self._runtime.workspace, stored_calls.Place(agent=self._agent)
        return [stored_calls.Finished(call, grade_computed(call, self._selection, workspace), place) for call in calls]

    async def _known(self, external_ids: Iterable[str]) -> dict[str, str]:
        return await self._runtime.stored(_stored_ids, self._agent, list(external_ids))


def _stored_ids(database: Database, agent: str, external_ids: list[str]) -> dict[str, str]:
    c = CALLS.c
    with database.reading() as connection:
        rows = connection.execute(select(c.external_id, c.id).where(c.agent == agent, c.external_id.in_(external_ids)))
        return {row.external_id: row.id for row in rows}
