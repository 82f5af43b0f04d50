"""JSON whose strings may hold half of a surrogate pair, as when a server cuts text in the middle of an emoji."""

import json
import re
from typing import Any

from pydantic_core import from_json

_ESCAPED_HALF = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")


def with_halves(text: str) -> Any:
    """The value, or a `ValueError`. It cannot be encoded or stored until it is `mended`."""
    try:
        return from_json(text)
    except ValueError:
        from_json(_ESCAPED_HALF.sub(r"\\ufffd", text))  # raises for any other flaw, too deep a nesting included
        return json.loads(text)


def mended(value: Any) -> Any:
    """Halves that are side by side become their character, and any other becomes U+FFFD."""
    if isinstance(value, dict):
        return {mended(key): mended(each) for key, each in value.items()}
    if isinstance(value, list):
        return [mended(each) for each in value]
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return value


def read_json(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return mended(with_halves(text))
