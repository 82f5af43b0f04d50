"""Who is asking. An assistant gets short replies and short waits, and needs the user's approval for some work."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from agenttest_runtime.errors import DefinitionError

Wait = Annotated[
    float | None, Field(ge=0, le=86_400, description="Seconds to wait for the end. The work goes on after.")
]
Cursor = Annotated[str | None, Field(description="next_cursor of the last reply.")]
Limit = Annotated[int | None, Field(ge=1, le=100_000, description="Rows to return, however long that is.")]


@dataclass(frozen=True)
class Surface:
    assistant: bool = False
    """Is held to [approve], and is named as the maker of what it writes."""
    confined: bool = False
    """Reaches only the files of the workspace and of [allow] paths."""
    reply_bytes: int | None = None
    wait_seconds: float | None = None
    approved: str | None = None
    """The key of the work that the user has just agreed to."""
    progress: Callable[[int, int], Awaitable[None]] | None = None
    """Told how much of how much has finished, during a wait."""


PERSON = Surface()
REMOTE = Surface(confined=True)
ASSISTANT = Surface(assistant=True, confined=True, reply_bytes=7400, wait_seconds=10)

_current: ContextVar[Surface] = ContextVar("surface", default=PERSON)


def surface() -> Surface:
    return _current.get()


@contextmanager
def asked_by(who: Surface) -> Iterator[None]:
    token = _current.set(who)
    try:
        yield
    finally:
        _current.reset(token)


def patience(wait_seconds: float | None) -> float | None:
    """How long to wait for long work. None is until it ends."""
    return surface().wait_seconds if wait_seconds is None else wait_seconds


def size_of(reply: BaseModel) -> int:
    return len(reply.model_dump_json(exclude_none=True).encode())


def one_page[M: BaseModel](
    rows: Iterable[M], limit: int | None = None, beside: BaseModel | None = None
) -> tuple[list[M], bool]:
    """The rows that fit in a reply `beside` the rest of it, or `limit` of them, and whether more remain."""
    room = None if limit else surface().reply_bytes
    if room is not None and beside is not None:
        room -= size_of(beside)
    page: list[M] = []
    for row in rows:
        if room is not None:
            room -= size_of(row) + 1
        if len(page) == limit or (page and room is not None and room < 0):
            return page, True
        page.append(row)
    return page, False


def offset_of(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
        raise DefinitionError("That cursor is not from this list. Pass next_cursor as it was given.")
    return int(cursor or 0)
