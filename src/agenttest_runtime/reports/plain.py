"""Keeping what an agent said as text, wherever it is written, and the wording that reports share."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"(^|[;\t\n])(?=[\s\"]*[=+\-@＝＋－＠])")


def inert(text: str) -> str:
    """Text with its control characters spelt out, so that it is safe in a terminal and legal in XML."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def cell(text: str) -> str:
    """Text that a spreadsheet will not run, also where it splits lines at semicolons or tabs."""
    return _FORMULA.sub(r"\1'", inert(text))


def code(text: str) -> str:
    """Markdown that shows text as it is, inside a table too, with no link, mention or HTML."""
    line = " ".join(inert(text).split()).replace("`", "'")
    return "`" + re.sub(r"\\*\|", r"\\|", line) + "`" if line else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def clock(ms: float) -> str:
    return f"{int(ms // 60_000):02}:{int(ms // 1000 % 60):02}"


def number(value: float | None, unit: str | None = None, sign: str = "-") -> str:
    """A figure to the precision that a reader wants. What was not measured is a dash."""
    if value is None:
        return "–"
    digits = 0 if abs(value) >= 100 or value == int(value) else 1 if abs(value) >= 10 else 2
    figure = f"{value:{sign},.{digits}f}"
    return f"{figure.rstrip('0').rstrip('.') if digits else figure}{'' if unit in (None, '%') else ' '}{unit or ''}"


def words(name: str) -> str:
    return name.replace("_", " ")


def case_name(test: str, *qualifiers: str | None) -> str:
    given = ", ".join(filter(None, qualifiers))
    return f"{test} [{given}]" if given else test


def is_id(name: str) -> bool:
    """Whether it is meant as a run's or a call's id. An agent may be named `call_centre`."""
    return re.fullmatch(r"(?:run|call)_[0-9a-f]+", name) is not None
