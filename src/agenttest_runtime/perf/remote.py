"""A share on a worker. While it runs, its reports and its orders pass through the store."""

import asyncio
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import Any

from sqlalchemy import func, select

from agenttest_runtime.errors import Fault, StorageError
from agenttest_runtime.perf.events import Orders, Report
from agenttest_runtime.perf.share import TICK, Exchange, Share, run_share
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.store import items
from agenttest_runtime.store.database import Database
from agenttest_runtime.team.dispatch import on_a_worker

REPORTS, ORDERS = "load report", "load orders"
NOT_REPEATED = "A worker stopped while it held calls. Its share was not started again, since that would dial again."


def _clock_offset(database: Database) -> float:
    """The database's clock less this machine's monotonic one. It is the only clock that all machines share."""
    with database.reading() as connection:
        return float(connection.execute(select(func.clock_timestamp())).scalar_one().timestamp()) - monotonic()


def _box(share: Share) -> str:
    return f"{share.run_id}/{share.part}"


async def on_worker(share: Share, scope: Scope, exchange: Exchange) -> None:
    """`run_share`, on whichever worker takes it."""
    runtime, box = scope.runtime, _box(share)
    sent = share.model_copy(update={"zero": share.zero + await runtime.stored(_clock_offset)})
    task = asyncio.create_task(on_a_worker(scope, share.run_id, "load", sent.model_dump(mode="json")))
    given, taken, over = None, "", False
    try:
        while not over:
            over = bool((await asyncio.wait([task], timeout=TICK))[0])
            with suppress(StorageError):  # the database may be back before the shares count as lost
                for item in sorted(await runtime.stored(items.find, REPORTS, agent=box), key=lambda item: item.id):
                    if item.id > taken:
                        taken = item.id
                        await exchange(Report.model_validate(item.body))
                    await runtime.stored(items.remove, REPORTS, id=item.id)
                if (orders := await exchange(None)) != given:
                    await runtime.stored(
                        items.put, items.Item(kind=ORDERS, id=box, agent=box, body=orders.model_dump())
                    )
                    given = orders
        task.result()
    finally:
        task.cancel()
        with suppress(StorageError):
            for kind in (REPORTS, ORDERS):
                await runtime.stored(items.remove, kind, agent=box)


async def serve_share(payload: Any, runtime: Runtime, tries: int) -> None:
    """The worker's side."""
    if tries > 1:
        raise Fault("line", NOT_REPEATED)
    share, numbers = Share.model_validate(payload), count()
    share.zero -= await runtime.stored(_clock_offset)
    box = _box(share)

    def swap(database: Database, report: items.Item | None) -> Orders:
        if report:
            items.put(database, report)
        return next((Orders(**item.body) for item in items.find(database, ORDERS, id=box)), Orders())

    async def exchange(report: Report | None) -> Orders:
        name = f"{box}/{next(numbers):09}"
        item = items.Item(kind=REPORTS, id=name, agent=box, body=report.model_dump(mode="json")) if report else None
        return await runtime.patiently(swap, item)

    await run_share(share, runtime.workspace.root, exchange)
