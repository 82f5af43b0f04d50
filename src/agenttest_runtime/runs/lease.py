"""Keeping a run alive in the store, and closing it however it ends. Every kind of run uses this."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from agenttest_runtime.cancelling import despite_cancelling
from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.errors import AgentTestError, NotAllowedError
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.store import runs

HEARTBEAT = 0.5

logger = logging.getLogger("agenttest")


async def hold_lease(
    runtime: Runtime,
    run_id: str,
    work: Coroutine[Any, Any, Any],
    progress: Callable[[], dict[str, Any] | None] = lambda: None,
) -> None:
    """Run `work`, cancelling it when the store says so. `progress` is saved as the run's `data` with each heartbeat."""
    task = asyncio.create_task(work)
    ending: runs.Ending = "interrupted"
    note = None
    try:
        while not (await asyncio.wait([task], timeout=HEARTBEAT))[0]:
            try:
                if await runtime.stored(runs.renew, run_id, progress()):
                    ending = "cancelled"
                    break
            except AgentTestError as error:  # the database may be back by the next beat
                logger.debug("Could not renew the lease of %s: %s", run_id, error)
        else:
            task.result()
            ending = "finished"
    except Exception as error:
        note = trouble_from(error).reason
    finally:
        task.cancel()
        await despite_cancelling(asyncio.wait([task]))
        await despite_cancelling(runtime.patiently(runs.close, run_id, ending, note, progress()))


async def reserve_calls(runtime: Runtime, run_id: str, wanted: int, *, all_or_nothing: bool = False) -> int:
    """Take up to `wanted` of the workspace's concurrent calls until the run closes, waiting for at least one."""
    cap = runtime.workspace.config.limits.concurrent_calls
    while not (got := await runtime.stored(runs.reserve, run_id, wanted, cap)) and not all_or_nothing:
        await asyncio.sleep(HEARTBEAT)
    if all_or_nothing and got < wanted:
        raise NotAllowedError(
            f"Only {got} of {cap} concurrent calls are free. Ask for fewer, or raise [limits] concurrent_calls."
        )
    return got


async def wait_for_run(runtime: Runtime, run_id: str, seconds: float | None) -> None:
    """Wait until a run of any process has ended, or for `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            if task := runtime.background.get(run_id):
                await asyncio.wait([task])
                if not task.cancelled():
                    task.result()
            while (await runtime.stored(runs.get, run_id)).status == "running":
                await asyncio.sleep(0.2)
    except TimeoutError:
        return
