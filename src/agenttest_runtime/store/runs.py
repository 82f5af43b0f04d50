"""Runs in the store: their leases, cancelling, the cap on calls, and closing them."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, func, select, update

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.errors import Blame, NotFoundError
from agenttest_runtime.grading.results import Status, roll_up
from agenttest_runtime.record import now
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import CALLS, RUNS
from agenttest_runtime.store.tables import RunRow as RunRow

LEASE_SECONDS = 20
INTERRUPTED = "The run was interrupted before it finished. Run it again, or only what is left with rerun."
CUT_SHORT = "The run stopped during this attempt."

Ending = Literal["finished", "cancelled", "interrupted"]
Attempted = tuple[str, str, int, str, Status, Blame | None, str | None, bool]
"""Test, variant, attempt, call id, status, blame, reason, and whether the run's end cut it short."""


def _machine() -> str:
    """Process ids can be compared only within one host and, on Linux, one namespace."""
    with suppress(OSError):
        return f"{socket.gethostname()}/{Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _alive(owner: str | None, lease_until: float) -> bool:
    machine, _, pid = (owner or "").rpartition(" ")
    if machine == _machine() and os.name == "posix":
        if int(pid) == os.getpid():
            return True
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
    return lease_until > time.time()


def close_dead(database: Database) -> None:
    """Close the runs whose process has gone. Their finished attempts stay."""
    running = select(RUNS.c.id, RUNS.c.owner, RUNS.c.lease_until).where(RUNS.c.status == "running")
    with database.reading() as connection:
        if all(_alive(owner, until) for _, owner, until in connection.execute(running).all()):
            return
    with database.writing() as connection:
        for run_id, owner, until in connection.execute(running).all():
            if not _alive(owner, until):
                _close(connection, run_id, "interrupted", None, None)


def begin(database: Database, row: RunRow, plan: Any = None, bundle: Any = None) -> str:
    """Record a new run. If one with the same fingerprint is going, return its id instead."""
    close_dead(database)
    row.owner, row.lease_until = f"{_machine()} {os.getpid()}", time.time() + LEASE_SECONDS
    row.plan_hash = content_hash(plan) if plan else None
    same = select(RUNS.c.id).where(RUNS.c.status == "running", RUNS.c.fingerprint == row.fingerprint, ~RUNS.c.cancel)
    with database.writing() as connection:
        if row.fingerprint and (going := connection.scalar(same)):
            return str(going)
        snapshots = {row.plan_hash: plan, row.agent_hash: bundle}
        database.keep_snapshots(connection, {key: data for key, data in snapshots.items() if key and data})
        connection.execute(RUNS.insert(), vars(row))
    return row.id


def renew(database: Database, run_id: str, data: dict[str, Any] | None = None) -> bool:
    """Extend the lease. Returns whether someone has asked for the run to be cancelled."""
    # A run that was taken for dead, because the database was away or the machine slept, is going again.
    alive = {"lease_until": time.time() + LEASE_SECONDS, "status": "running", "ended_at": None, "note": None}
    changes = alive if data is None else {**alive, "data": data}
    with database.writing() as connection:
        return bool(connection.scalar(update(RUNS).where(RUNS.c.id == run_id).values(changes).returning(RUNS.c.cancel)))


def reserve(database: Database, run_id: str, wanted: int, cap: int) -> int:
    """Hold up to `wanted` of the `cap` on concurrent calls for as long as the run is going."""
    close_dead(database)
    others = select(func.sum(RUNS.c.reserved_calls)).where(RUNS.c.status == "running", RUNS.c.id != run_id)
    with database.writing() as connection:
        got = max(0, min(wanted, cap - int(connection.scalar(others) or 0)))
        connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(reserved_calls=got))
    return got


def request_cancel(database: Database, run_id: str) -> None:
    with database.writing() as connection:
        connection.execute(update(RUNS).where(RUNS.c.id == run_id, RUNS.c.status == "running").values(cancel=True))


def close(
    database: Database, run_id: str, ending: Ending, note: str | None = None, data: dict[str, Any] | None = None
) -> None:
    """A run that has no attempts of its own, such as a load test, gives its verdict as `data["status"]`."""
    with database.writing() as connection:
        _close(connection, run_id, ending, note, data)


def _close(connection: Connection, run_id: str, ending: Ending, note: str | None, data: dict[str, Any] | None) -> None:
    changes: dict[str, Any] = {"ended_at": now(), "note": (note or INTERRUPTED) if ending == "interrupted" else note}
    if data is not None:
        changes["data"] = data
    changes["status"] = (
        "cancelled" if ending == "cancelled" else _verdict(connection, run_id, ending == "interrupted", data)
    )
    connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(changes))


def _verdict(connection: Connection, run_id: str, interrupted: bool, data: dict[str, Any] | None) -> Status:
    statuses = list(connection.scalars(select(CALLS.c.status).where(CALLS.c.run_id == run_id).distinct()))
    return roll_up([*statuses, (data or {}).get("status", ""), "error" if interrupted else ""])


def recount(connection: Connection, run_id: str) -> None:
    """Bring a run into line with a call that was graded again."""
    run = connection.execute(select(RUNS).where(RUNS.c.id == run_id)).one()
    passed = select(func.count()).where(CALLS.c.run_id == run_id, CALLS.c.status == "passed")
    changes: dict[str, Any] = {"passed": connection.scalar(passed)}
    if run.status not in ("running", "cancelled"):
        changes["status"] = _verdict(connection, run_id, run.finished < run.total, run.data)
    connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(changes))


def get(database: Database, run_id: str) -> RunRow:
    close_dead(database)
    with database.reading() as connection:
        row = connection.execute(select(RUNS).where(RUNS.c.id == run_id)).mappings().first()
    if row is None:
        raise NotFoundError(f"There is no run '{run_id[:60]}'. list_runs shows the ones there are.")
    return RunRow(**row)


def with_attempts(database: Database, run_id: str) -> tuple[RunRow, dict[str, Any], list[Attempted]]:
    """A run, what it planned, and its finished attempts."""
    row, c = get(database, run_id), CALLS.c
    columns = c.test, c.variant, c.attempt, c.id, c.status, c.blame, c.reason, c.reason == CUT_SHORT
    with database.reading() as connection:
        attempts: Any = connection.execute(select(*columns).where(c.run_id == run_id, c.test.is_not(None))).all()
    return row, database.snapshot(row.plan_hash) if row.plan_hash else {}, attempts


def find(database: Database, limit: int, before: str | None = None, **equal: str | None) -> list[RunRow]:
    """Runs, newest first, whose columns have the given values."""
    close_dead(database)
    query = select(*(column for column in RUNS.c if column.name != "data")).order_by(RUNS.c.id.desc()).limit(limit)
    query = query.where(*(RUNS.c[name] == value for name, value in equal.items() if value is not None))
    with database.reading() as connection:
        return [
            RunRow(**row) for row in connection.execute(query.where(RUNS.c.id < before) if before else query).mappings()
        ]


def going(database: Database, run_ids: list[str]) -> set[str]:
    """Those of these runs that have not been closed."""
    c = RUNS.c
    with database.reading() as connection:
        return set(connection.scalars(select(c.id).where(c.id.in_(run_ids), c.status == "running")))
