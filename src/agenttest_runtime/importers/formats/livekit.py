"""A LiveKit Agents session report, or a session's history alone."""

from typing import Any

from agenttest_runtime.conversation.call import Call, EndReason
from agenttest_runtime.importers.building import (
    CallBuilder,
    Entry,
    Unreadable,
    first_of,
    millis,
    moment,
    part,
    speaker_of,
)

NAME = "a LiveKit session report"

_ENDINGS: dict[str, EndReason] = {
    "participant_disconnected": "caller_hangup",
    "user_initiated": "agent_hangup",  # the user of LiveKit's SDK, which is the agent's own code
    "task_completed": "agent_hangup",
    "completed": "agent_hangup",
    "job_shutdown": "dropped",
    "error": "error",
}
_ITEMS = ("message", "function_call", "function_call_output", "agent_handoff", "agent_config_update")


def matches(record: Entry) -> bool:
    if "job_id" in record and ("room_id" in record or "room" in record):
        return True
    items = (part(record, "chat_history") or record).get("items")
    ours = [each for each in items if part(each).get("type") in _ITEMS] if isinstance(items, list) else []
    return bool(ours) and not any(map(_is_openais, ours))


def _is_openais(item: Entry) -> bool:
    """Responses items have the same types, but their words are not a list of strings."""
    content = item.get("content") or []
    return isinstance(content, str) or any(part(each).get("type") in ("input_text", "output_text") for each in content)


def read(record: Entry) -> Call:
    items = (part(record, "chat_history") or record).get("items")
    if not items:
        raise Unreadable("has no `chat_history.items`. Make the report with its chat history.")
    closes = [event.get("reason") for event in record.get("events") or () if event.get("type") == "close"]
    reason = str(closes[-1] if closes else record.get("close_reason") or "").lower().removeprefix("cr_")
    spoken = [part(item, "metrics").get("started_speaking_at") for item in items]
    times = [record.get("audio_recording_started_at"), *spoken, *map(_created, items)]
    zero = min(filter(None, times), default=None)
    builder = CallBuilder(
        external_id=f"livekit:{record['job_id']}:{items[0].get('id')}" if record.get("job_id") else None,
        channel="audio" if any(spoken) else "chat",
        end_reason=_ENDINGS.get(reason, "unknown"),
        end_detail=reason or None,
        duration_ms=millis(record["duration_ms"] / 1000) if record.get("duration_ms") else None,
    )
    if zero:
        builder.call.started_at = moment(zero)

    def since(time: Any) -> int | None:
        return millis(time - zero) if time and zero else None

    for item in items:
        kind, key, at = item["type"], first_of(item, "call_id", "callId"), since(_created(item))
        if kind == "function_call":
            builder.calls(item, key, at)
        elif kind == "function_call_output":
            builder.returns(key, item.get("output"), failed=bool(first_of(item, "is_error", "isError")), at_ms=at)
        elif kind == "message" and (speaker := speaker_of(item["role"])):
            measured = part(item, "metrics")
            builder.says(
                speaker,
                "\n".join(piece for piece in item["content"] if isinstance(piece, str)),
                start_ms=since(measured.get("started_speaking_at")),
                end_ms=since(measured.get("stopped_speaking_at")),
                wait_ms=millis(measured.get("e2e_latency")),
            )
    builder.note(platform="livekit", room=record.get("room"))
    return builder.finish(lists_tools=True)


def _created(item: Entry) -> float | None:
    """The Node SDK writes milliseconds."""
    created: float | None = item["createdAt"] / 1000 if item.get("createdAt") else item.get("created_at")
    return created
