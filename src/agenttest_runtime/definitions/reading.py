"""YAML to models, with errors that give the file, the line and the next step."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agenttest_runtime.definitions.base import Plain
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.text.files import NO_BREAK, stray_on

MAX_BYTES = 4_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 64
_TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels. Flatten it"
_TOO_LARGE = f"holds over {MAX_VALUES:,} values or {MAX_BYTES:,} characters. Split it up"
_LINE_BREAK = re.compile(r"\r\n|[\r\n\x85\u2028\u2029]")
_NUMBER_SIGN = re.compile(r" #[A-Z-]{0,6}[0-9]")  # as in `My order is #4821`
_NO_BREAK = re.compile(r"[ -]*(?:[\w.-]+:)?\xa0")  # where YAML needs a plain space
_SURROGATES = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


class _Open:
    """A list or mapping whose end has not been read yet."""

    __slots__ = ("anchor", "in_braces", "items", "key", "levels", "size_before")

    def __init__(self, items: Any, anchor: str | None, size_before: tuple[int, int], in_braces: bool = False) -> None:
        self.in_braces = in_braces
        self.items, self.anchor, self.size_before = items, anchor, size_before
        self.key: Any = None
        self.levels = 1

    def add(self, value: Any, event: Any) -> None:
        if isinstance(self.items, list):
            self.items.append(None if isinstance(value, Plain) and not value else value)
        elif self.key is None:
            if not isinstance(value, str):
                raise _problem(event, "a key must be text. Put a {{placeholder}} in quotes")
            if value in self.items:
                raise _problem(event, f"the key '{shorten(value, 60)}' appears twice. Keep one")
            self.key = str(value)
        else:
            if self.in_braces and isinstance(value, Plain) and not value:  # as in {amount: 1,000}
                raise _problem(event, f"'{shorten(self.key, 60)}' has no value. Put text that holds a comma in quotes")
            self.items[self.key] = None if isinstance(value, Plain) and value in ("", "null") else value
            self.key = None

    def close(self, event: Any) -> Any:
        if isinstance(self.items, dict) and "<<" in self.items:
            merged = self.items.pop("<<")
            for other in merged if isinstance(merged, list) else [merged]:
                if not isinstance(other, dict):
                    raise _problem(event, "'<<' can merge only mappings")
                self.items = other | self.items
        return self.items


class _Problem(Exception):
    pass


def _problem(event: Any, text: str) -> _Problem:
    return _Problem(f"{event.start_mark.line + 1}: {text}.")


def _decoded(text: bytes | str) -> str:
    return text if isinstance(text, str) else text.decode("utf-8-sig", errors="replace")


def _refuse_misreading(event: Any, lines: list[str], within: _Open) -> None:
    """Unquoted text that is valid YAML, and does not mean what it seems to."""
    if _NUMBER_SIGN.match(lines[event.end_mark.line], event.end_mark.column):
        raise _problem(event, "YAML drops what follows ' #'. Put the text in quotes, or a space after the #")
    if "\xa0" in event.value:
        first, *rest = lines[event.start_mark.line : event.end_mark.line + 1]
        starts = [event.value if within.in_braces and within.key is None else first, *rest]
        for number, start in enumerate(starts, event.start_mark.line + 1):
            if _NO_BREAK.match(start):
                raise _Problem(f"{number}: '{shorten(event.value, 60)}' would be read as one text. {NO_BREAK}.")


def _with_pairs_joined(text: bytes | str) -> bytes | str:
    """JSON escapes an emoji as a pair of surrogates, which YAML does not take."""
    source = _decoded(text)
    joined = _SURROGATES.sub(lambda found: json.loads(f'"{found[0]}"') if found[0][2:] else found[0], source)
    return text if joined == source else joined


def _build(text: bytes | str) -> Any:
    """Build values from the parser's events, so that no scalar is retyped and aliases are counted at full size."""
    documents = _Open([], None, (0, 0))
    stack = [documents]
    anchors: dict[str, tuple[Any, int, int, int]] = {}
    values = characters = 0
    source = _decoded(text)
    lines = _LINE_BREAK.split(source) if "\xa0" in source or _NUMBER_SIGN.search(source) else None
    event: Any
    for event in yaml.parse(text, yaml.CSafeLoader):
        kind = type(event)
        anchor, before, levels = getattr(event, "anchor", None), (values, characters), 0
        value: Any
        if kind is yaml.ScalarEvent:
            if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
                raise _problem(event, "text that starts with '!' needs quotes")
            value = event.value if event.style or event.tag == "tag:yaml.org,2002:str" else Plain(event.value)
            if lines and value and not event.style:
                _refuse_misreading(event, lines, stack[-1])
            values, characters = values + 1, characters + len(value)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) > MAX_DEPTH:
                raise _problem(event, f"this {_TOO_DEEP}")
            stack.append(_Open({} if kind is yaml.MappingStartEvent else [], anchor, before, event.flow_style))
            values += 1
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            done = stack.pop()
            value, anchor, before, levels = done.close(event), done.anchor, done.size_before, done.levels
        elif kind is yaml.AliasEvent:
            if anchor not in anchors:
                raise _problem(event, f"text that starts with '*' needs quotes: \"*{anchor}\"")
            value, more_values, more_characters, levels = anchors[event.anchor]
            if len(stack) + levels - 1 > MAX_DEPTH:
                raise _problem(event, f"this {_TOO_DEEP}")
            values, characters, anchor = values + more_values, characters + more_characters, None
        else:
            continue
        if values > MAX_VALUES or characters > MAX_BYTES:
            raise _problem(event, f"this {_TOO_LARGE}")
        if anchor:
            anchors[anchor] = value, values - before[0], characters - before[1], levels
        if levels >= stack[-1].levels:
            stack[-1].levels = levels + 1
        stack[-1].add(value, event)
    found = [document for document in documents.items if document is not None]
    if len(found) > 1:
        raise _Problem("1: this holds several YAML documents. Give each its own file.")
    return found[0] if found else None


