"""A file's content, with a clear refusal where it has none that we can read."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from agenttest_runtime.errors import DefinitionError, NotFoundError

_SPACE = re.compile(r"\s*")
_FENCE = re.compile(r"\A\s*```\w*[ \t]*(?=[\r\n])|(?<=[\r\n])```\s*\Z")
_LINE = re.compile(r"([^\r\n]{0,200})[^\r\n]*(?:\r\n?|\n|\Z)")
NO_BREAK = "Replace the no-break space, which comes with text copied from a page, with a plain one"
_STRAYS = {
    r"\s*```": "Take out the lines of ```, which belong to Markdown",
    r"\s*(?://|/\*)": "Take out the comment",
    r"[ \t-]*\xa0|[^:=]*(?:\xa0=|[:=] ?\xa0)": NO_BREAK,
    r"\s*[“‘]|[^:=]*[:=][ \[]*[“‘]": "Replace the curly quotes with straight ones",
}


def content_of(path: Path, most: int) -> bytes:
    try:
        if path.stat().st_size > most:
            raise DefinitionError(f"{path.name} is over {most:,} bytes. Split it up.")
        return path.read_bytes()
    except OSError as error:
        raise NotFoundError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def decoded(content: bytes, source: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise DefinitionError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None


def unfenced(text: str) -> str:
    """Text without the code fence that it was copied with. Its lines keep their numbers."""
    return _FENCE.sub("", text)


def stray_on(text: str, line: int) -> str | None:
    """What to do about something that came with pasted text, if the line that a parser stopped on has it."""
    found = next(islice(_LINE.finditer(text), max(0, line - 1), None), None)
    return next((advice for stray, advice in _STRAYS.items() if found and re.match(stray, found[1])), None)


def advice_on(text: str, error: Exception, otherwise: str) -> str:
    """The next step after a JSON or TOML parser's error."""
    line = re.search(r"line (\d+),? column", str(error))
    return (line and stray_on(text, int(line[1]))) or otherwise


def json_documents(text: str, source: str) -> Iterator[Any]:
    """The values of JSON lines, or the items of a JSON list."""
    decoder, at = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            document, at = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            advice = advice_on(text, error, "Correct it, or export it again")
            raise DefinitionError(f"{source} is not valid JSON ({error}). {advice}.") from None
        yield from document if isinstance(document, list) else [document]
