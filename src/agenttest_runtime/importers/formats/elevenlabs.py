"""An ElevenLabs conversation, as the API gives it or in a post-call webhook."""

from agenttest_runtime.conversation.call import Call, EndReason
from agenttest_runtime.importers.building import (
    CallBuilder,
    Entry,
    Unfinished,
    Unreadable,
    millis,
    moment,
    part,
    speaker_of,
    unknown_role,
)

NAME = "an ElevenLabs conversation"

_ENDINGS: dict[str, EndReason] = {  # the reason is prose, so by a part of it
    "remote party": "caller_hangup",
    "client disconnected": "caller_hangup",
    "end_call": "agent_hangup",
    "transfer": "handed_off",
    "voicemail": "voicemail",
    "duration": "max_duration",
    "silence": "idle_timeout",
    "inactivity": "idle_timeout",
}


def matches(record: Entry) -> bool:
    if str(record.get("type")).startswith("post_call_"):
        return True
    if "start_time_unix_secs" in record or "start_time_unix_secs" in part(record, "metadata"):
        return True
    if not {"conversation_id", "agent_id", "status"} <= record.keys() or "messages" in record:
        return False
    return all("time_in_call_secs" in part(entry) for entry in record.get("transcript") or ())


def read(record: Entry) -> Call:
    record = part(record, "data") or record
    if record.get("status") in ("initiated", "in-progress", "processing"):
        raise Unfinished(record["status"])
    if record.get("transcript") is None:
        raise Unreadable("has no `transcript`. Export the conversation's details, or its post_call_transcription.")
    facts = part(record, "metadata")
    reason = facts.get("termination_reason") or None
    otherwise: EndReason = "error" if record.get("status") == "failed" else "unknown"
    builder = CallBuilder(
        external_id=f"elevenlabs:{record['conversation_id']}",
        channel="chat" if facts.get("text_only") else "audio",
        duration_ms=millis(facts.get("call_duration_secs")),
        end_reason=next((end for words, end in _ENDINGS.items() if words in (reason or "").lower()), otherwise),
        end_detail=reason,
    )
    for entry in record["transcript"]:
        _add(builder, entry)
    if started := facts.get("start_time_unix_secs"):
        builder.call.started_at = moment(started)
    given = part(record, "conversation_initiation_client_data", "dynamic_variables")
    builder.note(
        platform="elevenlabs",
        agent_id=record.get("agent_id"),
        caller_number=part(facts, "phone_call").get("external_number") or given.get("system__caller_id"),
        variables={name: value for name, value in given.items() if not name.startswith("system__")},
        summary=part(record, "analysis").get("transcript_summary"),
    )
    return builder.finish(lists_tools=bool(record["transcript"]))


def _add(builder: CallBuilder, entry: Entry) -> None:
    at, text = millis(entry.get("time_in_call_secs")), entry.get("message")
    if entry.get("source_medium") == "dtmf" and text:
        builder.presses(text)
    elif speaker := speaker_of(entry["role"]):
        builder.says(speaker, text, start_ms=at)
    elif text:
        raise unknown_role(entry["role"])
    for item in entry.get("tool_calls") or ():
        builder.calls({"name": item["tool_name"], "arguments": item.get("params_as_json")}, item.get("request_id"), at)
    for item in entry.get("tool_results") or ():
        made = builder.returns(item.get("request_id"), item.get("result_value"), failed=bool(item.get("is_error")))
        if made:
            made.duration_ms = millis(item.get("tool_latency_secs"))
        for update in item.get("dynamic_variable_updates") or ():
            if not update["variable_name"].startswith("secret__"):
                builder.call.variables[update["variable_name"]] = update.get("new_value")
