"""A profile from a JSON or CSV file."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from agenttest_runtime.definitions.kinds.profile import MAX_FIELDS, MAX_ROWS, FieldType, Profile
from agenttest_runtime.definitions.reading import MAX_BYTES, require_small
from agenttest_runtime.errors import DefinitionError, nearest, shorten
from agenttest_runtime.text.files import advice_on, content_of, decoded, unfenced

_DELIMITERS = ",;\t|"
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,8}|-?(?:0|[1-9][0-9]{0,8})\.(?:0|[0-9]{0,8}[1-9])")
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,](?P<decimals>[0-9]+))?E(?P<power>[+-][0-9]{2})")
_CELL_ERROR = re.compile(r"#(?:N/A|(?:DIV/0|NULL|NUM|REF|SPILL|VALUE)!|NAME\?)")
_RULE = re.compile(r":?-+:?|")  # under the header of a Markdown table
_TOTAL = re.compile(r"(?i)(?:(?:grand|sub)[ -]?)?totals?:?|sum:?")
_BRACKETED = re.compile(r"\(.+\)|\[.+\]")
_AS_TEXT = re.compile(r'="(.*)"|\'([0-9+=-].*)')  # how a spreadsheet is told to keep leading zeros


def read_profile(path: Path, fields: Mapping[str, str]) -> dict[str, Any]:
    """The keys of a profile's file. `fields` gives types that the file does not."""
    text = unfenced(unicodedata.normalize("NFC", decoded(content_of(path, MAX_BYTES), path.name)))
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith(("{", "["))
    data = _from_json(text, path.name) if is_json else _from_csv(text, path.name)
    known = {
        key for values in [data.get("values"), *data.get("rows", ())] if isinstance(values, dict) for key in values
    }
    for name in fields.keys() - known:
        raise DefinitionError(f"{path.name} has no field '{name}'. {nearest(name, known)}")
    types = {**data.pop("fields", {}), **fields}
    return {"fields": types, **data} if types else data


def _from_json(text: str, source: str) -> dict[str, Any]:
    """An object of values, a list of rows, or a whole profile as get_definition gives it."""
    try:
        data = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise DefinitionError(
            f"{source} is not valid JSON ({error}). {advice_on(text, error, 'Correct it')}."
        ) from None
    require_small(data, source)
    if isinstance(data, dict) and data.keys() <= Profile.model_fields.keys():
        shapes = {"values": dict, "rows": list, "fields": dict}
        if data.keys() & {"values", "rows"} and all(
            isinstance(data.get(k, kind()), kind) for k, kind in shapes.items()
        ):
            return data
    rows = data if isinstance(data, list) else [data]
    if not all(isinstance(row, dict) for row in rows):
        raise DefinitionError(f"{source} should hold an object of values, or a list of such objects.")
    named = [dict(zip(_names(list(row), source), row.values(), strict=True)) for row in rows if row]
    return {"rows": named} if isinstance(data, list) else {"values": named[0] if named else {}}


def _from_csv(text: str, source: str) -> dict[str, Any]:
    if said := re.match(r'"?sep=(.)"?\r?\n', text):
        text = "\n" + text[said.end() :]
    # The delimiter is the one that gives the most rows of one width.
    tables = [_table(text, each, source) for each in (said[1] if said else _DELIMITERS)]
    table = max(tables, key=_regularity)
    if not table:
        raise DefinitionError(f"{source} is empty. Give it a header row and a row for each case.")
    if _runs_on(text, table):
        raise DefinitionError(f"{source} has a quote that is never closed. Close it, or double it.")
    (at, header), *lines = table[(titles := _titles(table)) :]
    # "Name" above "Ruiz, Ana" may as well be the header of one column.
    if titles == 1 and at == table[0][0] + 1 and all(map(str.istitle, header)) and ", ".join(header) in text:
        raise DefinitionError(
            f"{source}:{table[0][0]}: this could be a title, or the header of one column. "
            "Put an empty line under a title, or put quotes around each value that holds a comma."
        )
    if lines and "|" in text and all(map(_RULE.fullmatch, lines[0][1])):
        del lines[0]
    if not lines or len(lines) > MAX_ROWS:
        count = f"over {MAX_ROWS:,}" if lines else "0"
        raise DefinitionError(f"{source} has {count} rows under its header. Give it 1 to {MAX_ROWS:,}.")
    if (width := sum(map(bool, header))) > MAX_FIELDS:
        raise DefinitionError(f"{source} has {width:,} columns. Keep at most {MAX_FIELDS}.")
    require_small([[*filter(None, cells)] for _, cells in lines], source)
    declared = [_declared(cell) for cell in header]
    places = [place for place, (name, _) in enumerate(declared) if name]
    names = dict(zip(places, _names([declared[place][0] for place in places], source), strict=True))
    _refuse_summaries(lines, places, source)
    rows = [_row(cells, names, f"{source}:{line}") for line, cells in lines if cells != header]
    types = {
        name: declared[place][1] or _type_of([row[name] for row in rows if name in row])
        for place, name in names.items()
    }
    blank = {name: "" for name, kind in types.items() if kind == "text"}
    return {"fields": types, "rows": [blank | row for row in rows]}


