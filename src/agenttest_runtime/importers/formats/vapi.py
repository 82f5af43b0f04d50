"""A Vapi call, as the API or the dashboard gives it, or an end-of-call report."""

from agenttest_runtime.conversation.call import Call, EndReason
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

NAME = "a Vapi call"

_ENDINGS: dict[str, EndReason] = {  # by a part of the reason; the first that fits
    "error": "error",
    "failed": "error",
    "customer-ended-call": "caller_hangup",
    "assistant-ended-call": "agent_hangup",
    "assistant-said-end-call-phrase": "agent_hangup",
    "assistant-forwarded-call": "handed_off",
    "hook-executed-transfer": "handed_off",
    "exceeded-max-duration": "max_duration",
    "silence-timed-out": "idle_timeout",
    "voicemail": "voicemail",
    "customer-busy": "busy",
    "customer-did-not-answer": "no_answer",
    "manually-canceled": "cancelled",
    "closed-websocket": "dropped",
    "worker-shutdown": "dropped",
    "assistant-not-": "not_connected",
    "assistant-request-": "not_connected",
    "join-timed-out": "not_connected",
    "microphone-permission": "not_connected",
    "before-call-connect": "not_connected",
}


def matches(record: Entry) -> bool:
    if "call" in part(record, "message") or record.get("type") == "end-of-call-report":
        return True
    if "model" in record or "members" in record:
        return False
    if "endedReason" in record or "artifact" in record or _is_chat(record):
        return True
    is_a_log = any("content" in part(message) for message in record.get("messages") or ())
    return ("assistantId" in record or "orgId" in record) and not is_a_log


def _is_chat(record: Entry) -> bool:
    return {"orgId", "input", "output"} <= record.keys()


def read(record: Entry) -> Call:
    record = part(record, "message") or record
    if _is_chat(record):
        raise Unreadable("is a Vapi chat, which is not read. Put its messages, input and output in one list.")
    if "call" in record:
        if record.get("type") != "end-of-call-report":
            raise Unreadable("is a Vapi webhook from during a call. Import the end-of-call-report.")
        record = {**record["call"], **record, "id": record["call"]["id"], "status": "ended"}
    reason, artifact = record.get("endedReason"), part(record, "artifact")
    if not reason and record.get("status", "ended") != "ended":
        raise Unfinished(record["status"])
    ending = next((ending for words, ending in _ENDINGS.items() if words in (reason or "")), "unknown")
    builder = CallBuilder(external_id=f"vapi:{record['id']}", channel="audio", end_reason=ending, end_detail=reason)
    messages = artifact.get("messages") or record.get("messages")
    if messages:
        for message in messages:
            _add(builder, message)
    elif transcript := artifact.get("transcript") or record.get("transcript"):
        add_labelled(builder, transcript)
    elif ending not in NEVER_SPOKE and messages is None:
        raise Unreadable("has no `artifact.messages` and no `transcript`. Export the call with its artifact.")
    if started := first_of(record, "startedAt", "createdAt"):
        builder.call.started_at = moment(started)
        if record.get("endedAt"):
            builder.call.duration_ms = millis((moment(record["endedAt"]) - moment(started)).total_seconds())
    builder.note(
        platform="vapi",
        agent_id=record.get("assistantId"),
        caller_number=part(record, "customer").get("number"),
        variables=part(record, "assistantOverrides", "variableValues"),
        summary=part(record, "analysis").get("summary"),
        recording_url=first_of(record | artifact, "stereoRecordingUrl", "recordingUrl"),
    )
    return builder.finish(lists_tools=bool(messages))


def _add(builder: CallBuilder, message: Entry) -> None:
    role, at = message["role"], millis(message.get("secondsFromStart"))
    if speaker := speaker_of(role):
        end = None  # `duration` is left alone: it does not always agree with the two clock times
        if at is not None and message.get("endTime") and message.get("time"):
            end = millis((at + message["endTime"] - message["time"]) / 1000)
        builder.says(speaker, first_of(message, "message", "content"), start_ms=at, end_ms=end)
    elif role == "tool_call_result":
        error = message.get("error")
        builder.returns(message.get("toolCallId"), error or message.get("result"), failed=bool(error), at_ms=at)
    elif role not in ("system", "tool_calls", "tool") and message.get("message") and not message.get("toolCalls"):
        raise unknown_role(role)
    for item in message.get("toolCalls") or ():
        made = builder.calls(item, item.get("id"), at)
        if made and (made.name == "endCall" or item.get("type") == "endCall"):
            made.name = "end_call"
