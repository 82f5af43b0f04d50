"""A process that holds calls. It reads a share and then orders, a line of JSON each, and writes reports."""

import asyncio
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import shorten
from agenttest_runtime.perf.dialler import Dialler
from agenttest_runtime.perf.events import Orders
from agenttest_runtime.perf.share import TICK, Share
from agenttest_runtime.runtime import Runtime

UNATTENDED = 30  # seconds without orders after which nobody is taken to be watching the calls
SWEEP = 5  # seconds. An ended call leaves cycles, and Python's own full collections are minutes apart


class _Pipes:
    def __init__(self, reports: BinaryIO) -> None:
        self._reports = reports

    def write(self, line: str) -> None:
        with suppress(BrokenPipeError):
            self._reports.write(line.encode() + b"\n")
            self._reports.flush()

    async def read(self) -> bytes:
        try:
            line = await asyncio.wait_for(asyncio.to_thread(sys.stdin.buffer.readline), UNATTENDED)
        except TimeoutError:
            return b""
        return line if line.endswith(b"\n") else b""


async def _serve(runtime: Runtime, pipes: _Pipes) -> None:
    if not (first := await pipes.read()):
        return
    async with runtime.scope() as scope:
        dialler = Dialler(Share.model_validate_json(first), scope)
        await dialler.warm_up()
        gc.freeze()  # a collection that walked the libraries would hold up every call

        async def report() -> None:
            while not dialling.done():
                await asyncio.to_thread(pipes.write, dialler.report().model_dump_json())
                await asyncio.wait([dialling], timeout=TICK)
            pipes.write(dialler.report(last=True).model_dump_json())

        async def sweep() -> None:
            while not (await asyncio.wait([dialling], timeout=SWEEP))[0]:
                gc.collect()

        dialling = asyncio.create_task(dialler.run())
        reporting = asyncio.gather(report(), sweep())
        while not dialling.done() and (line := await pipes.read()):
            dialler.obey(Orders.model_validate_json(line))
        dialling.cancel()
        await reporting
        if not dialling.cancelled():
            dialling.result()


async def _main(workspace: str, pipes: _Pipes) -> None:
    runtime = Runtime(Workspace(Path(workspace)))
    try:
        await _serve(runtime, pipes)
    except Exception as error:
        pipes.write(shorten(runtime.secrets.mask(trouble_from(error).reason), 600))
    finally:
        await runtime.aclose()


def main() -> None:
    pipes = _Pipes(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # whatever a library prints must not pass for a report
    if sys.platform == "win32":
        return asyncio.run(_main(sys.argv[1], pipes))
    import resource

    import uvloop

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # a call through LiveKit takes 16 files
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_240) if hard < 0 else hard, hard))
    return uvloop.run(_main(sys.argv[1], pipes))


if __name__ == "__main__":
    main()
