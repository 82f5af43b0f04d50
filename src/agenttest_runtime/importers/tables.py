"""Conversations in a spreadsheet's CSV: a turn a row, or a whole transcript a row."""

import csv
from collections.abc import Iterator
from typing import TextIO

from agenttest_runtime.errors import shorten
from agenttest_runtime.importers.building import Entry, Unreadable, first_of

_CONVERSATION = ("conversation_id", "call_id", "session_id")
_SPEAKER = ("role", "speaker", "speaker_role")
_TEXT = ("text", "content", "message", "utterance", "transcript")


def records_in(file: TextIO) -> Iterator[tuple[int, Entry]]:
    """Each conversation as a message list's record, with the line on which its first row ends."""
    first = file.readline()
    file.seek(0)
    reader = csv.reader(file, delimiter=max(",;\t", key=first.count), skipinitialspace=True, strict=True)
    conversations: dict[str | None, tuple[int, Entry]] = {}
    try:
        columns = ["_".join(name.casefold().split()) for name in next(reader)]
        by_turn = not set(columns).isdisjoint(_SPEAKER) and not set(columns).isdisjoint(_TEXT)
        if not by_turn and "transcript" not in columns:
            raise Unreadable(
                f"has no `speaker` and `text` columns and no `transcript` column (it starts: {shorten(first, 80)})."
                " Put the column names on the first line."
            )
        for cells in reader:
            if not any(map(str.strip, cells)):
                continue
            if any(cells[len(columns) :]):
                raise Unreadable(f"has more cells than columns on line {reader.line_num}. Put each text in quotes.")
            row = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if cell.strip()}
            named = first_of(row, *_CONVERSATION)
            if by_turn:
                _, record = conversations.setdefault(named, (reader.line_num, {"id": named, "messages": []}))
                record["messages"].append({"role": first_of(row, *_SPEAKER), "content": first_of(row, *_TEXT)})
            else:
                yield reader.line_num, {"id": named or row.get("id"), "transcript": row.get("transcript", "")}
    except csv.Error as error:
        raise Unreadable(f"is not valid CSV at line {reader.line_num} ({error}). Export it again.") from None
    if reader.line_num == 1 or (by_turn and not conversations):
        raise Unreadable("has no rows. Export it again, with its conversations.")
    yield from conversations.values()
