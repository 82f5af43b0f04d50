"""Conversations in a spreadsheet's CSV: a turn a row, or a whole transcript a row."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from agenttest_runtime.errors import shorten, spelling
from agenttest_runtime.importers.building import Entry, Unreadable, first_of
from agenttest_runtime.importers.formats.messages import speaker_label
from agenttest_runtime.importers.rows import CONVERSATION, Row

_SPEAKER = ("role", "speaker", "speakerrole")
_TEXT = ("text", "content", "message", "utterance", "transcript")
_LONGEST_CELL = 10_000_000
_TITLES = 10


def read_table(file: TextIO) -> tuple[list[Row], list[tuple[int, Entry]]]:
    """Its turns, or else its whole transcripts, each with the line on which its row starts."""
    header, delimiter, columns = _header(file)
    turns, transcripts, by_turn = [], [], _by_turn(columns)
    for line, cells in _rows(file, delimiter, header):
        if any(cells[len(columns) :]):
            raise Unreadable(f"has more cells than columns on line {line}. Put each text in quotes.")
        row = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if cell.strip()}
        if by_turn:
            message = {"role": first_of(row, *_SPEAKER), "content": first_of(row, *_TEXT)}
            turns.append(Row(f":{line}", message, dict.fromkeys(columns, "") | row, speaker_label(message)))
        else:
            record = {"id": first_of(row, *CONVERSATION, "id"), "transcript": row.get("transcript", "")}
            transcripts.append((line, record))
    if not turns and not transcripts:
        raise Unreadable("has no rows. Export it again, with its conversations.")
    return turns, transcripts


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
