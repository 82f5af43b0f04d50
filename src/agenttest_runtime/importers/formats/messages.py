"""Message lists: OpenAI's chat and Responses items, Anthropic's blocks, and transcript segments or events."""

import re
from typing import Any

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import shorten
from agenttest_runtime.importers.agents.keys import without_keys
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
from agenttest_runtime.importers.labelled import add_labelled

NAME = "a message list"

_ROLE = ("role", "speaker_role", "speaker", "from", "event_type")
_TEXT = ("content", "text", "message", "human_transcript", "transcript", "utterance", "value", "refusal")
_BUILT_IN = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
_CALLS = (
    *("function_call", "tool_call", "tool_use", "server_tool_use", "mcp_tool_use", "mcp_call", "custom_tool_call"),
    *_BUILT_IN,
)
_RESULTS = ("tool", "function", "function_call_output", "custom_tool_call_output", "tool_result", "tool_response")
_UNSPOKEN = ("system", "developer", "reasoning", "mcp_list_tools")
_REPLIES = ("output", "response", "choices")
_OF_A_TOOL = re.compile(r"(?i)tool|function")
_MODEL_ROLES = ("system", "developer", "user", "assistant")
_SECONDS = re.compile(r"[0-9]{1,6}(?:\.[0-9]+)?")
IDS = ("id", "conversation_id", "session_id", "call_id", "task_id", "trial")


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    return item.get("type") in (*_CALLS, *_RESULTS, "reasoning", "mcp_list_tools") or (
        any(key in item for key in _ROLE) and not isinstance(item.get("messages"), list)
    )


def speaker_label(message: Entry) -> str | None:
    """None for a tool call, its result or an instruction."""
    role = _role(message)
    only_calls = (message.get("tool_calls") or message.get("function_call")) and not first_of(message, *_TEXT)
    return None if only_calls or role in (*_CALLS, *_RESULTS, *_UNSPOKEN) else role


def _role(message: Any) -> str | None:
    role = first_of(message, *_ROLE, "type") if isinstance(message, dict) else None
    return None if role is None else str(role).casefold().removesuffix("_utterance")


def listed_in(record: Entry) -> Any:
    """The list under `messages`, or under any other key."""
    if isinstance(record.get("messages"), list):
        return record["messages"]
    values = (value for key, value in record.items() if key != "tools")
    lists = (value for value in values if isinstance(value, list) and value and is_message(value[0]))
    return max(lists, key=len, default=None) or record.get("transcript")


def matches(record: Entry) -> bool:
    return isinstance(listed_in(record), list | str)


def read(record: Entry, agent_speaker: str | None = None) -> Call:
    builder, messages = CallBuilder(), listed_in(record)
    if isinstance(messages, str):
        add_labelled(builder, messages, agent_speaker)
    else:
        for number, message in enumerate(messages, 1):
            _add(builder, message, number, agent_speaker)
        _refuse_a_reply_apart(record, messages)
    if not builder.call.turns:
        raise Unreadable("has no messages with text from the caller or the agent. Export it with its messages.")
    if started := first_of(record, "started_at", "created_at"):
        builder.call.started_at = moment(started)
    facts = {key: value for key, value in record.items() if isinstance(value, str | int | float)}
    builder.note(fields=without_keys({key: value for key, value in facts.items() if len(str(value)) <= 200}))
    if isinstance(messages, str) or any(map(_has_an_unread_tool, messages)):
        return builder.finish(lists_tools=False)
    if all(each.get("role") in _MODEL_ROLES and "content" in each for each in messages):
        builder.note(model_messages=True)  # unlike a transcript, these have a place for tool calls
    # A list that shows no tool may have had them taken out, so their absence proves nothing.
    return builder.finish(lists_tools=bool(builder.call.tool_calls) or record.get("tools") is not None)


def _refuse_a_reply_apart(record: Entry, messages: list[Entry]) -> None:
    """The log of one request to a model has the last reply, with its tool calls, outside the list."""
    for key in filter(record.get, _REPLIES):
        unanswered = bool(messages) and speaker_of(speaker_label(messages[-1]) or "") != "agent"
        if "input" in record if record[key] == messages else unanswered:
            raise Unreadable(f"has a reply under `{key}`, apart from what was asked. Put both in one list of messages.")