def _cause(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """The line to correct, and how. The parser may stop some lines after what misled it."""
    lines = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark] or [1]
    if "nesting depth" in str(error.problem):
        return lines[0], f"It {_TOO_DEEP}"
    for line in lines:
        if advice := stray_on(text, line):
            return line, advice
    return lines[0], "Indent with spaces, close every quote and bracket, and quote text that holds ': '"


def read_yaml(text: bytes | str, source: str) -> Any:
    """The file's values. Unquoted scalars are `Plain`: the model that receives them gives them their type."""
    if len(text) > MAX_BYTES:
        raise DefinitionError(f"{source} is over {MAX_BYTES:,} bytes. Split it up.")
    try:
        return _build(text)
    except _Problem as problem:
        raise DefinitionError(f"{source}:{problem}") from None
    except yaml.MarkedYAMLError as error:
        if "Unicode character escape" in str(error.problem) and (joined := _with_pairs_joined(text)) is not text:
            return read_yaml(joined, source)
        line, advice = _cause(error, _decoded(text))
        raise DefinitionError(f"{source}:{line}: this is not valid YAML ({error.problem}). {advice}.") from None
    except yaml.YAMLError, UnicodeError:
        raise DefinitionError(f"{source} is not UTF-8 text. Save it as UTF-8, without control characters.") from None


def require_small(data: Any, source: str) -> None:
    """Refuse values that no file could hold, before time is spent on checking and writing them."""
    level, values, characters = [data], 1, 0
    for _ in range(MAX_DEPTH + 1):
        values += sum(len(each) * (1 + isinstance(each, dict)) for each in level if isinstance(each, dict | list))
        characters += sum(len(each) for each in level if isinstance(each, str))
        if values > MAX_VALUES or characters > MAX_BYTES:
            raise DefinitionError(f"{source} {_TOO_LARGE}.")
        holders = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        level = [each for holder in holders for each in holder]
    raise DefinitionError(f"{source} {_TOO_DEEP}.")


def load[M: BaseModel](model: type[M], text: bytes | str, source: str) -> M:
    data = read_yaml(text, source)
    if data is None:
        raise DefinitionError(f"{source} is empty. Fill it in or delete it.")
    return validate(model, data, source, text)


def validate[M: BaseModel](model: type[M], data: Any, source: str, text: bytes | str | None = None) -> M:
    """Make a model of `data`. With the YAML `text` that it came from, an error also gives the line."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise DefinitionError(explain(error, source, text)) from None


def explain(error: ValidationError, source: str, text: bytes | str | None = None) -> str:
    """A line for each of the first few problems."""
    root = next(yaml.compose_all(_with_pairs_joined(text), yaml.CSafeLoader)) if text else None
    lines = []
    for detail in error.errors(include_url=False)[:3]:
        path = [part for part in detail["loc"] if part != "[key]"]
        key = [detail["ctx"]["key"]] if detail["type"] == "unknown_key" else []
        place = f"{source}:{_line(root, path + key)}" if root else source
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        lines.append(f"{place}: {where + ': ' if where else ''}{_sentence(detail)}")
    return "\n".join(lines)


def _sentence(detail: ErrorDetails) -> str:
    message = {
        "missing": "This is required. Add it",
        "model_type": "This should be a mapping of keys to values",
        "dict_type": "This should be a mapping of keys to values",
        "list_type": "This should be a list, such as [a, b]",
        "string_type": "This should be text. Put it in quotes",
    }.get(detail["type"], detail["msg"].removeprefix("Value error, ").replace(" after validation", ""))
    return message if message.endswith((".", "?")) else message + "."


def _line(node: Any, path: Sequence[int | str]) -> int:
    line: int = node.start_mark.line
    for part in path:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == part:
                    line, node = key.start_mark.line, value
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.start_mark.line
    return line + 1
