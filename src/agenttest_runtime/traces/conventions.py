"""What spans mean in OpenTelemetry's GenAI conventions, and in those of the agent frameworks."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from agenttest_runtime.conversation.call import Span

Stage = Literal["llm", "tts", "stt"]
Key = tuple[str, str]

SESSION_SPANS = ("agent_session", "conversation")
SESSION_IDS = ("agenttest.conversation_id", "gen_ai.conversation.id", "conversation.id", "session.id", "lk.room_name")
_TOOL_NAMES = ("lk.function_tool.name", "gen_ai.tool.name", "tool.function_name", "tool.name", "ai.toolCall.name")
_FIRST_BYTE: dict[Stage, tuple[str, ...]] = {
    "llm": ("lk.response.ttft", "metrics.ttfb", "gen_ai.response.time_to_first_chunk"),
    "tts": ("lk.response.ttfb", "metrics.ttfb"),
    "stt": ("lk.transcription_delay", "metrics.ttfb"),
}
_STAGES: dict[str, Stage] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "generate_content", "realtime"), "llm"),
    "tts": "tts",
    "stt": "stt",
}


def attribute(span: Span, *names: str) -> Any:
    """The first of these that the span has. Newer LiveKit Agents put `lk.pii.` before those that hold content."""
    for name in names:
        value = span.attributes.get(name)
        if value is None and name.startswith("lk."):
            value = span.attributes.get(f"lk.pii.{name[3:]}")
        if value is not None:
            return value
    return None


def number(span: Span, *names: str) -> float | None:
    try:
        value = float(attribute(span, *names))
    except TypeError, ValueError:
        return None
    return value if math.isfinite(value) else None


def parsed(value: Any) -> Any:
    """An attribute that holds a JSON object or list as text, as that value."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else value
    except ValueError, RecursionError:
        return value


def objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def messages_in(span: Span, name: str) -> list[dict[str, Any]]:
    return objects(parsed(span.attributes.get(name)))


def tool_name(span: Span) -> str | None:
    name = attribute(span, *_TOOL_NAMES)
    if name is None and span.attributes.get("traceloop.span.kind") == "tool":
        name = attribute(span, "traceloop.entity.name")
    if name is None and span.name.startswith("execute_tool "):
        name = span.name.partition(" ")[2]
    return None if name is None or span.name == "llm_tool_result" else str(name)


def stage(span: Span) -> Stage | None:
    if span.name == "user_turn":
        return "stt"
    by_name = _STAGES.get(span.name.lower().replace(" ", "_").replace(".", "_").partition("_")[0])
    return by_name or _STAGES.get(str(span.attributes.get("gen_ai.operation.name")))


def heard(span: Span) -> str | None:
    """The caller's words as the agent's own speech recognition gave them."""
    if stage(span) != "stt":
        return None
    # Pipecat's spans are not all marked final, though they hold final words. Only a guess that has no timing is one.
    if span.attributes.get("is_final") is False and "vad_enabled" not in span.attributes:
        return None
    text = attribute(span, "lk.user_transcript", "transcript")
    return text if isinstance(text, str) else None


def key(span: Span) -> Key:
    return span.trace_id, span.span_id


class Tree:
    """Spans in the order they began, each once however often it was sent."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_key = {key(span): span for span in spans}
        self.spans = sorted(self._by_key.values(), key=lambda span: (span.start_ns, -span.end_ns))

    def parent(self, span: Span) -> Span | None:
        return self._by_key.get((span.trace_id, span.parent_id or ""))

    def above(self, span: Span) -> Iterator[Span]:
        for _ in range(100):  # ids are the sender's, and could form a ring
            if (parent := self.parent(span)) is None:
                return
            yield (span := parent)

    def outermost(self, wanted: Callable[[Span], bool]) -> list[Span]:
        found = {key(span): span for span in self.spans if wanted(span)}
        return [span for span in found.values() if not any(key(each) in found for each in self.above(span))]

    def innermost(self, wanted: Callable[[Span], bool]) -> list[Span]:
        found = [span for span in self.spans if wanted(span)]
        holders = {key(each) for span in found for each in self.above(span)}
        return [span for span in found if key(span) not in holders]

    def first_bytes(self, of: Stage) -> list[tuple[Span, float]]:
        """Seconds to the first byte of each request, retries included. Zero and less stand for not measured."""
        names = _FIRST_BYTE[of]
        spans = self.outermost(lambda span: stage(span) == of and (number(span, *names) or 0) > 0)
        return [(span, number(span, *names) or 0) for span in spans]

    def tokens(self) -> list[tuple[int, int]]:
        """The input and output tokens of each request. A span that wraps requests repeats or sums theirs."""
        return [_tokens(span) for span in self.innermost(lambda s: any(_tokens(s)) and stage(s) in ("llm", None))]

    def tools(self) -> list[Span]:
        return [
            span
            for span in self.spans
            if (name := tool_name(span)) and not any(tool_name(each) == name for each in self.above(span))
        ]

    def transcripts(self) -> list[Span]:
        return self.outermost(lambda span: heard(span) is not None)


def _tokens(span: Span) -> tuple[int, int]:
    given = number(span, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
    made = number(span, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
    return round(given or 0), round(made or 0)
