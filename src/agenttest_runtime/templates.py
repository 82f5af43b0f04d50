"""`{{name}}` templates. They are filled in one pass, so a value is never read as a template itself."""

import json
import random
import re
import time
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from agenttest_runtime.errors import DefinitionError, nearest

PLACEHOLDER = re.compile(r"\{\{\s*([\w.$-]+)\s*\}\}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]+")

Values = Mapping[str, Any]

GENERATED: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("$uuid", "$guid", "$randomUUID"), lambda: str(uuid.uuid4())),
    "$timestamp": lambda: int(time.time()),
    "$isoTimestamp": lambda: datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
    "$randomInt": lambda: random.randint(0, 1000),
}
"""Placeholders that are made afresh for each use. They are spelt as in Postman."""


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _look_up(name: str, values: Values) -> Any:
    try:
        return values[name]
    except KeyError:
        if name in GENERATED:
            return GENERATED[name]()
        known = GENERATED if name.startswith("$") else values
        raise DefinitionError(f"Nothing fills {{{{{name}}}}}. {nearest(name, known)}") from None


def render_text(template: str, values: Values, escape: Callable[[str], str] = str) -> str:
    return PLACEHOLDER.sub(lambda match: escape(as_text(_look_up(match[1], values))), template)


def render_url(template: str, values: Values) -> str:
    """Each value stays inside its own path segment or query value."""
    return render_text(template, values, lambda text: quote(text, safe="") if text.strip(".") else "%2E" * len(text))


def render_header(template: str, values: Values) -> str:
    """A header is one line, so a value's line breaks become spaces."""
    return _CONTROL.sub(" ", render_text(template, values)).strip()


def render_json(template: Any, values: Values) -> Any:
    """Fill every string of a JSON value. A string that is one placeholder takes the value with its type."""
    if isinstance(template, str):
        whole = PLACEHOLDER.fullmatch(template)
        return _look_up(whole[1], values) if whole else render_text(template, values)
    if isinstance(template, dict):
        return {key: render_json(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [render_json(value, values) for value in template]
    return template


def names_in(template: Any) -> set[str]:
    """The placeholders that a string or a JSON value uses."""
    return set(PLACEHOLDER.findall(as_text(template)))
