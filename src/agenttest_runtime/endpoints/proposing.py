"""Proposing where the reply and the rest are, from what an endpoint answered."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from agenttest_runtime.errors import spelling

_REPLY_KEYS = ("reply", "answer", "response", "text", "content", "message", "output", "delta", "token", "result")
_OTHER_KEYS = re.compile(r"(?i)(id|url|status|type|role|model|name|reason|reasoning|error|object|event|_at)$")
_OTHERS = {
    "tool_calls": (list, ("toolcalls", "tools", "functioncalls", "toolsused", "actions")),
    "ended": (bool, ("ended", "endcall", "endconversation", "shouldendsession", "hangup")),
    "disposition": (str, ("disposition",)),
}
MOST_VALUES = 5000


def _values(data: Any, path: str = "$", key: str = "", depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    """Each value with its path and key. Of a list with the caller's messages too, only the last item is new."""
    yield path, key, data
    if isinstance(data, dict) and depth < 12:
        for name, value in data.items():
            step = f".{name}" if re.fullmatch(r"[^\W\d][\w-]*", name) else f"[{json.dumps(name)}]"
            yield from _values(value, path + step, name, depth + 1)
    elif isinstance(data, list) and data and depth < 12:
        history = any(isinstance(item, dict) and item.get("role") in ("user", "human") for item in data)
        if history or key in ("choices", "candidates"):
            yield from _values(data[-1 if history else 0], f"{path}[{-1 if history else 0}]", key, depth + 1)
        else:
            for item in data[:20]:
                yield from _values(item, f"{path}[*]", key, depth + 1)


def propose(documents: list[Any], sent: str) -> dict[str, str]:
    """Keys for the connection. `documents` is one answer, or the events of a stream."""
    texts: dict[tuple[str, str], str] = defaultdict(str)
    proposed: dict[str, str] = {}
    found = (value for data in documents for value in _values(data))
    for _, (path, key, value) in zip(range(MOST_VALUES), found, strict=False):
        if isinstance(value, str) and value.strip() and value != sent:
            texts[path, key] += value
        for setting, (kind, names) in _OTHERS.items():
            if isinstance(value, kind) and spelling(key) in names:
                proposed.setdefault(setting, path)
    if texts:
        path, _ = max(texts, key=lambda place: _likeness(place[0], place[1], texts[place]))
        if path.startswith(("$.choices[0].message", "$.choices[0].delta")):
            return {"format": "openai", "reply": "$.choices[0].message.content"}
        proposed = {"reply": path, **proposed}
    return proposed


def _likeness(path: str, key: str, text: str) -> float:
    """How much a value looks like a reply: by its key, by being prose, and by not being a source that was cited."""
    rank = next((rank for rank, name in enumerate(_REPLY_KEYS) if name in key.lower()), None)
    named = 0 if rank is None else 6 - rank * 0.2
    aside = bool(re.search(r"(?i)source|citation|document|context|debug|meta|tool|suggest", path))
    return named + min(len(text.split()), 4) - 8 * bool(_OTHER_KEYS.search(key)) - 5 * aside - path.count(".") * 0.1
