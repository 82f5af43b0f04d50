"""The turns and tool calls that a trace tells of. Times count from `zero_ns`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from agenttest_runtime.conversation.call import Span, Speaker, ToolCall, Turn
from agenttest_runtime.templates import as_text
from agenttest_runtime.traces.conventions import (
    Key,
    Tree,
    attribute,
    heard,
    key,
    messages_in,
    number,
    objects,
    parsed,
    stage,
    tool_name,
)

_ARGUMENTS = (
    "lk.function_tool.arguments",
    "gen_ai.tool.call.arguments",
    "tool.arguments",
    "ai.toolCall.args",
    "input.value",
)
_RESULT = (
    "lk.function_tool.output",
    "gen_ai.tool.call.result",
    "tool.result",
    "ai.toolCall.result",
    "traceloop.entity.output",
    "output.value",
)


def ms(ns: int, zero_ns: int) -> int:
    return max(0, (ns - zero_ns) // 1_000_000)


def turns_in(tree: Tree, zero_ns: int) -> list[Turn]:
    names = {span.name for span in tree.spans}
    read = _livekit if names & {"agent_turn", "user_turn"} else _pipecat if names & {"turn", "stt", "tts"} else _genai
    return sorted((turn for turn in read(tree, zero_ns) if turn.text), key=lambda turn: turn.start_ms or 0)


def _turn(speaker: Speaker, text: Any, spans: list[Span], zero_ns: int) -> Turn:
    start, end = ms(spans[0].start_ns, zero_ns), ms(max(span.end_ns for span in spans), zero_ns)
    return Turn(speaker=speaker, text=text.strip() if isinstance(text, str) else "", start_ms=start, end_ms=end)


def _livekit(tree: Tree, zero_ns: int) -> Iterator[Turn]:
    speaking: defaultdict[Key, list[Span]] = defaultdict(list)
    for span in tree.spans:
        if span.name in ("agent_speaking", "user_speaking"):
            speaking[span.trace_id, span.parent_id or ""].append(span)
    typed = not any(span.name == "user_turn" for span in tree.spans)
    for span in tree.spans:
        if span.name == "user_turn":
            yield _turn("caller", heard(span), speaking.get(key(span), [span]), zero_ns)
        elif span.name == "agent_turn":
            if typed:
                asked = _turn("caller", attribute(span, "lk.user_input"), [span], zero_ns)
                yield asked.model_copy(update={"end_ms": asked.start_ms})
            turn = _turn("agent", attribute(span, "lk.response.text"), speaking.get(key(span), [span]), zero_ns)
            turn.wait_ms = _wait(number(span, "lk.e2e_latency"))
            yield turn


def _wait(seconds: float | None) -> int | None:
    return round(seconds * 1000) if seconds and seconds > 0 else None


def _pipecat(tree: Tree, zero_ns: int) -> Iterator[Turn]:
    for span in tree.transcripts():
        yield _turn("caller", heard(span), [span], zero_ns)
    spoken = tree.outermost(lambda span: stage(span) == "tts" and "text" in span.attributes)
    replies: defaultdict[Key, list[Span]] = defaultdict(list)
    for span in spoken or tree.outermost(lambda span: stage(span) == "llm" and "output" in span.attributes):
        parent = tree.parent(span)
        replies[key(parent if parent and parent.name == "turn" else span)].append(span)
    for spans in replies.values():
        turn = _turn("agent", " ".join(as_text(attribute(s, "text", "output")).strip() for s in spans), spans, zero_ns)
        turn.wait_ms = _wait(number(tree.parent(spans[0]) or spans[0], "turn.user_bot_latency_seconds"))
        yield turn


def _genai(tree: Tree, zero_ns: int) -> Iterator[Turn]:
    for span in tree.outermost(lambda span: "gen_ai.output.messages" in span.attributes):
        asked = messages_in(span, "gen_ai.input.messages")[-1:]
        if asked and asked[0].get("role") == "user":
            turn = _turn("caller", _text(asked[0]), [span], zero_ns)
            yield turn.model_copy(update={"end_ms": turn.start_ms})
        for message in [each for each in messages_in(span, "gen_ai.output.messages") if _text(each)][:1]:
            turn = _turn("agent", _text(message), [span], zero_ns)
            yield turn.model_copy(update={"start_ms": turn.end_ms})


def _text(message: dict[str, Any]) -> Any:
    parts = [as_text(part.get("content", "")) for part in objects(message.get("parts")) if part.get("type") == "text"]
    return " ".join(parts) or message.get("content")


def tool_calls_in(tree: Tree, zero_ns: int) -> list[ToolCall]:
    return [_tool_call(span, zero_ns) for span in tree.tools()] or list(_from_context(tree, zero_ns))


def hides_arguments(span: Span) -> bool:
    return _arguments(span) is None


def _arguments(span: Span) -> dict[str, Any] | None:
    given = parsed(attribute(span, *_ARGUMENTS))
    if given is None:
        given = _unwrapped(parsed(attribute(span, "traceloop.entity.input")))
    return given if isinstance(given, dict) else None


def _unwrapped(given: Any) -> Any:
    """Traceloop records a function's `args` and `kwargs`, or LangChain's `inputs`. Those by position have no names."""
    if not isinstance(given, dict):
        return None
    if "input_str" in given:
        return given.get("inputs") or parsed(given["input_str"])
    if given.keys() == {"args", "kwargs"}:
        return None if given["args"] else given["kwargs"]
    return given


def _tool_call(span: Span, zero_ns: int) -> ToolCall:
    result, error = attribute(span, *_RESULT), span.error or attribute(span, "error.type")
    if attribute(span, "lk.function_tool.is_error") is True:
        error = result or error or "error"
    return ToolCall(
        name=tool_name(span) or "",
        arguments=_arguments(span) or {},
        arguments_seen=not hides_arguments(span),
        result=None if error else parsed(result),
        error=as_text(error) if error else None,
        at_ms=ms(span.start_ns, zero_ns),
        duration_ms=ms(span.end_ns, span.start_ns),
    )


def _from_context(tree: Tree, zero_ns: int) -> Iterator[ToolCall]:
    """The tool calls that Pipecat's later model requests carry in their messages."""
    from agenttest_runtime.endpoints.replies import read_tool_call

    seen: set[str] = set()
    for span in tree.spans:
        messages = messages_in(span, "input") if span.name == "llm" else []
        results = {as_text(message.get("tool_call_id")): message.get("content") for message in messages}
        for item in (item for message in messages for item in objects(message.get("tool_calls"))):
            if (identity := as_text(item.get("id") or item)) not in seen and (made := read_tool_call(item)):
                seen.add(identity)
                made.result, made.at_ms = parsed(results.get(identity)), ms(span.start_ns, zero_ns)
                yield made
