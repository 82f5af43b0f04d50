"""Conversations in a spreadsheet's CSV: a turn a row, or a whole transcript a row."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

from agenttest_runtime.errors import shorten, spelling
from agenttest_runtime.importers.building import Entry, Unreadable, first_of

_KINDS = ("conversation", "call", "session", "chat", "thread", "dialog", "dialogue", "interaction", "ticket", "conv")
_CONVERSATION = tuple(kind + ending for kind in _KINDS for ending in ("id", "sid", "number", "no", ""))
_SPEAKER = ("role", "speaker", "speakerrole")
_TEXT = ("text", "content", "message", "utterance", "transcript")
_ROW_IDS = ("messageid", "turnid", "rowid", "utteranceid", "speakerid")
_LONGEST_CELL = 10_000_000
_TITLES = 10


def records_in(file: TextIO) -> Iterator[tuple[int, Entry]]:
    """Each conversation as a message list's record, with the line on which its first row starts."""
    header, delimiter, columns = _header(file)
    table = []
    for line, cells in _rows(file, delimiter, header):
        if any(cells[len(columns) :]):
            raise Unreadable(f"has more cells than columns on line {line}. Put each text in quotes.")
        table.append((line, {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if cell.strip()}))
    if not table:
        raise Unreadable("has no rows. Export it again, with its conversations.")
    if _by_turn(columns):
        yield from _gathered(table, _naming_column(columns, [row for _, row in table]))
    else:
        for line, row in table:
            yield line, {"id": first_of(row, *_CONVERSATION, "id"), "transcript": row.get("transcript", "")}


def _by_turn(columns: list[str]) -> bool:
    return not set(columns).isdisjoint(_SPEAKER) and not set(columns).isdisjoint(_TEXT)


def _header(file: TextIO) -> tuple[int, str, list[str]]:
    """The number, delimiter and names of the line that names the columns. Titles and `sep=` may stand above it."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = list(islice(((number, line) for number, line in enumerate(file, 1) if line.strip()), _TITLES))
    found = []
    for number, line in lines:
        if line.count('"') % 2:  # the lines after it are inside a cell
            break
        delimiter = max(",;\t", key=line.count)
        cells = next(csv.reader([line[:_LONGEST_CELL]], delimiter=delimiter, skipinitialspace=True))
        columns = [spelling(name) for name in cells]
        if _by_turn(columns) or "transcript" in columns:
            found.append((not _by_turn(columns), -sum(map(bool, columns)), number, delimiter, columns))
    if not found:
        first = shorten(lines[0][1], 80) if lines else ""
        raise Unreadable(
            f"has no `speaker` and `text` columns and no `transcript` column (it starts: {first})."
            " Put the column names on the first line."
        )
    return min(found)[2:]  # a title may be the one word Transcript


def _rows(file: TextIO, delimiter: str, header: int) -> Iterator[tuple[int, list[str]]]:
    file.seek(0)
    reader, line = (
        csv.reader(islice(file, header, None), delimiter=delimiter, skipinitialspace=True, strict=True),
        header + 1,
    )
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = header + reader.line_num + 1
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
