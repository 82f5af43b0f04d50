"""A file's content, with a clear refusal where it has none that we can read."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenttest_runtime.errors import DefinitionError, NotFoundError

_SPACE = re.compile(r"\s*")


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


def json_documents(text: str, source: str) -> Iterator[Any]:
    """The values of JSON lines, or the items of a JSON list."""
    decoder, at = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            document, at = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            raise DefinitionError(f"{source} is not valid JSON ({error}). Correct it, or export it again.") from None
        yield from document if isinstance(document, list) else [document]
