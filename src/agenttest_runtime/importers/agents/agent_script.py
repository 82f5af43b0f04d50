"""Salesforce's Agent Script (`.agent`), read into the same shape as a planner's metadata."""

import re
from dataclasses import dataclass, field
from textwrap import dedent

from agenttest_runtime.importers.building import Entry, Unreadable

_TOPICS = ("start_agent", "subagent", "topic")
_TYPES = {"number": "number", "currency": "number", "integer": "integer", "boolean": "boolean", "object": "object"}
_REFERENCE = re.compile(r"\{!@(?:actions|subagent|topic)\.(\w+)\}")
_KEY = re.compile(r'\s*("[^"]*"|[^:]*):?\s*(.*)')


@dataclass
class _Block:
    """A line, `key: value`, and those that are indented under it."""

    key: str = ""
    value: str = ""
    line: str = ""
    inner: list[_Block] = field(default_factory=list)

    def at(self, *keys: str) -> _Block:
        found = next((each for each in self.inner if each.key == keys[0]), _Block())
        return found.at(*keys[1:]) if keys[1:] else found

    def lines(self) -> list[str]:
        return [line for each in self.inner for line in (each.line, *each.lines())]

    @property
    def text(self) -> str:
        """A quoted value, or a template with its logic as written."""
        if self.value.startswith('"'):
            return self.value[1:].rpartition('"')[0].replace('\\"', '"').replace("\\n", "\n")
        body = re.sub(r"(?m)^( *)\| ?", r"\1", dedent("\n".join(self.lines())))
        return _REFERENCE.sub(r"\1", f"{self.value.lstrip('|->')}\n{body}").strip()


def _outline(script: str) -> _Block:
    open_blocks = [(-1, root := _Block())]
    for line in script.expandtabs(3).splitlines():
        in_template = any(block.value[:1] == "|" or block.key[:1] == "|" for _, block in open_blocks[-2:])
        if not line.strip() or (line.lstrip().startswith("#") and not in_template):
            continue
        depth = len(line) - len(line.lstrip())
        while open_blocks[-1][0] >= depth:
            open_blocks.pop()
        key, value = match.groups() if (match := _KEY.match(line)) else ("", "")
        open_blocks[-1][1].inner.append(block := _Block(key.strip('" '), value.strip(), line.rstrip()))
        open_blocks.append((depth, block))
    return root


def export_of(script: str) -> Entry:
    root = _outline(script)
    topics = [block for block in root.inner if block.key.partition(" ")[0] in _TOPICS]
    if not topics:
        raise Unreadable("has no `start_agent` block. Give the whole script.")
    config = root.at("config")
    return {
        "planner": config.at("developer_name").text or config.at("agent_name").text,
        "label": config.at("agent_label").text,
        "description": root.at("system", "instructions").text,
        "greeting": root.at("system", "messages", "welcome").text,
        "topics": list(map(_topic, topics)),
        "scripted": True,
    }


def _topic(topic: _Block) -> Entry:
    defined = {action.key: action for action in topic.at("actions").inner if action.inner}
    offered, moves = {}, []
    for use in topic.at("reasoning", "actions").inner:
        target = "".join(use.value.partition("#")[0].rpartition(".")[2].split())
        if use.value.startswith("@actions.") and target in defined:
            offered[use.key] = defined[target]
        elif use.value.startswith(("@utils.transition", "@subagent.", "@topic.")):
            moves.append(f"Go to {target} ({use.key}): {use.at('description').text or 'when it fits'}")
    offered |= {name: action for name, action in defined.items() if action not in offered.values()}
    return {
        "label": topic.key.partition(" ")[2],
        "description": topic.at("description").text,
        "scope": "\n".join(topic.at(part, "instructions").text for part in ("system", "reasoning")),
        "instructions": moves,
        "actions": [_action(name, action) for name, action in offered.items()],
    }


def _action(name: str, action: _Block) -> Entry:
    inputs = [each for each in action.at("inputs").inner if not each.key.startswith("#")]
    properties = {each.key: {"description": each.at("description").text, **_typed(each.value)} for each in inputs}
    required = [each.key for each in inputs if each.at("is_required").value == "True"]
    schema = {"properties": properties, "required": required}
    return {"name": name, "description": action.at("description").text, "inputs": schema}


def _typed(kind: str) -> Entry:
    if kind.startswith("list["):
        return {"type": "array", "items": _typed(kind.removeprefix("list[").rstrip("]"))}
    return {"type": _TYPES.get(kind.partition(" ")[0], "string")}
