"""Putting a conversation's rows in the order in which they were said, by their times or their turn numbers."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from agenttest_runtime.importers.building import Unreadable, moment
from agenttest_runtime.importers.rows import Row, where

_TIMES = ("timestamp", "timestampms", "timestamputc", "datetime", "createdat", "created", "createdon", "createtime")
_TIMES_TOO = ("createddate", "sentat", "sent", "messagetime", "eventtime", "ts", "time")
_STARTS = ("offsetms", "startms", "start", "starttime", "startedat", "offset", "date")
_TURNS = ("turn", "turnindex", "turnnumber", "turnno", "messageindex", "seq", "sequence", "sequencenumber", "position")
_ROW_NUMBERS = ("turnid", "messageid", "id", "index", "order")
_NUMBER = re.compile(r"\d{1,19}(?:\.\d{1,9})?")
_CLOCK = re.compile(r"(?i)(\d{1,3}):(\d\d)(?::(\d\d))?([.,]\d{1,9})?\s?(?:([ap])\.?m\b\.?)?")
_TWO_WAYS = re.compile(r"(?<![\d/.-])\d\d?[-/.]\d\d?[-/.]\d")
_NAMED_DAYS = ("%Y %m %d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
_DAYS = {False: ("%m %d %Y", "%m %d %y", *_NAMED_DAYS), True: ("%d %m %Y", "%d %m %y", *_NAMED_DAYS)}
_DAY_WORDS = re.compile(r"(?i)\d+|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_DATED = 100_000_000
"""A smaller number of seconds is a time of day, or a time within the call."""
_ADVICE = "Sort the rows oldest first, or number them in a `turn` field."


class _Scale(NamedTuple):
    name: str
    values: list[Any]
    """A number a row, or None where the row has none."""

    def runs(self, direction: int) -> bool:
        known = (value for value in self.values if value is not None)
        return all((later - value) * direction >= 0 for value, later in pairwise(known))

    def order(self) -> list[int]:
        return sorted(range(len(self.values)), key=self.values.__getitem__)


def is_newest_first(rows: list[Row]) -> bool:
    return any(scale.runs(-1) and not scale.runs(1) for scale in _times(rows)[:1])


def in_order(rows: list[Row], *, newest_first: bool = False) -> list[Row]:
    """`newest_first` says that other conversations of the file are, which matters where all times are the same."""
    turns, readings = _numbers(rows, _TURNS), _times(rows)
    if turns and len(set(turns.values)) == len(rows):
        return [rows[index] for index in turns.order()]
    if turns and not readings and not (turns.runs(1) or turns.runs(-1)):
        raise Unreadable(
            f"has `{turns.name}` numbers that start again, so it may hold several conversations. "
            "Give every row its conversation_id."
        )
    scales = readings or ([turns] if turns else [])
    orders = [_order(rows, scale, newest_first) for scale in scales]
    if orders[1:] and orders[0] != orders[1]:
        raise Unreadable(
            f"has dates in `{scales[0].name}` that can be read day first or month first. Write them as 2027-03-22."
        )
    return [rows[index] for index in orders[0]] if orders else rows


def _order(rows: list[Row], scale: _Scale, newest_first: bool) -> list[int]:
    rises, falls = scale.runs(1), scale.runs(-1)
    as_saved = list(range(len(rows)))
    if rises and not (falls and newest_first):
        return as_saved
    known = [value for value in scale.values if value is not None]
    speakers = [speaker for speaker, _ in groupby(row.speaker for row in rows)]
    if not falls and max(known) < _DATED and len(speakers) > len(set(speakers)):
        return as_saved  # speech overlaps, and a time of day starts again at midnight
    for row, value in zip(rows, scale.values, strict=True):
        if value is None and row.message.get("role") not in ("system", "developer"):
            raise Unreadable(f"is not in the order of `{scale.name}`, and {where(row)} has none. {_ADVICE}")
    scale = _Scale(scale.name, [min(known) - 1 if value is None else value for value in scale.values])
    if len(set(known)) == len(known):
        return scale.order()
    for name in () if rises else _ROW_NUMBERS:
        if (numbers := _numbers(rows, (name,))) and len(set(numbers.values)) == len(rows):
            order = numbers.order()
            if _Scale(name, [scale.values[index] for index in order]).runs(1):
                return order
    if falls:
        raise Unreadable(f"is newest first, and rows with the same `{scale.name}` could be in either order. {_ADVICE}")
    return scale.order()


def _numbers(rows: list[Row], names: tuple[str, ...]) -> _Scale | None:
    for name in names:
        if rows and all(name in row.fields and _NUMBER.fullmatch(str(row.fields[name])) for row in rows):
            return _Scale(name, [float(row.fields[name]) for row in rows])
    return None


def _times(rows: list[Row]) -> list[_Scale]:
    """The first field whose times differ, in each way that all of it can be read."""
    present = {name for row in rows for name in row.fields}
    unchanging: list[_Scale] = []
    for name in filter(present.__contains__, (*_TIMES, *_TIMES_TOO, *_STARTS)):
        texts = [_written(row, name) for row in rows]
        readings: list[_Scale] = []
        for day_first in (False, True) if any(map(_TWO_WAYS.search, texts)) else (False,):
            with suppress(ValueError, OverflowError):
                readings.append(_Scale(name, [_seconds(text, day_first) if text else None for text in texts]))
        if readings and len(set(readings[0].values) - {None}) > 1:
            return readings
        unchanging = unchanging or (readings if any(texts) else [])
    return unchanging


def _written(row: Row, name: str) -> str:
    """A spreadsheet may have the date and the time in two columns."""
    text, day = str(row.fields.get(name, "")).strip(), str(row.fields.get("date", ""))
    return f"{day} {text}" if day and ":" not in day and _CLOCK.fullmatch(text) else text


def _seconds(text: str, day_first: bool) -> float:
    if _NUMBER.fullmatch(text):
        number = float(text)
        while number > 1e11:  # since 1970, in thousandths or less
            number /= 1000
        return number
    with suppress(ValueError):
        return moment(text).timestamp()
    if re.search(r"[a-z] \d{4} \d\d:\d\d:\d\d [-+]\d{4}", text):
        return parsedate_to_datetime(text).timestamp()
    day, seconds = text, 0.0
    if clock := _CLOCK.search(text):
        day, half = text[: clock.start()] or text[clock.end() :], (clock[5] or "").lower()
        hours = int(clock[1]) % 12 + 12 * (half == "p") if half else int(clock[1])
        seconds = hours * 3600 + int(clock[2]) * 60 + float((clock[3] or "0") + (clock[4] or "").replace(",", "."))
    parts = " ".join(_DAY_WORDS.findall(day))
    if clock and not parts:
        return seconds
    for form in _DAYS[day_first]:
        with suppress(ValueError):
            return datetime.strptime(parts, form).replace(tzinfo=UTC).timestamp() + seconds
    raise ValueError(text)
