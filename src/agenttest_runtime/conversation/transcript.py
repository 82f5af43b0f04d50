"""A call as a sequence of entries, in the order they happened, and as text for people and models."""

import json
from collections.abc import Iterator
from typing import Any

from agenttest_runtime.conversation.call import Call, KeyPress, ToolCall, Turn
from agenttest_runtime.templates import as_text

Entry = Turn | ToolCall | KeyPress


def entries(call: Call) -> Iterator[tuple[int, Entry]]:
    """Each entry with its turn's index. A tool call or a captured key has the index of the turn that follows it."""
    between: dict[int, list[Entry]] = {}
    presses = [press for press in call.keypad if press.delivery != "sent"]  # the others are turns already
    others: list[ToolCall | KeyPress] = [*presses, *call.tool_calls]
    for other in others:
        between.setdefault(min(other.turn, len(call.turns)), []).append(other)
    for index in range(len(call.turns) + 1):
        yield from ((index, other) for other in between.get(index, ()))
        if index < len(call.turns):
            yield index, call.turns[index]


def describe(entry: Entry) -> str:
    """An entry on its own, without who it came from."""
    if isinstance(entry, ToolCall):
        outcome = f"error: {entry.error}" if entry.error is not None else as_text(entry.result)
        return f"{entry.name}({as_text(entry.arguments)}) -> {outcome}"
    if isinstance(entry, KeyPress):
        return f"[keys {entry.keys}, {entry.delivery}]"
    files = "".join(f" [file {file.name}]" for file in entry.files)
    return f"[keys {entry.text}]" if entry.kind == "keypad" else entry.text + files


def as_lines(call: Call) -> str:
    """The transcript for a person."""
    lines = [f"{'tool' if isinstance(e, ToolCall) else e.speaker}: {describe(e)}" for _, e in entries(call)]
    return "\n".join([*lines, f"({ending(call)})"])


def ending(call: Call) -> str:
    disposition = f", disposition {call.disposition}" if call.disposition else ""
    return f"ended: {call.end_reason}{disposition}"


def as_data(call: Call) -> str:
    """The transcript for a model: one JSON object a line, so that nothing said in it can pose as another entry."""
    return "\n".join(fenced(row) for row in _rows(call))


def fenced(value: Any) -> str:
    """JSON that cannot close the tag that a prompt puts around it."""
    return json.dumps(value, ensure_ascii=False).replace("</", "<\\/")


def tool_row(made: ToolCall) -> dict[str, Any]:
    outcome = {"result": made.result} if made.error is None else {"error": made.error}
    return {"tool": made.name, "arguments": made.arguments, **outcome}


def _rows(call: Call) -> Iterator[dict[str, Any]]:
    for index, entry in entries(call):
        if isinstance(entry, ToolCall):
            yield tool_row(entry)
        elif isinstance(entry, KeyPress):
            yield {"keys": entry.keys, "from": entry.speaker, "delivery": entry.delivery}
        else:
            files = {"files": [file.model_dump(exclude_none=True) for file in entry.files]} if entry.files else {}
            yield {
                "turn": index,
                entry.speaker: f"[keys {entry.text}]" if entry.kind == "keypad" else entry.text,
                **files,
            }
    yield {"ended": call.end_reason, "disposition": call.disposition, "all_tool_calls_shown": call.tools_complete}
