"""A share of a load test: all that one machine needs to hold its part of the calls, on a process for each core."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Any

from pydantic import Field

from agenttest_runtime.analysis.pool import LONGEST_ANSWER, ONE_THREAD, cores
from agenttest_runtime.errors import Fault
from agenttest_runtime.perf.events import Merger, Orders, Report
from agenttest_runtime.record import Record

TICK = 0.1
HANGING_UP = 8.0
_LIGHT_LIVEKIT = {"TOKIO_WORKER_THREADS": "1", "RUST_LOG": "off"}  # its library costs less on one thread, with no log

Exchange = Callable[[Report | None], Awaitable[Orders]]


class Script(Record):
    """One test in one voice, noise and persona."""

    case: dict[str, Any]
    background: str | None = None
    clips: list[tuple[str, float] | None] = Field(default=[], description="For each step, a sound and its lead.")


class Share(Record):
    """It holds every `parts`-th call of the test, starting with call number `part`."""

    run_id: str
    bundle: dict[str, Any]
    scripts: list[Script]
    sounds: dict[str, str] = Field(default={}, description="Audio in the line's encoding, as base64.")
    target: int
    calls_a_process: int = Field(description="No process is started for fewer calls than this.")
    per_second: float | None = Field(default=None, description="The fastest that the whole test may place calls.")
    zero: float = Field(default=0, description="The start of the test's clock, on this machine's monotonic one.")
    part: int = 0
    parts: int = 1

    def of(self, level: int) -> int:
        """How many of `level` calls are this share's."""
        return len(range(self.part, level, self.parts))

    def split(self, ways: int) -> list[Share]:
        parts = [{"part": self.part + self.parts * each, "parts": self.parts * ways} for each in range(ways)]
        return [self.model_copy(update=part) for part in parts]


async def run_share(share: Share, workspace: Path, exchange: Exchange) -> None:
    """Hold calls until told to hang up. `exchange` is given what has happened, ten times a second, and gives orders."""
    parts = share.split(min(cores(), ceil(share.of(share.target) / share.calls_a_process)))
    merger = Merger(len(parts))
    processes: list[_Process] = []
    try:
        for number, part in enumerate(parts):
            processes.append(await _Process.start(part, workspace, merger, number))
        while not any(each.reading.done() for each in processes):
            if (orders := await exchange(merger.take())).hang_up:
                break
            for process in processes:
                process.send(orders)
            await asyncio.sleep(TICK)
        lost = [each for each in processes if each.reading.done()]
    finally:
        await asyncio.gather(*(process.end() for process in processes))
    await exchange(merger.take())
    if lost:
        why = lost[0].reading.result() or f"It ended with status {lost[0].process.returncode}. Check the free memory."
        raise Fault("line", f"A process that held calls stopped. {why}")


class _Process:
    """It hangs up when its input closes, as it also does if this process dies."""

    def __init__(self, process: asyncio.subprocess.Process, merger: Merger, number: int) -> None:
        self.process = process
        self.reading = asyncio.create_task(self._read(merger, number))

    @classmethod
    async def start(cls, share: Share, workspace: Path, merger: Merger, number: int) -> _Process:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "agenttest_runtime.perf.process", workspace),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | ONE_THREAD | _LIGHT_LIVEKIT,
            limit=LONGEST_ANSWER,
            start_new_session=True,
        )
        started = cls(process, merger, number)
        started.send(share)
        return started

    def send(self, message: Record) -> None:
        assert self.process.stdin
        if not self.process.stdin.is_closing():
            self.process.stdin.write(message.model_dump_json().encode() + b"\n")

    async def _read(self, merger: Merger, number: int) -> str:
        """Gives the line that is not a report, which says what went wrong."""
        assert self.process.stdout
        while (line := await self.process.stdout.readline()).startswith(b"{") and line.endswith(b"\n"):
            merger.add(number, Report.model_validate_json(line))
        merger.close(number)
        return "" if line.startswith(b"{") else line.decode().strip()

    async def end(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.process.wait(), HANGING_UP)
        finally:
            with suppress(ProcessLookupError):
                self.process.kill()
        await asyncio.gather(self.process.wait(), self.reading)
