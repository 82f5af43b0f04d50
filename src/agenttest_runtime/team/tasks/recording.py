"""The analysis of one recording, on a worker."""

import asyncio
from pathlib import Path
from typing import Any

from agenttest_runtime.analysis.job import Analysed, FileJob, failed
from agenttest_runtime.analysis.pool import analyze_files, cores
from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.speech.models import speech_settings
from agenttest_runtime.store.recordings import local_file
from agenttest_runtime.team.task import TASKS, Assignment, Task


async def recording(assignment: Assignment) -> dict[str, Any]:
    job, workspace = FileJob.model_validate(assignment.payload), assignment.scope.runtime.workspace
    results: list[Analysed] = []

    async def here(path: str) -> str:
        return str(await asyncio.to_thread(local_file, workspace, Recording(path=path)))

    async def keep(_: int, analysed: Analysed) -> None:
        results.append(analysed)

    try:
        job.path, job.transcript = await here(job.path), job.transcript and await here(job.transcript)
    except NotFoundError:
        reason = (
            f"The worker cannot find {Path(job.path).name}. Set [storage] recordings to a place that all can reach."
        )
        return failed(job, reason).model_dump(mode="json")
    if job.speech is not None:
        job.speech = {**job.speech, "models_folder": speech_settings(workspace).models_folder}
    await analyze_files([job], keep)
    return results[0].model_dump(mode="json")


TASKS.register("recording")(Task(recording, lambda _: cores()))
