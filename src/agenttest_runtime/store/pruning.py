"""Deleting old results. Nothing else in the product deletes any."""

import json
import shutil
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import and_, func, or_, select, union

from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.record import first_id, now
from agenttest_runtime.store import recordings, runs
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import BODIES, CALLS, GRADES, ITEMS, LATEST, RUNS, SNAPSHOTS, WORDS

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Runtime

BATCH = 500
RETENTION_EVERY = 3600


def prune(database: Database, days: float, agent: str | None = None, dry_run: bool = False) -> tuple[int, int]:
    """Delete the runs that ended, and the calls that were imported, over `days` ago. Returns how many of each."""
    runs.close_dead(database)
    before = now() - timedelta(days=days)
    old_runs = select(RUNS.c.id).where(RUNS.c.ended_at < before, *([RUNS.c.agent == agent] if agent else []))
    imported = and_(
        CALLS.c.run_id.is_(None), CALLS.c.id < first_id("call", before), *([CALLS.c.agent == agent] if agent else [])
    )
    old_calls = select(CALLS.c.id).where(or_(CALLS.c.run_id.in_(old_runs), imported))
    with database.reading() as connection:
        counts = [
            connection.scalar(select(func.count()).select_from(each.subquery())) or 0 for each in (old_runs, old_calls)
        ]
    pruned = counts[0], counts[1]
    if dry_run:
        return pruned
    while True:  # in batches, so that runs in progress can store their results in between
        with database.writing() as connection:
            if not (ids := connection.scalars(old_calls.limit(BATCH)).all()):
                break
            bodies = connection.scalars(select(BODIES.c.body).where(BODIES.c.id.in_(ids))).all()
            for column in (GRADES.c.call_id, BODIES.c.id, WORDS.c.id, CALLS.c.id):
                connection.execute(column.table.delete().where(column.in_(ids)))
        for recording in filter(None, (json.loads(body).get("recording") for body in bodies)):
            recordings.delete(database.workspace, Recording(**recording))
    with database.writing() as connection:
        # That a test did not pass outlives its calls, or deleting them would improve the verdict.
        connection.execute(LATEST.delete().where(LATEST.c.run_id.in_(old_runs), LATEST.c.status == "passed"))
        connection.execute(RUNS.delete().where(RUNS.c.id.in_(old_runs)))
        going = select(RUNS.c.id).where(RUNS.c.status == "running")  # their tries keep a call from being dialled twice
        passing = ITEMS.c.kind.in_(["firing", "approval", "try"]), ITEMS.c.made_at < before, ITEMS.c.state.not_in(going)
        connection.execute(ITEMS.delete().where(*passing, *([ITEMS.c.agent == agent] if agent else [])))
        columns = RUNS.c.plan_hash, RUNS.c.agent_hash, CALLS.c.agent_hash, CALLS.c.case_hash
        used = union(*(select(column).where(column.is_not(None)) for column in columns))
        connection.execute(SNAPSHOTS.delete().where(SNAPSHOTS.c.hash.not_in(used)))
        reading_files = connection.scalar(going.where(RUNS.c.kind.not_in(["tests", "perf"])).limit(1))
    for upload in () if agent or reading_files else (database.workspace.data_folder / "uploads").glob("*"):
        if upload.stat().st_mtime < before.timestamp():
            shutil.rmtree(upload, ignore_errors=True)
    return pruned


async def apply_retention(runtime: Runtime) -> None:
    """Prune to [storage] retention_days, if that is set, at most once an hour."""
    if (days := runtime.workspace.config.storage.retention_days) and time.time() - runtime.pruned_at > RETENTION_EVERY:
        runtime.pruned_at = time.time()
        await runtime.stored(prune, days)
