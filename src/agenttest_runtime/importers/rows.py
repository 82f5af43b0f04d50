"""Telling apart the conversations in rows of turns, whether they come from a spreadsheet or from JSON."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

from agenttest_runtime.errors import shorten, spelling
from agenttest_runtime.importers.building import Entry, Unreadable

_KINDS = ("conversation", "call", "session", "chat", "thread", "dialog", "dialogue", "interaction", "ticket", "conv")
_ENDINGS = ("id", "sid", "uuid", "key", "number", "no", "")
CONVERSATION = tuple(kind + ending for kind in _KINDS for ending in _ENDINGS)
_PEOPLE = ("user", "customer", "caller", "client", "patient", "visitor", "contact", "phone", "email")
_PERSON = {person + ending for person in _PEOPLE for ending in ("id", "name", "number", "phone", "email", "")}
_PLACES = ("room", "roomname", "file", "filename", "recording")
_WITHIN = ("message", "msg", "turn", "row", "utterance", "segment", "item", "event", "speaker", "parent", "request")
_WITHIN_TOO = ("response", "completion", "tool", "span", "node", "step", "intent", "model", "voice", "prev", "reply")
_CONTAINERS = ("metadata", "meta", "context", "attributes", "properties")
_spelling = lru_cache(maxsize=1024)(spelling)


@dataclass(slots=True)
class Row:
    place: str
    """Where it is in its file: `:7` for a line, `#7` for an item of a list."""
    message: Entry
    fields: Entry
    """As `fields_of` gives them. A spreadsheet's blank cell is an empty text."""
    speaker: str | None
    """None for a tool call, its result or an instruction."""


def fields_of(record: Entry) -> Entry:
    """Its plain values by the spelling of their names. `metadata.chat_id` and `chat.id` are both `chatid`."""
    fields: Entry = {}
    for key, value in record.items():
        name = _spelling(key)
        if type(value) in (str, int, float):
            fields[name] = value
        elif isinstance(value, dict) and (name in _CONTAINERS or name in _KINDS or name in _PEOPLE):
            prefix = "" if name in _CONTAINERS else name
            plain = {key: inner for key, inner in value.items() if not isinstance(inner, dict)}
            fields = {prefix + key: inner for key, inner in fields_of(plain).items()} | fields
    return fields


def gathered(rows: list[Row], *, is_one: bool = False) -> dict[str | None, list[Row]]:
    """The rows of each conversation, by its id. `is_one` says that only a conversation's id may split them."""
    spoken = [row for row in rows if row.speaker is not None]
    names = dict.fromkeys(name for row in spoken for name in row.fields)
    column = _naming_column([name for name in CONVERSATION if name in names], spoken)
    if column is None:
        for name in () if is_one else names:
            if _may_tell_apart(name, spoken):
                raise Unreadable(
                    f"has the field `{shorten(name, 40)}`, which may tell its conversations apart. "
                    "Name it conversation_id if it does, and remove it if it does not."
                )
        return {None: rows}
    known = set(_values(column, spoken))
    ids = [str(row.fields.get(column, "")).strip() for row in rows]
    if column == "callid":  # on a tool's row, it may be the id of the tool call
        ids = [each if each in known else "" for each in ids]
    _refuse_strays(rows, ids, column)
    conversations: dict[str | None, list[Row]] = {}
    current = next(filter(None, ids))
    for row, each in zip(rows, ids, strict=True):
        current = each or current  # as merged cells are saved
        conversations.setdefault(current, []).append(row)
    return conversations


def _values(name: str, rows: list[Row]) -> list[str]:
    return [value for row in rows if (value := str(row.fields.get(name, "")).strip())]


def _naming_column(names: list[str], rows: list[Row]) -> str | None:
    """Of several ids, one that is new on every row or the same on all says least."""

    def says_little(name: str) -> tuple[bool, bool]:
        count = len(set(_values(name, rows)))
        return count == len(rows), count == 1 and not name.startswith("conv")

    return min((name for name in names if _values(name, rows)), key=says_little, default=None)


def _may_tell_apart(name: str, rows: list[Row]) -> bool:
    is_id = name.endswith("id") and not name.endswith(("paid", "valid")) and not name.startswith(_WITHIN + _WITHIN_TOO)
    if not (is_id or name in _PERSON or name in _PLACES):
        return False
    held: set[tuple[Any, str]] = {(row.speaker, value) for row in rows for value in _values(name, [row])}
    count = len({value for _, value in held})
    if count < 2 or len(held) == len({speaker for speaker, _ in held}):  # it only names the speaker
        return False
    return name in _PERSON or count < sum(name in row.fields for row in rows)


def _refuse_strays(rows: list[Row], ids: list[str], column: str) -> None:
    """A row with no id goes with the one above, unless that could as well put it in someone else's conversation."""
    runs = [each for each, _ in groupby(filter(None, ids))]
    opens_with_id = next(each for row, each in zip(rows, ids, strict=True) if row.speaker is not None)
    take_turns = len(runs) > len(set(runs))
    if len(runs) == 1 or (opens_with_id and not take_turns):
        return
    above, stray = "", None
    for row, each in zip(rows, ids, strict=True):
        if not each and (row.speaker is not None or above):
            stray = stray or row
        elif each and stray and each != above:
            raise Unreadable(
                f"has no `{column}` in {where(stray)}, which could belong to more than one conversation. "
                "Give every row its conversation_id."
            )
        elif each:
            above, stray = each, None


def where(row: Row) -> str:
    return ("the row at line " if row.place[0] == ":" else "message ") + row.place[1:]
