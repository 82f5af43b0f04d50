"""Whether a trace would show every tool call, so that one which it lacks was not made."""

import re

from agenttest_runtime.conversation.call import Span
from agenttest_runtime.errors import shorten
from agenttest_runtime.templates import as_text
from agenttest_runtime.traces.conventions import Tree, key, messages_in, number, objects, stage, tool_name

# Spans around a whole turn, made by instrumentation that also makes a span of each tool call.
_AGENT_SPANS = re.compile(r"agent_session|agent_turn|invoke_agent( .*)?|ai\.(generate|stream)Text.*")
_AGENT_KINDS = {
    "gen_ai.operation.name": ("invoke_agent",),
    "ai.operationId": ("ai.generateText", "ai.streamText"),
    "traceloop.span.kind": ("agent", "workflow"),
    "openinference.span.kind": ("AGENT", "CHAIN"),
}
_NAMES_A_TOOL = re.compile(r"(?i)(^|[._])tool[._]?(call[._]?)?name$")
_NAMES_A_KIND = re.compile(r"(?i)(kind|type|operation\.name)$")
_TOOL_KIND = re.compile(r"(?i)(execute_)?tool([._]?call)?")
_FINISH = re.compile(r"(?i)finish_?reasons?$")
_TO_USE_A_TOOL = re.compile(r"(?i)tool|function")
_TOOL_PART = re.compile(r'"(type": ?"tool_call|tool_calls": ?\[\s*\{)')
_NEVER_RUN = re.compile(r"transfer_to_.+|final_result.*")  # how frameworks have a model hand off, or give its answer
_OUTPUT = "gen_ai.output.messages"
_ADVICE = "Give each tool call a span with gen_ai.tool.name"


def why_tools_may_be_missing(tree: Tree) -> str | None:
    tools = tree.tools()
    if unread := _unread_tool(tree, tools):
        return f"The span '{shorten(unread.name, 60)}' looks like a tool call, in a format that is not read. {_ADVICE}."
    if tools:
        asked = (name for span in tree.spans for name in _tools_asked_for(span))
        traced = set(map(tool_name, tools))
        name = next((name for name in asked if name not in traced and not _NEVER_RUN.fullmatch(name)), None)
        return name and f"The model asked for {shorten(name, 60)}, and the trace has no span of that call. {_ADVICE}."
    if any(number(span, "tool_count") for span in tree.spans):
        return f"Pipecat makes spans of tool calls only for speech-to-speech models. {_ADVICE}."
    if any(map(_asks_for_a_tool, tree.spans)):
        return f"The trace shows the model asking for a tool, and has no span of that call. {_ADVICE}."
    requests = tree.innermost(lambda span: stage(span) == "llm")
    # Pipecat's `llm` spans count the tools on offer, and here there were none.
    pipecat = any(span.name == "conversation" for span in tree.spans) and any(s.name == "llm" for s in requests)
    if pipecat or any(map(_is_agent, tree.spans)) or (requests and all(map(_tells_its_outcome, requests))):
        return None
    return (
        f"Nothing in the trace shows that tool calls are traced. {_ADVICE}, "
        "and set gen_ai.operation.name to invoke_agent on the span around each turn."
    )


def _is_agent(span: Span) -> bool:
    by_kind = any(span.attributes.get(name) in kinds for name, kinds in _AGENT_KINDS.items())
    return by_kind or bool(_AGENT_SPANS.fullmatch(span.name))


def _unread_tool(tree: Tree, tools: list[Span]) -> Span | None:
    """A span that is marked as a tool's in some other way, and is neither around nor inside one that is read."""
    around = {key(each) for span in tools for each in tree.above(span)}
    marked = (
        span for span in tree.spans if stage(span) is None and key(span) not in around and _is_marked_as_tool(span)
    )
    return next((span for span in marked if not any(map(tool_name, [span, *tree.above(span)]))), None)


def _is_marked_as_tool(span: Span) -> bool:
    return any(
        _NAMES_A_TOOL.search(name) or (_NAMES_A_KIND.search(name) and _TOOL_KIND.fullmatch(str(value)))
        for name, value in span.attributes.items()
    )


def _finish_reasons(span: Span) -> list[str]:
    return [as_text(value) for name, value in span.attributes.items() if value and _FINISH.search(name)]


def _tells_its_outcome(span: Span) -> bool:
    return _OUTPUT in span.attributes or bool(_finish_reasons(span))


def _asks_for_a_tool(span: Span) -> bool:
    in_output = _TOOL_PART.search(as_text(span.attributes.get(_OUTPUT, "")))
    return bool(in_output) or any(map(_TO_USE_A_TOOL.search, _finish_reasons(span)))


def _tools_asked_for(span: Span) -> list[str]:
    parts = (part for message in messages_in(span, _OUTPUT) for part in objects(message.get("parts")))
    return [part["name"] for part in parts if part.get("type") == "tool_call" and isinstance(part.get("name"), str)]
