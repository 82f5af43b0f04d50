"""Analysing files on every core. Each is read in another process, so one that crashes a decoder costs only itself."""

import asyncio
import json
import os
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from typing import Any

from agenttest_runtime.analysis.job import Analysed, FileJob, failed

ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
LONGEST_ANSWER = 1 << 28

Done = Callable[[int, Analysed], Coroutine[Any, Any, None]]


def cores() -> int:
    return os.process_cpu_count() or 1


async def analyze_files(jobs: Sequence[FileJob], done: Done) -> None:
    """`done` is given each job's index and result as it ends."""
    waiting = iter(enumerate(jobs))
    async with asyncio.TaskGroup() as group:
        for _ in range(min(cores(), len(jobs))):
            group.create_task(_work(waiting, lambda *result: group.create_task(done(*result))))


async def _work(waiting: Iterator[tuple[int, FileJob]], finished: Callable[[int, Analysed], object]) -> None:
    process = None
    try:
        for index, job in waiting:
            process = process or await _start()
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(job.model_dump(mode="json")).encode() + b"\n")
            if (answer := await process.stdout.readline()).endswith(b"\n"):
                finished(index, Analysed.model_validate_json(answer))
            else:
                code, process = await process.wait(), None
                reason = f"The process that read it ended with status {code}. Check the file, and the free memory."
                finished(index, failed(job, reason))
    finally:
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


async def _start() -> asyncio.subprocess.Process:
    # -P keeps the current folder, which holds whatever the user has, off the import path.
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "agenttest_runtime.analysis.worker"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | ONE_THREAD,
        limit=LONGEST_ANSWER,
        start_new_session=True,  # Ctrl-C is for the parent, which then ends this process
    )
