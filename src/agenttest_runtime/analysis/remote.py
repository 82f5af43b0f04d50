"""Analysing files on a team's workers. With [storage] recordings they get a copy; without, they read the same path."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

from agenttest_runtime.analysis.job import Analysed, FileJob, failed
from agenttest_runtime.analysis.pool import Done
from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.runtime import Scope
from agenttest_runtime.store import recordings
from agenttest_runtime.team.dispatch import on_a_worker

QUEUED_A_WORKER = 4


async def analyze_on_workers(jobs: Sequence[FileJob], done: Done, scope: Scope, run_id: str, workers: int) -> None:
    waiting = iter(enumerate(jobs))

    async def hand_out() -> None:
        for index, job in waiting:
            await done(index, await _analysed(job, scope, run_id))

    async with asyncio.TaskGroup() as group:
        for _ in range(QUEUED_A_WORKER * workers):
            group.create_task(hand_out())


async def _analysed(job: FileJob, scope: Scope, run_id: str) -> Analysed:
    if job.refusal:
        return failed(job, job.refusal)
    workspace, sent = scope.runtime.workspace, job.model_copy(update={"source": job.source or job.path})
    spare = []
    try:
        if workspace.config.storage.recordings:
            sent.path = await asyncio.to_thread(_shared_copy, workspace, Path(job.path), job.call_id)
            spare.append(sent.path)
            if job.transcript:
                sent.transcript = await asyncio.to_thread(_shared_copy, workspace, Path(job.transcript), job.call_id)
                spare.append(sent.transcript)
        analysed = Analysed.model_validate(await on_a_worker(scope, run_id, "recording", sent.model_dump(mode="json")))
        if analysed.call.recording:
            analysed.call.recording.path, spare = sent.path, spare[1:]
        return analysed
    except AgentTestError as error:
        return failed(job, str(error))
    finally:
        for path in spare:
            await asyncio.to_thread(recordings.delete, workspace, Recording(path=path))


def _shared_copy(workspace: Workspace, path: Path, call_id: str) -> str:
    copy = recordings.new_file(workspace, f"{call_id}-{path.name[-50:]}")
    try:
        shutil.copyfile(path, copy)
    except OSError as error:
        why = error.strerror or "it is not a file"
        raise AgentTestError(f"{path.name} could not be copied for the workers ({why}). Check it.") from None
    recordings.share(workspace, Recording(path=workspace.relative(copy)))
    return workspace.relative(copy)
