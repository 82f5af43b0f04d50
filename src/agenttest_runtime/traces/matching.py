"""Which spans belong to which conversation, and whether all of them have come."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from agenttest_runtime.conversation.call import Call, Span
from agenttest_runtime.traces.conventions import SESSION_IDS, SESSION_SPANS, Tree, attribute, tool_name

LONGEST_ID = 128


def labels(span: Span) -> Iterator[str]:
    """Whatever could name the span's conversation: its trace, and the value of any attribute."""
    yield span.trace_id
    yield from (value for value in span.attributes.values() if isinstance(value, str) and len(value) <= LONGEST_ID)


def belongs_to(spans: Collection[Span], ids: Collection[str]) -> list[Span]:
    """The whole of each trace in which any span carries one of the ids."""
    traces = {span.trace_id for span in spans if any(label in ids for label in labels(span))}
    return [span for span in spans if span.trace_id in traces]


def ids_of(call: Call) -> set[str]:
    """The ids by which the agent may know a call."""
    placed = call.metadata.get("livekit")
    given = [call.metadata.get("trace_id"), call.metadata.get("call_sid")]
    given += [placed.get("room"), placed.get("sip_call_id")] if isinstance(placed, dict) else []
    again = call.metadata.get("simulation")
    known = [f"{call.id}-{again}" if again else call.id, call.external_id, *given]
    return {each for each in known if isinstance(each, str) and each}


def sessions(spans: Iterable[Span]) -> dict[str, list[Span]]:
    """Spans by conversation: traces that name the same one go together, and any other is one by itself."""
    traces: defaultdict[str, list[Span]] = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(span)
    found: defaultdict[str, list[Span]] = defaultdict(list)
    for trace_id, members in traces.items():
        named = (value for name in SESSION_IDS for span in members if (value := attribute(span, name)))
        # A room's name may be used again for another session, which is then a trace of its own.
        whole = any(span.name in SESSION_SPANS for span in members)
        found[trace_id if whole else str(next(named, trace_id))] += members
    return found


def is_whole(tree: Tree, call: Call) -> bool:
    """A span is sent when it ends, so a trace is whole once the spans that hold all the others have come."""
    ours = str(call.metadata.get("trace_id", ""))[:16]  # the parent that our `traceparent` names
    roots = [span for span in tree.spans if tree.parent(span) is None]
    if not roots or any(span.parent_id not in (None, ours) for span in roots):
        return False
    if any(span.name in SESSION_SPANS for span in tree.spans):
        return True
    asked = [turn.start_ms or 0 for _, turn in call.said_by("caller")]
    greeted = bool(call.turns) and call.turns[0].speaker == "agent" and call.channel == "chat"
    holders = [span for span in roots if not tool_name(span)]
    if len(holders) == 1 and _outlasts_the_turns(holders[0], call):
        return True
    return len(holders) >= max(1, len(asked) + greeted) and not _stop_short(holders, call, max(asked, default=0))


def _outlasts_the_turns(span: Span, call: Call) -> bool:
    """One turn's span cannot last both from first question to last and from first reply to last."""
    asked = [turn.start_ms or 0 for _, turn in call.said_by("caller")] or [0]
    replied = [turn.end_ms or 0 for _, turn in call.said_by("agent")] or [0]
    least_ms = max(asked[-1] - asked[0], replied[-1] - replied[0]) + 1
    return asked[-1] > asked[0] and (span.end_ns - span.start_ns) / 1e6 > least_ms


def _stop_short(roots: list[Span], call: Call, last_asked_ms: int) -> bool:
    """A turn may have several roots. One that began before the call shows that the clocks cannot be compared."""
    zero_ms = call.started_at.timestamp() * 1000
    return all(zero_ms <= span.start_ns / 1e6 and span.end_ns / 1e6 < zero_ms + last_asked_ms - 1 for span in roots)
