"""One short booking call, as each platform records it."""

import json
from datetime import UTC, datetime

START = 1_780_000_000
GREETING, ASKS, BOOKED = "Bright Smiles, how can I help?", "Tuesday at ten, please.", "You are booked for Tuesday."
NUMBER = "+15555550123"


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def vapi_call(id="c1", at=START, slot="Tue 10:00", reply=BOOKED, number=NUMBER, ended=True):
    def said(role, text, start, end):
        clock = {"time": (at + start) * 1000, "endTime": (at + end) * 1000}
        return {"role": role, "message": text, "secondsFromStart": start, "duration": 1, **clock}

    use = {"id": "t1", "type": "function", "function": {"name": "book", "arguments": json.dumps({"slot": slot})}}
    messages = [
        {"role": "system", "message": "You book.", "secondsFromStart": 0},
        said("bot", GREETING, 1, 3),
        said("user", ASKS, 4, 6),
        {"role": "tool_calls", "toolCalls": [use], "secondsFromStart": 6.5},
        {"role": "tool_call_result", "toolCallId": "t1", "result": '{"ok": true}', "secondsFromStart": 7},
        said("bot", reply, 8, 10),
    ]
    call = {"id": id, "orgId": "o", "assistantId": "a1", "createdAt": iso(at), "customer": {"number": number}}
    if not ended:
        return call | {"status": "in-progress"}
    end = {"status": "ended", "startedAt": iso(at), "endedAt": iso(at + 12), "endedReason": "customer-ended-call"}
    return call | end | {"artifact": {"messages": messages}}


def retell_call(id="c1", at=START, slot="Tue 10:00", reply=BOOKED, number=NUMBER, ended=True):
    def said(role, text, start, end):
        first, rest = text.split(" ", 1)
        words = [{"word": first, "start": start, "end": start + 0.5}, {"word": rest, "start": start + 0.5, "end": end}]
        return {"role": role, "content": text, "words": words}

    call = {"call_id": id, "agent_id": "a1", "call_type": "phone_call", "direction": "inbound", "from_number": number}
    if not ended:
        return call | {"call_status": "ongoing", "start_timestamp": int(at * 1000)}
    use = {"tool_call_id": "t1", "name": "book", "arguments": json.dumps({"slot": slot})}
    return call | {
        "call_status": "ended",
        "start_timestamp": int(at * 1000),
        "end_timestamp": int(at * 1000) + 12_000,
        "disconnection_reason": "user_hangup",
        "transcript_with_tool_calls": [
            said("agent", GREETING, 1, 3),
            said("user", ASKS, 4, 6),
            {"role": "tool_call_invocation", **use},
            {"role": "tool_call_result", "tool_call_id": "t1", "content": '{"ok": true}', "successful": True},
            said("agent", reply, 8, 10),
        ],
    }


def elevenlabs_call(id="c1", at=START, slot="Tue 10:00", reply=BOOKED, number=NUMBER, ended=True):
    use = {"request_id": "t1", "tool_name": "book", "params_as_json": json.dumps({"slot": slot})}
    result = {"request_id": "t1", "tool_name": "book", "result_value": '{"ok": true}', "is_error": False}
    transcript = [
        {"role": "agent", "message": GREETING, "time_in_call_secs": 1},
        {"role": "user", "message": ASKS, "time_in_call_secs": 4},
        {"role": "agent", "message": None, "time_in_call_secs": 6, "tool_calls": [use]},
        {"role": "agent", "message": None, "time_in_call_secs": 7, "tool_results": [result]},
        {"role": "agent", "message": reply, "time_in_call_secs": 8},
    ]
    return {
        "conversation_id": id,
        "agent_id": "a1",
        "status": "done" if ended else "processing",
        "transcript": transcript if ended else [],
        "metadata": {
            "start_time_unix_secs": int(at),
            "call_duration_secs": 12,
            "termination_reason": "Call ended by remote party",
            "phone_call": {"type": "twilio", "external_number": number},
        },
    }


CALLS = {"vapi": vapi_call, "retell": retell_call, "elevenlabs": elevenlabs_call}
