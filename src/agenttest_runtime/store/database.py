"""Opening the database, and its transactions. Store functions take a `Database` first, and block."""

import json
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, func, inspect, make_url, select, text
from sqlalchemy.exc import DBAPIError

from agenttest_runtime.definitions.base import canonical
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotFoundError, StorageError, needs_extra, shorten
from agenttest_runtime.safety.secrets import Secrets
from agenttest_runtime.store.tables import GRADES, HEAD, METADATA, RUNS, SNAPSHOTS

BUSY_SECONDS = 30
REMEMBERED = 16
_WRITE_LOCK = 0x6167656E  # PostgreSQL advisory lock


class Database:
    def __init__(self, workspace: Workspace, secrets: Secrets) -> None:
        self.workspace, self.secrets = workspace, secrets
        self.engine = _engine(workspace)
        self.sqlite = self.engine.dialect.name == "sqlite"
        self._derived: tuple[object, dict[Hashable, Any]] = None, {}
        self._one_writer = threading.Lock()  # SQLite makes a blocked writer sleep and poll, so our threads queue here
        if self.sqlite:
            event.listen(self.engine, "connect", _set_up_sqlite)
        self._migrate()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            detail = shorten(str(getattr(error, "orig", error)))
            where = self.engine.url.database if self.sqlite else self.engine.url.render_as_string()
            raise StorageError(
                f"The database {where} failed ({detail}). Check that it is reachable and has disk space."
            ) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction with no other writer beside it, in any process."""
        with self._one_writer if self.sqlite else nullcontext(), self.reading() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.sqlite else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
            )
            yield connection
            connection.commit()

    def insert(self, table: Table) -> Any:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return import_module(f"sqlalchemy.dialects.{self.engine.dialect.name}").insert(table)

    def until_results_change[T](self, key: Hashable, work_out: Callable[[], T]) -> T:
        """Reuse a value that follows from the verdicts, until any process adds or prunes one."""
        marks = func.max(GRADES.c.id), func.max(RUNS.c.id), func.count(RUNS.c.id)
        with self.reading() as connection:
            state = connection.execute(select(*(select(mark).scalar_subquery() for mark in marks))).one()
        seen, values = self._derived
        if seen != state or len(values) > REMEMBERED:
            seen, values = self._derived = state, {}
        if key not in values:
            values[key] = work_out()
        return cast(T, values[key])

    def keep_snapshots(self, connection: Connection, snapshots: dict[str, Any]) -> None:
        if snapshots:
            rows = [{"hash": key, "body": canonical(self.secrets.mask_json(data))} for key, data in snapshots.items()]
            connection.execute(self.insert(SNAPSHOTS).on_conflict_do_nothing(), rows)

    def snapshot(self, key: str) -> Any:
        with self.reading() as connection:
            body = connection.scalar(select(SNAPSHOTS.c.body).where(SNAPSHOTS.c.hash == key))
        if body is None:
            raise NotFoundError("The definitions that this result used are not in the database. Run the test again.")
        return json.loads(body)

    def _migrate(self) -> None:
        with self.reading() as connection:
            if _revision(connection) == HEAD:
                return
        with self.writing() as connection:
            if (revision := _revision(connection)) is None:
                # A new database skips Alembic, which is slow to import. A test holds the two ways to the same result.
                METADATA.create_all(connection)
                connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
                connection.execute(text("INSERT INTO alembic_version VALUES (:head)"), {"head": HEAD})
            elif revision > HEAD:
                raise AgentTestError("A newer agenttest wrote this workspace's database. Upgrade agenttest to open it.")
            elif revision < HEAD:
                upgrade(connection)


def _engine(workspace: Workspace) -> Engine:
    given = os.environ.get("AGENTTEST_DATABASE_URL") or workspace.config.storage.url
    if not given:
        url = URL.create("sqlite", database=str(workspace.data_folder / "agenttest.db"))
        return create_engine(url, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS})
    if not re.match(r"postgres(ql)?(\+psycopg)?://", given):
        raise DefinitionError("The database URL must start with postgresql://. Leave it out to use SQLite.")
    with needs_extra("team"):
        url = make_url(given).set(drivername="postgresql+psycopg")
        return create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args={"connect_timeout": 10})


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `writing` begins transactions itself
    give_up = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:  # two processes that create the file at once are not made to wait
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous=NORMAL")
