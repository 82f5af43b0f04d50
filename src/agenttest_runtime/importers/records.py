"""The JSON values in a file: one document, or one a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from agenttest_runtime.errors import shorten
from agenttest_runtime.importers.building import Unreadable
from agenttest_runtime.text.files import advice_on

MAX_BYTES = 500_000_000


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Unreadable(f"is over {MAX_BYTES // 1_000_000} MB. Split it up.")
        if not path.is_file():
            raise Unreadable("is not a file. Name the export itself.")
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeError:
        raise Unreadable("is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror}). Check the path.") from None


def parsed(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        advice = advice_on(text, error, "Export it again, whole")
        raise Unreadable(f"is not valid JSON ({shorten(str(error))}). {advice}.") from None


def documents(file: TextIO) -> Iterator[tuple[int | None, str]]:
    """The file's text, or else each of its lines with its number."""
    lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
    head = [each for each in (next(lines, None), next(lines, None)) if each]
    if len(head) == 2 and head[1][1].lstrip()[:1] in "{[" and _is_json(head[0][1]):
        yield from chain(head, lines)
    else:
        file.seek(0)
        yield None, file.read()


def _is_json(text: str) -> bool:
    try:
        from_json(text)
    except ValueError:
        return False
    return True
