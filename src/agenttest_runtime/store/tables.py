"""The tables. Changing one needs a migration in migrations/versions/, and `HEAD` set to it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Index, MetaData, Table

from agenttest_runtime.record import now
from agenttest_runtime.store.columns import LongText, columns_of

HEAD = "0001"
METADATA = MetaData()


@dataclass(kw_only=True)
class RunRow:
    id: str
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
    started_at: datetime = field(default_factory=now)
    ended_at: datetime | None = None
    owner: str | None = None
    lease_until: float = 0
    cancel: bool = False
    reserved_calls: int = 0
    data: dict[str, Any] | None = None


@dataclass(kw_only=True)
class CallRow:
    """What lists and roll-ups read. The verdict here repeats the call's newest grade."""

    id: str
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


@dataclass(kw_only=True)
class CallBody:
    id: str
    body: LongText


@dataclass(kw_only=True)
class CallWords:
    """What was said, in lower case. It stands apart, in the order of the ids, so that a search reads nothing else."""

    id: str
    words: LongText


@dataclass(kw_only=True)
class GradeRow:
    id: int
    call_id: str
    body: LongText


@dataclass(kw_only=True)
class Snapshot:
    """A resolved definition, under the hash of its content."""

    hash: str
    body: LongText


@dataclass(kw_only=True)
class LatestRow:
    """The newest result of each test on each version of an agent, which badges read."""

    agent: str
    agent_hash: str
    test: str
    via: str
    variant: str
    version: str
    test_hash: str
    run_id: str
    status: str
    passed: int
    repeat: int


@dataclass(kw_only=True)
class Item:
    """Small things with a state: approvals, suggestions and the like."""

    kind: str
    id: str
    agent: str = ""
    state: str = ""
    made_at: datetime = field(default_factory=now)
    body: dict[str, Any]


def _table(name: str, row: type[Any], *indexes: Index, key: tuple[str, ...] = ("id",), **options: Any) -> Table:
    return Table(name, METADATA, *columns_of(row, key), *indexes, **options)


RUNS = _table("runs", RunRow, Index("runs_by_agent", "agent", "id"), Index("runs_by_status", "status"))
CALLS = _table(
    "calls",
    CallRow,
    Index("calls_by_run", "run_id", "test"),
    Index("calls_by_agent", "agent", "id"),
    Index("calls_by_status", "status", "id"),
    Index("calls_by_test", "test", "id"),
    Index("calls_by_identity", "agent", "external_id", unique=True),
)
BODIES = _table("call_bodies", CallBody)
WORDS = _table("call_words", CallWords, sqlite_with_rowid=False)
GRADES = _table("grades", GradeRow, Index("grades_by_call", "call_id", "id"))
SNAPSHOTS = _table("snapshots", Snapshot, key=("hash",))
LATEST = _table("latest", LatestRow, key=("agent", "agent_hash", "test", "via", "variant"))
ITEMS = _table("items", Item, Index("items_by_agent", "kind", "agent", "state"), key=("kind", "id"))
