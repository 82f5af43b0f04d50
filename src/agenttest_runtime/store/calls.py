"""Calls and their grades in the store."""

import json
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import batched
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Text, cast, func, select, update

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import AgentTestError, NotFoundError
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.store import recordings, runs, standing
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import BODIES, CALLS, GRADES, RUNS, WORDS


@dataclass
class Place:
    """What a call belongs to. An imported call has only an agent."""

    agent: str
    run_id: str | None = None
    test: str | None = None
    via: str = ""
    variant: str = ""
    attempt: int = 1
    repeat: int = 1
    version: str = ""
    agent_hash: str = ""
    test_hash: str = ""
    case_hash: str = ""


@dataclass
class Finished:
    call: Call
    grade: Grade | None
    place: Place
    case: dict[str, Any] | None = None


def add(database: Database, batch: Sequence[Finished]) -> list[str]:
    """Store calls, all or none, and return their ids. One that is there already is left alone and keeps its id."""
    for each in batch:
        _share_recording(database, each.call)
    bodies = {each.call.id: _json(database, each.call) for each in batch}
    grades = {each.call.id: _json(database, each.grade) for each in batch if each.grade}
    with database.writing() as connection:
        ids, new = _sort_out(connection, batch)
        if not new:
            return ids
        connection.execute(CALLS.insert(), [_row(database, each) for each in new])
        connection.execute(BODIES.insert(), [{"id": each.call.id, "body": bodies[each.call.id]} for each in new])
        connection.execute(WORDS.insert(), [_words(database, each.call) for each in new])
        if graded := [{"call_id": each.call.id, "body": grades[each.call.id]} for each in new if each.grade]:
            connection.execute(GRADES.insert(), graded)
        database.keep_snapshots(connection, {each.place.case_hash: each.case for each in new if each.case})
        passed = Counter(each.place.run_id for each in new if each.grade and each.grade.status == "passed")
        for run_id, count in Counter(each.place.run_id for each in new if each.place.run_id).items():
            counts = {"finished": RUNS.c.finished + count, "passed": RUNS.c.passed + passed[run_id]}
            connection.execute(update(RUNS).where(RUNS.c.id == run_id).values(counts))
            standing.refresh(
                database, connection, run_id, {e.place.test for e in new if e.place.run_id == run_id and e.place.test}
            )
    return ids


def _share_recording(database: Database, call: Call) -> None:
    try:
        if call.recording:
            recordings.share(database.workspace, call.recording)
    except AgentTestError as error:
        call.metadata["recording_not_shared"] = f"It stays on {socket.gethostname()}. {error}"


def _sort_out(connection: Connection, batch: Sequence[Finished]) -> tuple[list[str], list[Finished]]:
    """The id that each call has in the store, and the calls that are not there yet."""
    c = CALLS.c
    known: dict[Any, str] = {}
    for some in in_chunks(batch):
        known |= {
            found: found for found in connection.scalars(select(c.id).where(c.id.in_([each.call.id for each in some])))
        }
        for agent in {each.place.agent for each in some if each.call.external_id}:
            same = select(c.external_id, c.id).where(
                c.agent == agent, c.external_id.in_([e.call.external_id for e in some])
            )
            known |= {(agent, external): found for external, found in connection.execute(same)}
    ids, new = [], []
    for each in batch:
        key = (each.place.agent, each.call.external_id) if each.call.external_id else each.call.id
        if key not in known:
            known[key] = each.call.id
            new.append(each)
        ids.append(known[key])
    return ids, new


def in_chunks(items: Iterable[Any], size: int = 500) -> Iterable[list[Any]]:
    """Databases limit the parameters of one statement."""
    return map(list, batched(items, size, strict=False))


def _json(database: Database, record: BaseModel) -> str:
    text = record.model_dump_json()
    if database.secrets.mask(text) == text:
        return text
    return json.dumps(database.secrets.mask_json(json.loads(text)))


def _text(database: Database, text: str) -> str:
    return database.secrets.mask(text).replace("\0", "")  # PostgreSQL's text cannot hold NUL


def _words(database: Database, call: Call) -> dict[str, str]:
    return {"id": call.id, "words": _text(database, "\n".join(turn.text for turn in call.turns)).casefold()}


def _listed(names: Iterable[str]) -> str:
    """Names in one column, so that `LIKE '%|name|%'` finds one."""
    return "".join(f"|{name}|" for name in dict.fromkeys(names))


def _verdict(database: Database, grade: Grade | None) -> dict[str, Any]:
    if grade is None:
        return {"status": None, "blame": None, "reason": None, "failed_metrics": ""}
    failed = _listed(name for name, metric in grade.metrics.items() if metric.status == "failed")
    return {
        "status": grade.status,
        "blame": grade.blame,
        "reason": _text(database, grade.reason),
        "failed_metrics": failed,
    }


