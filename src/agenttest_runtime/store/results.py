"""Reading many results at once, for reports and comparisons."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import case, func, select

from agenttest_runtime.errors import Blame
from agenttest_runtime.grading.results import Grade, Status
from agenttest_runtime.store import runs
from agenttest_runtime.store.calls import in_chunks
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import CALLS, GRADES, RUNS


class Tried(NamedTuple):
    """One stored attempt."""

    test: str
    via: str
    variant: str
    id: str
    status: Status
    blame: Blame | None
    reason: str = ""
    attempt: int = 1
    repeat: int = 1
    run_id: str = ""
    test_hash: str = ""
    duration_ms: int | None = None
    tools: str = ""


_COLUMNS = [CALLS.c[name] for name in Tried._fields]
_COUNTS = CALLS.c.test.is_not(None), CALLS.c.reason != runs.CUT_SHORT


def of_run(database: Database, run_id: str, test: str | None = None) -> list[Tried]:
    query = select(*_COLUMNS).where(CALLS.c.run_id == run_id, CALLS.c.test == test if test else _COUNTS[0])
    with database.reading() as connection:
        return list(map(Tried._make, connection.execute(query.order_by(CALLS.c.attempt))))


def newest(database: Database, agent: str, before: str | None = None, **equal: str | None) -> list[Tried]:
    """Each test's attempts in the newest run that settled it, among the runs whose columns have the given values.

    A run that could not try a test does not clear its failure.
    """
    c = CALLS.c
    which = c.test, c.via, c.variant
    chosen = select(RUNS.c.id).where(RUNS.c.agent == agent, RUNS.c.kind == "tests")
    chosen = chosen.where(*(RUNS.c[name] == value for name, value in equal.items() if value is not None))
    went_wrong = func.count().filter(c.status.in_(["failed", "error"])) > 0
    tried = func.count().filter(c.status != "invalid") > 0
    settled = (
        select(*which, c.run_id, went_wrong.label("wrong"), tried.label("tried"))
        .where(c.run_id.in_(chosen.where(RUNS.c.id < before) if before else chosen), *_COUNTS)
        .group_by(*which, c.run_id)
        .having((func.count() >= func.max(c.repeat)) | went_wrong)
        .subquery()
    )
    keys = list(settled.c)[:3]
    last_of_all = func.max(settled.c.run_id)
    last_wrong, last_tried = last_of_all.filter(settled.c.wrong), last_of_all.filter(settled.c.tried)
    counting = case((last_wrong == last_tried, last_wrong), else_=last_of_all)
    last = select(*keys, counting.label("run_id")).group_by(*keys).subquery()
    same = [c[column.name] == column for column in last.c]
    with database.reading() as connection:
        return list(map(Tried._make, connection.execute(select(*_COLUMNS).where(*same, *_COUNTS).order_by(c.id))))


def grades(database: Database, call_ids: Iterable[str]) -> Iterator[tuple[str, Grade]]:
    """Each call's newest grade, a few at a time."""
    c = GRADES.c
    for some in in_chunks(call_ids):
        with database.reading() as connection:
            rows: Any = connection.execute(select(c.call_id, c.body).where(c.call_id.in_(some)).order_by(c.id)).all()
        for call_id, body in dict(rows).items():
            yield call_id, Grade.model_validate_json(body)


def builds(database: Database, agent: str) -> dict[str, str]:
    """The build label of each of an agent's runs that has one."""
    query = select(RUNS.c.id, RUNS.c.build).where(RUNS.c.agent == agent, RUNS.c.build.is_not(None))
    with database.reading() as connection:
        rows: Any = connection.execute(query).all()
    return dict(rows)


def pulse(database: Database) -> tuple[str, bool]:
    """A stamp that changes when results do, and whether any run is going."""
    runs.close_dead(database)
    going = select(func.count()).where(RUNS.c.status == "running")
    with database.reading() as connection:
        marks = [connection.scalar(select(func.max(column))) for column in (RUNS.c.id, CALLS.c.id, GRADES.c.id)]
        count = connection.scalar(going)
    return "-".join(map(str, [*marks, count])), bool(count)
