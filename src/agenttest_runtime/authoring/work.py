"""Writing that a model does is a run: it has an id, shows its progress, and can be cancelled."""

from collections.abc import Awaitable, Callable
from typing import Any

from sqlalchemy import update

from agenttest_runtime.record import new_id
from agenttest_runtime.runs.lease import hold_lease
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.store import runs
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import RUNS


async def start_work(
    runtime: Runtime, work: Callable[[str], Awaitable[None]], progress: Callable[[], dict[str, Any]], **columns: Any
) -> str:
    """Start `work(run_id)` in the background. If a run with the same `fingerprint` is going, return that one."""
    row = runs.RunRow(id=new_id("run"), **columns)

    async def working() -> None:
        await work(row.id)

    if (run_id := await runtime.stored(runs.begin, row)) == row.id:
        runtime.start(run_id, hold_lease(runtime, run_id, working(), lambda: runtime.secrets.mask_json(progress())))
    return run_id


def advance(database: Database, run_id: str, finished: int) -> None:
    with database.writing() as connection:
        connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(finished=finished))