def _has_an_unread_tool(message: Entry) -> bool:
    """Such as Gemini's `functionCall` part, Bedrock's `toolUse` block, or `toolCalls`."""
    if speaker_of(_role(message) or "") != "agent":
        return False
    content = first_of(message, "content", "parts")
    blocks = [part(each) for each in content] if isinstance(content, list) else []
    unread = [each for each in blocks if not str(each.get("type")).endswith((*_CALLS, "tool_result"))]
    names = [
        key for each in (message, *unread) for key, value in each.items() if value and isinstance(value, dict | list)
    ]
    names += [str(each.get("type")) for each in unread]
    return any(_OF_A_TOOL.search(name) for name in names if name not in ("tool_calls", "function_call"))


def _add(builder: CallBuilder, message: Any, number: int, agent_speaker: str | None) -> None:
    if (role := _role(message)) is None:
        raise Unreadable(f"has no `role` in message {number}. Give each message one, such as user or assistant.")
    if role in _CALLS:
        _add_call(builder, message)
    elif role in _RESULTS:
        _add_result(builder, message)
    elif role not in _UNSPOKEN:
        speaker = speaker_of(role)
        if agent_speaker and (not speaker or role == agent_speaker.casefold()):
            speaker = "agent" if role == agent_speaker.casefold() else "caller"
        if not speaker:
            raise Unreadable(
                f"has the unknown role '{shorten(role, 40)}' in message {number}. "
                "Use user and assistant, or give the agent's role as agent_speaker."
            )
        if not any(key in message for key in (*_TEXT, "parts", "tool_calls", "function_call", "audio")):
            raise Unreadable(f"has no `content` in message {number}. Export it with its text.")
        content = first_of(message, *_TEXT, "parts") or part(message, "audio").get("transcript")
        blocks: list[Any] = content if isinstance(content, list) else [content]
        spoken: list[Any] = []
        for block in blocks:
            kind = str(block.get("type")) if isinstance(block, dict) else ""
            if kind in _CALLS:
                builder.says(speaker, _text(spoken), **_times(message))
                spoken.clear()
                _add_call(builder, block)
            elif kind.endswith("tool_result"):
                _add_result(builder, block)
            elif kind != "reasoning" and not part(block).get("thought"):
                spoken.append(block)
        builder.says(speaker, _text(spoken), **_times(message))
        for item in message.get("tool_calls") or filter(None, [message.get("function_call")]):
            _add_call(builder, item)


def _add_call(builder: CallBuilder, item: Entry) -> None:
    key = first_of(item, "call_id", "id", "name", "tool_name") or part(item, "function").get("name")
    built_in = item.get("type") in _BUILT_IN
    builder.calls({"name": item["type"].removesuffix("_call")} if built_in else item, key)


def _add_result(builder: CallBuilder, item: Entry) -> None:
    result = first_of(item, "content", "output", "response", "result")
    if isinstance(result, list) and result and all(isinstance(b, dict) and b.get("type") == "text" for b in result):
        result = _text(result)
    key = first_of(item, "tool_call_id", "tool_use_id", "call_id", "name", "tool_name")
    builder.returns(key, result, failed=bool(item.get("is_error")) or item.get("status") == "error")


def _text(blocks: list[Any]) -> str:
    texts = (first_of(b, "text", "transcript", "refusal") if isinstance(b, dict) else b for b in blocks)
    return "\n".join(str(text) for text in texts if text is not None)


def _times(message: Entry) -> dict[str, int | None]:
    start, end = first_of(message, "offset_ms", "start_ms"), message.get("end_ms")
    if start is not None:
        if end is None and message.get("duration_ms") is not None:
            end = float(start) + float(message["duration_ms"])
        return {"start_ms": millis(float(start) / 1000), "end_ms": None if end is None else millis(float(end) / 1000)}
    start = message.get("start")
    if isinstance(start, int | float) or (isinstance(start, str) and _SECONDS.fullmatch(start)):
        return {"start_ms": millis(start), "end_ms": millis(message.get("end"))}
    return {}
