"""The newest result of each test, kept up as attempts are stored, so that badges never scan the calls."""

from collections import defaultdict
from collections.abc import Collection
from itertools import batched
from typing import Any

from sqlalchemy import Connection, and_, select

from agenttest_runtime.grading.results import roll_up
from agenttest_runtime.runs.stamps import Stamps, split
from agenttest_runtime.store import runs
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import CALLS, LATEST, RUNS

Latest = tuple[str, str, str, str, str, int, int, str]
"""Test, its stamp, connection, variant, status, attempts passed, attempts planned, run id."""

_KEY = ("agent", "agent_hash", "test", "via", "variant")
_COPIED = (*_KEY, "version", "test_hash", "run_id", "repeat")


def refresh(database: Database, connection: Connection, run_id: str, tests: set[str]) -> None:
    """A test that the run has not settled yet keeps its earlier result. One that it could not try keeps a failure."""
    c = CALLS.c
    attempts: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for names in batched(sorted(tests), 500, strict=False):
        query = select(c.status, *(c[name] for name in _COPIED))
        query = query.where(c.run_id == run_id, c.test.in_(names), c.reason != runs.CUT_SHORT)
        for status, *case in connection.execute(query):
            attempts[tuple(case)].append(status)
    rows = [
        {**dict(zip(_COPIED, case, strict=True)), "status": roll_up(statuses), "passed": statuses.count("passed")}
        for case, statuses in attempts.items()
        if len(statuses) >= case[-1] or roll_up(statuses) in ("failed", "error")
    ]
    if rows:
        insert = database.insert(LATEST)
        changes = {name: insert.excluded[name] for name in rows[0] if name not in _KEY}
        newer = LATEST.c.run_id <= insert.excluded.run_id
        untried = and_(insert.excluded.status == "invalid", LATEST.c.test_hash == insert.excluded.test_hash)
        replaces = newer & ~(untried & ((LATEST.c.status == "failed") | (LATEST.c.status == "error")))
        connection.execute(insert.on_conflict_do_update(index_elements=_KEY, set_=changes, where=replaces), rows)


def partly_run(database: Database, results: Collection[tuple[str, str, str, str]]) -> set[str]:
    """Of results, each a test, connection, variant and run: the tests that lack a variant which their run planned."""
    have = {result[:3] for result in results}
    tests_of: dict[tuple[str, str], set[str]] = defaultdict(set)
    for test, via, variant, run_id in results:
        if variant:
            tests_of[run_id, via].add(test)
    partial = set()
    for (run_id, via), tests in tests_of.items():
        with database.reading() as connection:
            plan_hash = connection.scalar(select(RUNS.c.plan_hash).where(RUNS.c.id == run_id))
        planned = database.snapshot(plan_hash)["entries"] if plan_hash else ()
        partial |= {test for test, variant, _ in planned if test in tests and (test, via, variant) not in have}
    return partial


def pruned_failures(database: Database, agent: str, agent_hash: str) -> list[tuple[str, str]]:
    """The tests, with their stamps, that have a newest result which did not pass and whose calls have been deleted."""
    c = LATEST.c
    query = select(c.test, c.test_hash).where(c.agent == agent, c.agent_hash == agent_hash, c.status != "invalid")
    with database.reading() as connection:
        rows: Any = connection.execute(query.where(c.run_id.not_in(select(RUNS.c.id)))).all()
    return list(rows)


def latest(
    database: Database, agent: str, agent_hash: str, stamps: Stamps
) -> tuple[dict[tuple[str, str], tuple[str, list[Latest]]], set[tuple[str, str]]]:
    """By test and its hash: its status over every connection and variant, and the results behind that.

    Then the tests with a result that was left out, because a definition that shaped it has changed.
    """
    c = LATEST.c
    query = select(c.test, c.test_hash, c.via, c.variant, c.status, c.passed, c.repeat, c.run_id)

    def read() -> Any:
        with database.reading() as connection:
            return connection.execute(query.where(c.agent == agent, c.agent_hash == agent_hash)).all()

    used = database.until_results_change(("used", agent, agent_hash), lambda: {split(row[1])[1] for row in read()})
    changed = frozenset(others for others in used if not stamps.hold(others))

    def work_out() -> tuple[dict[tuple[str, str], tuple[str, list[Latest]]], set[tuple[str, str]]]:
        results: dict[tuple[str, str], list[Any]] = defaultdict(list)
        outdated = set()
        for row in read():
            test_hash, others = split(row[1])
            if others in changed:
                outdated.add((row[0], test_hash))
            else:
                results[row[0], test_hash].append(row)
        partial = partly_run(database, [(row[0], *row[2:4], row[7]) for rows in results.values() for row in rows])
        found = {}
        for key, rows in results.items():
            # A connection that cannot run a test says nothing against the ones that can. A variant that cannot does.
            ran = {row[7] for row in rows if row[4] != "invalid"}
            status: str = roll_up([row[4] for row in rows if row[7] in ran] or ["invalid"])
            if status == "passed" and key[0] in partial:
                status = "stale" if key in outdated else "not_run"
            found[key] = status, rows
        return found, outdated

    return database.until_results_change(("standing", agent, agent_hash, changed), work_out)


def on_other_drafts(database: Database, agent: str, agent_hash: str) -> set[tuple[str, str]]:
    """The tests, with their hashes, that ran before the draft last changed."""
    c = LATEST.c
    query = select(c.test, c.test_hash).where(c.agent == agent, c.agent_hash != agent_hash).distinct()

    def work_out() -> set[tuple[str, str]]:
        with database.reading() as connection:
            return {(test, split(stamp)[0]) for test, stamp in connection.execute(query)}

    return database.until_results_change(("other drafts", agent, agent_hash), work_out)


def progress(database: Database, agent: str, agent_hash: str) -> tuple[int, int] | None:
    """Attempts finished and planned, over the runs that are going on this version."""
    runs.close_dead(database)
    c = RUNS.c
    query = select(c.finished, c.total).where(
        c.status == "running", c.kind == "tests", c.agent == agent, c.agent_hash == agent_hash
    )
    with database.reading() as connection:
        going = connection.execute(query).all()
    return (sum(row[0] for row in going), sum(row[1] for row in going)) if going else None
