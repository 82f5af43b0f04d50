"""Conversations in a spreadsheet's CSV: a turn a row, or a whole transcript a row."""

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

from agenttest_runtime.errors import shorten, spelling
from agenttest_runtime.importers.building import Entry, Unreadable, first_of

_KINDS = ("conversation", "call", "session", "chat", "thread", "dialog", "dialogue", "interaction", "ticket", "conv")
_CONVERSATION = tuple(kind + ending for kind in _KINDS for ending in ("id", "sid", "number", "no", ""))
_SPEAKER = ("role", "speaker", "speakerrole")
_TEXT = ("text", "content", "message", "utterance", "transcript")
_ROW_IDS = ("messageid", "turnid", "rowid", "utteranceid", "speakerid")
_LONGEST_CELL = 10_000_000


def records_in(file: TextIO) -> Iterator[tuple[int, Entry]]:
    """Each conversation as a message list's record, with the line on which its first row starts."""
    first = next((line for line in iter(file.readline, "") if line.strip()), "")
    file.seek(0)
    rows = _rows(file, max(",;\t", key=first.count))
    columns = [spelling(name) for name in next(rows, (1, list[str]()))[1]]
    by_turn = not set(columns).isdisjoint(_SPEAKER) and not set(columns).isdisjoint(_TEXT)
    if not by_turn and "transcript" not in columns:
        raise Unreadable(
            f"has no `speaker` and `text` columns and no `transcript` column (it starts: {shorten(first, 80)})."
            " Put the column names on the first line."
        )
    table = []
    for line, cells in rows:
        if any(cells[len(columns) :]):
            raise Unreadable(f"has more cells than columns on line {line}. Put each text in quotes.")
        table.append((line, {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if cell.strip()}))
    if not table:
        raise Unreadable("has no rows. Export it again, with its conversations.")
    if by_turn:
        yield from _gathered(table, _naming_column(columns, [row for _, row in table]))
    else:
        for line, row in table:
            yield line, {"id": first_of(row, *_CONVERSATION, "id"), "transcript": row.get("transcript", "")}


def _rows(file: TextIO, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader, line = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"is not valid CSV in the row at line {line} ({error}). Export it again.") from None


def _naming_column(columns: list[str], rows: list[Entry]) -> str | None:
    """The column that says which conversation a row belongs to. A file without one is one conversation."""
    if named := next((name for name in _CONVERSATION if name in columns), None):
        return named
    for name in columns:
        values = {row.get(name) for row in rows}
        if name.endswith("id") and name not in _ROW_IDS and 1 < len(values - {None}) < len(rows):
            raise Unreadable(
                f"has the column `{shorten(name, 40)}`, which may tell its conversations apart. "
                "Name it conversation_id if it does, and remove it if it does not."
            )
    return None


def _gathered(table: list[tuple[int, Entry]], column: str | None) -> Iterable[tuple[int, Entry]]:
    """A blank id carries on the conversation above it, as merged cells are saved."""
    conversations: dict[str | None, tuple[int, Entry]] = {}
    named = None
    for line, row in table:
        named = row.get(column or "", named)
        _, record = conversations.setdefault(named, (line, {"id": named, "messages": []}))
        record["messages"].append({"role": first_of(row, *_SPEAKER), "content": first_of(row, *_TEXT)})
    return conversations.values()
