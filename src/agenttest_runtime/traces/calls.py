"""Making calls of traces, and adding a trace to a call."""

from bisect import bisect_right
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from agenttest_runtime.conversation.call import Call, EndReason, Span, ToolCall
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.traces.conventions import Tree, attribute, stage, tool_name
from agenttest_runtime.traces.coverage import why_tools_may_be_missing
from agenttest_runtime.traces.matching import is_whole, sessions
from agenttest_runtime.traces.turns import hides_arguments, ms, tool_calls_in, turns_in

# Each request repeats the whole conversation in these, so keeping them would grow with its square.
_BULKY = frozenset(
    "lk.chat_ctx lk.pii.chat_ctx lk.pii.instructions lk.instructions gen_ai.input.messages gen_ai.system_instructions "  # noqa: SIM905
    "gen_ai.tool.definitions exception.stacktrace input tools system".split()
)
_CLOSED: dict[str, EndReason] = {
    "participant_disconnected": "caller_hangup",
    "user_initiated": "agent_hangup",  # LiveKit's user is the developer
    "task_completed": "completed",
    "error": "error",
}
_LAST_NS = 2**63


def calls_from(spans: Iterable[Span], source: str) -> list[Call]:
    """One call for each conversation in the spans."""
    return [_call(name, Tree(members), source) for name, members in sessions(spans).items()]


def _call(name: str, tree: Tree, source: str) -> Call:
    zero, end = tree.spans[0].start_ns, max(span.end_ns for span in tree.spans)
    if zero < 0 or max(zero, end) > _LAST_NS:
        raise DefinitionError(f"{source} has a span whose time is not in nanoseconds since 1970. Export it again.")
    closed = next((reason for span in tree.spans if (reason := attribute(span, "lk.close_reason"))), None)
    call = Call(
        source=source,
        external_id=name,
        channel="audio" if any(stage(span) in ("stt", "tts") for span in tree.spans) else "chat",
        started_at=datetime.fromtimestamp(zero / 1e9, UTC),
        duration_ms=ms(end, zero),
        turns=turns_in(tree, zero),
        end_reason=_CLOSED.get(str(closed), "unknown"),
    )
    _add(call, tree, zero, ())
    return call


def attach(call: Call, spans: Iterable[Span], arguments_matter: Collection[str] = ()) -> None:
    """Add spans, and the tool calls in them that the call does not have yet.

    Tool evidence is not complete if the trace leaves out the arguments of a tool whose `arguments_matter`.
    """
    answered = round(call.started_at.timestamp() * 1000) * 1_000_000
    _add(call, Tree([*call.spans, *spans]), answered, arguments_matter)


def tools_with_arguments(test: Test) -> set[str]:
    """The tools whose arguments the test's checks look at."""
    return {name for check in test.checks if getattr(check, "arguments", None) for name in check.tool_names()}


def _not_among(known: list[ToolCall], traced: list[ToolCall]) -> list[ToolCall]:
    """Each known call stands for one traced call of its tool: the one with its arguments, or else the earliest."""
    new, unmatched = list(traced), []
    for made in known:
        if same := next((each for each in new if (each.name, each.arguments) == (made.name, made.arguments)), None):
            new.remove(same)
        else:
            unmatched.append(made.name)
    for name in unmatched:
        if same := next((each for each in new if each.name == name), None):
            new.remove(same)
    return new


def _add(call: Call, tree: Tree, zero_ns: int, arguments_matter: Collection[str]) -> None:
    whole = is_whole(tree, call)
    starts = sorted(turn.start_ms or 0 for turn in call.turns)
    for made in _not_among(call.tool_calls, tool_calls_in(tree, zero_ns)):
        made.turn = bisect_right(starts, made.at_ms or 0)
        call.tool_calls.append(made)
    if all(made.at_ms is not None for made in call.tool_calls):
        call.tool_calls.sort(key=lambda made: made.at_ms or 0)
    hidden = any(tool_name(span) in arguments_matter and hides_arguments(span) for span in tree.tools())
    gap = "The trace leaves out the arguments of a tool call." if hidden else why_tools_may_be_missing(tree)
    call.tools_complete |= whole and not gap
    if call.tools_complete:
        call.metadata.pop("tools_missing", None)
    elif whole:
        call.metadata.setdefault("tools_missing", gap)
    call.metadata["trace_whole"] = whole
    call.spans = [
        span.model_copy(update={"attributes": {k: v for k, v in span.attributes.items() if k not in _BULKY}})
        for span in tree.spans
    ]
