"""A Retell call or chat, as the API gives it or in a webhook."""

from agenttest_runtime.conversation.call import Call, EndReason, Word
from agenttest_runtime.importers.building import (
    NEVER_SPOKE,
    CallBuilder,
    Entry,
    Unfinished,
    Unreadable,
    first_of,
    millis,
    moment,
    part,
    speaker_of,
    unknown_role,
)
from agenttest_runtime.importers.labelled import add_labelled

NAME = "a Retell call"

WITH_TOOLS = ("transcript_with_tool_calls", "scrubbed_transcript_with_tool_calls", "message_with_tool_calls")
_ENDINGS: dict[str, EndReason] = {
    "user_hangup": "caller_hangup",
    "agent_hangup": "agent_hangup",
    "call_transfer": "handed_off",
    "transfer_bridged": "handed_off",
    "call_take_over": "handed_off",
    "voicemail_reached": "voicemail",
    "inactivity": "idle_timeout",
    "max_duration_reached": "max_duration",
    "dial_busy": "busy",
    "user_declined": "busy",
    "dial_no_answer": "no_answer",
    "dial_failed": "not_connected",
    "manual_stopped": "cancelled",
}
_BY_STATUS: dict[str, EndReason] = {"error": "error", "not_connected": "not_connected"}


def _unwrapped(record: Entry) -> Entry:
    return part(record, "call") or part(record, "chat") or record


def matches(record: Entry) -> bool:
    record = _unwrapped(record)
    is_a_log = isinstance(first_of(record, "messages", "transcript"), list)
    common = () if is_a_log else ("call_status", "chat_status", "call_type", "disconnection_reason")
    return not record.keys().isdisjoint((*common, "transcript_object", *WITH_TOOLS))


def read(record: Entry) -> Call:
    record = _unwrapped(record)
    status, reason = first_of(record, "call_status", "chat_status"), record.get("disconnection_reason")
    if status in ("registered", "ongoing") and not reason:
        raise Unfinished(status)
    ending = _ENDINGS.get(reason or "") or _BY_STATUS.get(status, "unknown")
    builder = CallBuilder(
        external_id=f"retell:{record.get('chat_id') or record['call_id']}",
        channel="chat" if "chat_id" in record else "audio",
        end_reason=ending,
        end_detail=reason,
        variables=part(record, "collected_dynamic_variables"),
        observed=["variables"] if "collected_dynamic_variables" in record else [],
    )
    with_tools = first_of(record, *WITH_TOOLS)
    if entries := with_tools or record.get("transcript_object"):
        for entry in entries:
            _add(builder, entry)
    elif record.get("transcript"):
        add_labelled(builder, record["transcript"])
    elif ending not in NEVER_SPOKE and with_tools is None:
        raise Unreadable(
            "has no `transcript_with_tool_calls` and no `transcript`. Export it from get-call, with data storage on."
        )
    if started := record.get("start_timestamp"):
        builder.call.started_at = moment(started)
        if ended := record.get("end_timestamp"):
            builder.call.duration_ms = millis((ended - started) / 1000)
    builder.note(
        platform="retell",
        agent_id=record.get("agent_id"),
        caller_number=record.get("to_number" if record.get("direction") == "outbound" else "from_number"),
        variables=part(record, "retell_llm_dynamic_variables"),
        summary=part(record, "call_analysis").get("call_summary"),
        recording_url=first_of(record, "recording_multi_channel_url", "recording_url"),
    )
    return builder.finish(lists_tools=bool(with_tools))


def _add(builder: CallBuilder, entry: Entry) -> None:
    role, at = entry["role"], millis(entry.get("time_sec"))
    if speaker := speaker_of(role):
        words = [
            Word(text=word["word"].strip(), start_ms=millis(word["start"]) or 0, end_ms=millis(word["end"]) or 0)
            for word in entry.get("words") or ()
            if word.get("word") and word.get("start") is not None and word.get("end") is not None
        ]
        times = {"start_ms": words[0].start_ms, "end_ms": words[-1].end_ms, "words": words} if words else {}
        kind = {"kind": "backchannel"} if part(entry, "metadata").get("is_backchannel") else {}
        builder.says(speaker, entry["content"], **times, **kind)
    elif role == "dtmf":
        builder.presses(str(entry["digit"]))
    elif role == "tool_call_invocation":
        made = builder.calls(entry, entry.get("tool_call_id"), at)
        if made and entry.get("type") == "end_call":
            made.name = "end_call"
    elif role == "tool_call_result":
        failed = entry.get("successful") is False
        builder.returns(entry.get("tool_call_id"), entry.get("content"), failed=failed, at_ms=at)
    elif role != "transfer_target" and "words" in entry:
        raise unknown_role(role)
