"""Answers in the shape of OpenAI's chat completions."""

import re
from typing import Any

from agenttest_runtime import jsonpath
from agenttest_runtime.endpoints.replies import flat
from agenttest_runtime.templates import as_text


def in_completion(path: str) -> str:
    """A path into a chunk, as the path into the completion that the chunks add up to."""
    return re.sub(r"\bdelta\b", "message", path, count=1) if "choices" in path else path


def in_plain_words(completion: Any) -> Any:
    """OpenAI's completion, with its content as text where it came in parts or as a refusal."""
    for message in jsonpath.find("$.choices[0].message", completion):
        if isinstance(message, dict):
            content = message.get("content") or message.get("refusal")
            if isinstance(content, list):
                parts = (
                    part.get("text") or part.get("refusal") if isinstance(part, dict) else part for part in content
                )
                content = "".join(as_text(part) for part in parts if part)
            message["content"] = content
    return completion


def completion_of(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    """OpenAI's chunks as the completion that they add up to. Other keys of a chunk are kept, the last standing."""
    whole = {key: value for chunk in chunks for key, value in chunk.items()}
    if "choices" not in whole:
        return whole
    fragments = _each("delta.tool_calls", chunks) or [{"function": f} for f in _each("delta.function_call", chunks)]
    return whole | {"choices": [{"message": {"tool_calls": _joined(fragments) or _each("message.tool_calls", chunks)}}]}


def _each(path: str, chunks: list[dict[str, Any]]) -> list[Any]:
    return [each for chunk in chunks for each in flat(jsonpath.find(f"$.choices[0].{path}", chunk)) if each]


def _joined(fragments: list[Any]) -> list[Any]:
    """Fragments go together by index. Some servers give several calls one index or none, so a new id starts a call."""
    calls: list[Any] = []
    latest: dict[str, dict[str, Any]] = {}
    for fragment in fragments:
        function = fragment.get("function") or {} if isinstance(fragment, dict) else None
        if not isinstance(function, dict):
            calls.append(fragment)
            continue
        index, identity = as_text(fragment.get("index")), fragment.get("id")
        name, arguments = (as_text(function.get(key) or "") for key in ("name", "arguments"))
        call = latest.get(index)
        if call is None or (name and _is_another(call, identity, name, arguments)):
            call = latest[index] = {"id": identity, "name": "", "arguments": ""}
            calls.append(call)
        call["name"] += "" if name == call["name"] else name
        call["arguments"] += arguments
    return calls


def _is_another(call: dict[str, Any], identity: Any, name: str, arguments: str) -> bool:
    if identity and call["id"]:
        return bool(identity != call["id"])
    return bool(call["arguments"]) and (name != call["name"] or (call["arguments"][-1], arguments[:1]) == ("}", "{"))
