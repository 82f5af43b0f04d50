"""The tables. Changing one needs a migration in migrations/versions/, and `HEAD` set to it."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, MetaData, Table, Text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from agenttest_runtime.record import now

HEAD = "0001"


class Row(SQLModel, registry=registry()):
    """A registry of our own, so that our tables never mix with those of a program that uses the SDK."""


METADATA: MetaData = Row.metadata


class RunRow(Row, table=True):
    __tablename__ = "runs"
    __table_args__ = (Index("runs_by_agent", "agent", "id"), Index("runs_by_status", "status"))

    id: str = Field(primary_key=True)
    kind: str = "tests"
    agent: str
    suite: str | None = None
    via: str | None = None
    version: str | None = None
    build: str | None = None
    agent_hash: str | None = None
    fingerprint: str | None = None
    plan_hash: str | None = None
    status: str = "running"
    note: str | None = None
    total: int = 0
    finished: int = 0
    passed: int = 0
    started_at: datetime = Field(default_factory=now)
    ended_at: datetime | None = None
    owner: str | None = None
    lease_until: float = 0
    cancel: bool = False
    reserved_calls: int = 0
    data: dict[str, Any] | None = Field(default=None, sa_type=JSON)


class CallRow(Row, table=True):
    """What lists and roll-ups read. The verdict here repeats the call's newest grade."""

    __tablename__ = "calls"
    __table_args__ = (
        Index("calls_by_run", "run_id", "test"),
        Index("calls_by_agent", "agent", "id"),
        Index("calls_by_status", "status", "id"),
        Index("calls_by_test", "test", "id"),
        Index("calls_by_identity", "agent", "external_id", unique=True),
    )

    id: str = Field(primary_key=True)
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
    source: str
    external_id: str | None = None
    started_at: datetime
    duration_ms: int | None = None
    end_reason: str
    status: str | None = None
    blame: str | None = None
    reason: str | None = None
    tools: str = ""
    failed_metrics: str = ""


class CallBody(Row, table=True):
    __tablename__ = "call_bodies"

    id: str = Field(primary_key=True)
    body: str = Field(sa_type=Text)


class CallWords(Row, table=True):
    """What was said, in lower case. It stands apart, in the order of the ids, so that a search reads nothing else."""

    __tablename__ = "call_words"
    __table_args__ = {"sqlite_with_rowid": False}

    id: str = Field(primary_key=True)
    words: str = Field(sa_type=Text)


class GradeRow(Row, table=True):
    __tablename__ = "grades"
    __table_args__ = (Index("grades_by_call", "call_id", "id"),)

    id: int | None = Field(default=None, primary_key=True)
    call_id: str
    body: str = Field(sa_type=Text)


class Snapshot(Row, table=True):
    """A resolved definition, under the hash of its content."""

    __tablename__ = "snapshots"

    hash: str = Field(primary_key=True)
    body: str = Field(sa_type=Text)


class LatestRow(Row, table=True):
    """The newest result of each test on each version of an agent, which badges read."""

    __tablename__ = "latest"

    agent: str = Field(primary_key=True)
    agent_hash: str = Field(primary_key=True)
    test: str = Field(primary_key=True)
    via: str = Field(primary_key=True)
    variant: str = Field(primary_key=True)
    version: str
    test_hash: str
    run_id: str
    status: str
    passed: int
    repeat: int


class Item(Row, table=True):
    """Small things with a state: approvals, suggestions and the like."""

    __tablename__ = "items"
    __table_args__ = (Index("items_by_agent", "kind", "agent", "state"),)

    kind: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    agent: str = ""
    state: str = ""
    made_at: datetime = Field(default_factory=now)
    body: dict[str, Any] = Field(sa_type=JSON)


def _table(name: str) -> Table:
    return METADATA.tables[name]


RUNS, CALLS, BODIES, GRADES = _table("runs"), _table("calls"), _table("call_bodies"), _table("grades")
WORDS, SNAPSHOTS, LATEST, ITEMS = _table("call_words"), _table("snapshots"), _table("latest"), _table("items")