def _table(text: str, delimiter: str, source: str) -> list[tuple[int, list[str]]]:
    """Each row that holds anything, with its line, until there are plainly too many."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row]))
    try:
        return list(islice(rows, 2 * MAX_ROWS))
    except csv.Error as error:
        raise DefinitionError(f"{source}:{reader.line_num}: this is not CSV ({error}). Save it as CSV UTF-8.") from None


def _regularity(table: list[tuple[int, list[str]]]) -> tuple[int, int]:
    widths = Counter(len(cells) for _, cells in table if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _runs_on(text: str, table: list[tuple[int, list[str]]]) -> bool:
    """A cell has swallowed the lines after it."""
    return text.count('"') % 2 == 1 and any("\n" in cell for _, cells in table for cell in cells)


def _titles(table: list[tuple[int, list[str]]]) -> int:
    """How many rows of one cell stand above the header. One that could name a column is the header itself."""
    wide = next((index for index, (_, cells) in enumerate(table[:6]) if sum(map(bool, cells)) > 1), 0)
    return 0 if re.fullmatch(r"[a-z_0-9]+", table[0][1][0]) or not all(map(_is_name, table[wide][1])) else wide


def _is_name(cell: str) -> bool:
    return not cell[:1].isdecimal()


def _refuse_summaries(lines: list[tuple[int, list[str]]], places: list[int], source: str) -> None:
    """A row of units or of totals would be run as a case."""
    if len(lines) < 2:
        return
    advice = 'Delete the row or, if it is a case, write that cell as ="{}".'
    for line, cells in lines[1:]:
        label, *others = filter(None, cells)
        if _TOTAL.fullmatch(label) and not any(cell[0].isalpha() for cell in others):
            raise DefinitionError(f"{source}:{line}: this looks like a row of totals. {advice.format(label)}")
    (line, first), *rest = lines
    units = {place: cell for place, cell in enumerate(first) if cell}
    below = [cells[place] for _, cells in rest for place in units if place < len(cells) and cells[place]]
    set_apart = len(units) < len(places) or all(map(_BRACKETED.fullmatch, units.values()))
    if set_apart and below and all(map(_has_digit, below)) and not any(map(_is_value, units.values())):
        unit = shorten(next(iter(units.values())), 40)
        raise DefinitionError(f"{source}:{line}: this looks like a row of units. {advice.format(unit)}")


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))


def _is_value(cell: str) -> bool:
    return _has_digit(cell) or bool(_AS_TEXT.fullmatch(cell))


def _declared(cell: str) -> tuple[str, str | None]:
    """A header may give its type, like `age:number`."""
    name, _, kind = cell.rpartition(":")
    return (name, kind.strip().lower()) if name and kind.strip().lower() in get_args(FieldType) else (cell, None)


def _names(headers: list[str], source: str) -> list[str]:
    names = [re.sub(r"[^\w.-]+", "_", header).strip("_") or header for header in headers]
    for name, count in Counter(names).items():
        if count > 1:
            raise DefinitionError(f"{source} has two fields named '{shorten(name, 60)}'. Rename one.")
    return names


def _row(cells: list[str], names: dict[int, str], where: str) -> dict[str, str]:
    row = {}
    for place, cell in enumerate(cells):
        if cell and place not in names:
            raise DefinitionError(
                f"{where}: '{shorten(cell, 40)}' is under no header. Name its column, or quote the cell before it."
            )
        if _CELL_ERROR.fullmatch(cell):
            raise DefinitionError(f"{where}: {names[place]} is the spreadsheet's error {cell}. Correct or empty it.")
        if number := _SCIENTIFIC.fullmatch(cell):
            if int(number["power"]) > len(number["decimals"] or ""):
                raise DefinitionError(
                    f"{where}: a spreadsheet rounded {names[place]} to {cell}. Enter it again, in a text column."
                )
            cell = f"{Decimal(cell.replace(',', '.')).normalize():f}"
        if cell:
            row[names[place]] = (kept[1] or kept[2] or "") if (kept := _AS_TEXT.fullmatch(cell)) else cell
    return row


def _type_of(cells: list[str]) -> str:
    """A column is text unless every cell would be written back as it was: 0123, 12.50 and a phone number are text."""
    if cells and all(cell.lower() in ("true", "false") for cell in cells):
        return "boolean"
    return "number" if cells and all(map(_PLAIN_NUMBER.fullmatch, cells)) else "text"