def _row(database: Database, each: Finished) -> dict[str, Any]:
    call = each.call
    copied = {
        name: getattr(call, name) for name in ("id", "source", "external_id", "started_at", "duration_ms", "end_reason")
    }
    tools = _text(database, _listed(made.name for made in call.tool_calls))
    return {**vars(each.place), **copied, **_verdict(database, each.grade), "tools": tools}


def get(database: Database, call_id: str) -> Finished:
    """A call with its newest grade."""
    with database.reading() as connection:
        return _get(connection, call_id)


def get_many(database: Database, call_ids: Iterable[str]) -> list[Finished]:
    """Calls in the order asked for. Ids that are not in the store are left out."""
    with database.reading() as connection:
        return [found for some in in_chunks(call_ids) for found in _load(connection, some)]


def _get(connection: Connection, call_id: str) -> Finished:
    if found := _load(connection, [call_id]):
        return found[0]
    raise NotFoundError(f"There is no call '{call_id[:60]}'. get_run and list_calls give call ids.")


def _load(connection: Connection, ids: list[str]) -> list[Finished]:
    place = [CALLS.c[field.name] for field in fields(Place)]
    rows = connection.execute(
        select(CALLS.c.id, BODIES.c.body, *place).join(BODIES, BODIES.c.id == CALLS.c.id).where(CALLS.c.id.in_(ids))
    )
    found = {call_id: Finished(Call.model_validate_json(body), None, Place(*rest)) for call_id, body, *rest in rows}
    graded = select(GRADES.c.call_id, GRADES.c.body).where(GRADES.c.call_id.in_(ids)).order_by(GRADES.c.id)
    for call_id, body in {call_id: body for call_id, body in connection.execute(graded)}.items():  # noqa: C416
        found[call_id].grade = Grade.model_validate_json(body)
    return [found[call_id] for call_id in ids if call_id in found]


def add_grade(database: Database, call_id: str, make: Callable[[Finished], Grade]) -> Finished:
    """Add the grade that `make` derives from the call as it now stands, and update all that follows from it."""
    with database.writing() as connection:
        stored = _get(connection, call_id)
        stored.grade = make(stored)
        connection.execute(GRADES.insert(), {"call_id": call_id, "body": _json(database, stored.grade)})
        connection.execute(update(CALLS).where(CALLS.c.id == call_id).values(_verdict(database, stored.grade)))
        if run_id := stored.place.run_id:
            standing.refresh(database, connection, run_id, {stored.place.test} if stored.place.test else set())
            runs.recount(connection, run_id)
    return stored


def replace_call(database: Database, call_id: str, change: Callable[[Call], None]) -> Call:
    """Add evidence that came late, such as a trace, to a stored call."""
    with database.writing() as connection:
        call = _get(connection, call_id).call
        change(call)
        connection.execute(update(BODIES).where(BODIES.c.id == call_id).values(body=_json(database, call)))
        connection.execute(update(WORDS).where(WORDS.c.id == call_id).values(_words(database, call)))
        tools = _text(database, _listed(made.name for made in call.tool_calls))
        connection.execute(update(CALLS).where(CALLS.c.id == call_id).values(tools=tools))
    return call


def find(
    database: Database,
    limit: int,
    before: str | None = None,
    columns: Sequence[str] = ("id", "status"),
    /,
    *,
    tool: str | None = None,
    failed_metric: str | None = None,
    text: str | None = None,
    **equal: str | None,
) -> list[Any]:
    """These `columns` of `calls`, newest first. `equal` gives values that columns must have.

    `started_at` may come as ISO 8601 text.
    """
    c = CALLS.c
    wanted = [c[name] == value for name, value in equal.items() if value is not None]
    for column, name in ((c.tools, tool), (c.failed_metrics, failed_metric)):
        if name:
            wanted.append(column.contains(_listed([name]), autoescape=True))
    if before:
        wanted.append(c.id < before)
    if text:
        position = func.instr if database.sqlite else func.strpos
        said = select(WORDS.c.id).where(position(WORDS.c.words, _text(database, text).casefold()) > 0)
        if wanted:  # a scalar subquery, which SQLite leaves until the words have matched
            said = said.where(select(c.id).where(c.id == WORDS.c.id, *wanted).scalar_subquery().is_not(None))
        wanted = [c.id.in_(said.order_by(WORDS.c.id.desc()).limit(limit).correlate(None))]
    # SQLAlchemy takes as long to parse SQLite's times as SQLite takes to find the rows.
    unparsed = {"started_at": (cast(c.started_at, Text) + "Z").label("started_at")} if database.sqlite else {}
    query = select(*(unparsed.get(name, c[name]) for name in columns)).where(*wanted).order_by(c.id.desc()).limit(limit)
    with database.reading() as connection:
        return list(connection.execute(query).all())
