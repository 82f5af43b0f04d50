import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.importers.building import reading
from agenttest_runtime.importers.files import read_record
from agenttest_runtime.importers.labelled import read_labelled
from tests.support.damage import damaged
from tests.support.platform_calls import ASKS, BOOKED, CALLS, GREETING, NUMBER, START, retell_call, vapi_call

TURNS = [("agent", GREETING), ("caller", ASKS), ("agent", BOOKED)]
USE = {"name": "book", "arguments": '{"slot": "Tue 10:00"}'}
OPENING = [{"role": "assistant", "content": GREETING}, {"role": "user", "content": ASKS}]
CLOSING = {"role": "assistant", "content": [{"type": "text", "text": BOOKED}]}
OPENAI = [
    {"role": "system", "content": "You book."},
    *OPENING,
    {"role": "assistant", "content": None, "tool_calls": [{"id": "t", "type": "function", "function": USE}]},
    {"role": "tool", "tool_call_id": "t", "content": '{"ok": true}'},
    CLOSING,
]
RESPONSES = [
    *OPENING,
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "id": "fc", "call_id": "t", **USE},
    {"type": "function_call_output", "call_id": "t", "output": '{"ok": true}'},
    CLOSING,
]
TOOL_USE = {"type": "tool_use", "id": "t", "name": "book", "input": {"slot": "Tue 10:00"}}
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": '{"ok": true}'}]}
ANTHROPIC = [
    *OPENING,
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, TOOL_USE]},
    {"role": "user", "content": [TOOL_RESULT]},
    CLOSING,
]


def said(turns):
    return [(turn.speaker, turn.text) for turn in turns]


def assert_is_the_booking(call):
    assert said(call.turns) == TURNS
    [made] = call.tool_calls
    assert (made.name, made.arguments, made.result, made.turn) == ("book", {"slot": "Tue 10:00"}, {"ok": True}, 2)
    assert call.tools_complete


def lines(values):
    return "\r\n\r\n".join(map(json.dumps, values))


@pytest.mark.parametrize("messages", [OPENAI, RESPONSES, ANTHROPIC])
@pytest.mark.parametrize(
    ("wrap", "count"),
    [
        (lambda m: m, 1),
        (lambda m: {"model": "any", "messages": m}, 1),
        (lambda m: [{"task_id": 1, "traj": m}, {"task_id": 2, "traj": m}], 2),
        (lambda m: [m, m], 2),
        (lambda m: {"items": [{"type": "message"} | each if each.get("role") == "user" else each for each in m]}, 1),
        (lambda m: {"input": m, "tools": [{"type": "function", "name": "book"}] * 9}, 1),
        (lambda m: {"id": "1", "orgId": "acme", "messages": m}, 1),
        (lambda m: {"call_id": "1", "call_type": "inbound", "messages": m}, 1),
        (lambda m: {"conversation_id": "1", "agent_id": "a", "status": "closed", "transcript": m}, 1),
        (lambda m: {"input": ASKS, "output": BOOKED, "messages": m}, 1),
        (lines, 1),
        (lambda m: lines([m, {"messages": m}]), 2),
        (lambda m: "\ufeff" + json.dumps(m, indent=2), 1),
    ],
)
def test_message_lists_in_every_wrapping(read, messages, wrap, count):
    calls = read(wrap(messages))
    assert len({call.external_id for call in calls}) == count
    for call in calls:
        assert_is_the_booking(call)


@pytest.mark.parametrize("name", CALLS)
def test_a_platforms_call(read, name):
    [call] = read(CALLS[name]())
    assert_is_the_booking(call)
    assert (call.external_id, call.channel, call.end_reason) == (f"{name}:c1", "audio", "caller_hangup")
    assert (call.started_at.timestamp(), call.duration_ms, call.metadata["caller_number"]) == (START, 12_000, NUMBER)
    assert [turn.start_ms for turn in call.turns] == [1000, 4000, 8000]
    assert [turn.end_ms for turn in call.turns] == ([None] * 3 if name == "elevenlabs" else [3000, 6000, 10_000])


def test_webhooks_are_the_same_calls(read):
    call = vapi_call()
    report = {key: call[key] for key in ("artifact", "endedReason", "startedAt", "endedAt")}
    hooks = [
        {"message": {"type": "end-of-call-report", "call": vapi_call(ended=False), **report}},
        {"event": "call_analyzed", "call": retell_call()},
        {"type": "post_call_transcription", "data": CALLS["elevenlabs"]()},
    ]
    for name, call in zip(CALLS, read(hooks), strict=True):
        assert_is_the_booking(call)
        assert call.external_id == f"{name}:c1"


def test_a_report_made_by_livekit_itself(read):
    from livekit.agents import llm

    history = llm.ChatContext()
    history.add_message(role="assistant", content=GREETING, created_at=START)
    times = {"started_speaking_at": START + 4, "stopped_speaking_at": START + 6}
    history.add_message(role="user", content=ASKS, created_at=START + 6, metrics=times)
    history.insert(llm.FunctionCall(call_id="t", created_at=START + 7, **USE))
    history.insert(llm.FunctionCallOutput(call_id="t", output='{"ok": true}', is_error=False, created_at=START + 8))
    history.add_message(role="assistant", content=BOOKED, created_at=START + 9, metrics={"e2e_latency": 2.5})
    report = {"job_id": "AJ_1", "room": "r", "events": [{"type": "close", "reason": "participant_disconnected"}]}
    [call] = read(report | {"chat_history": history.to_dict(exclude_timestamp=False)})
    assert_is_the_booking(call)
    assert (call.turns[1].start_ms, call.turns[1].end_ms, call.turns[2].wait_ms) == (4000, 6000, 2500)
    assert (call.tool_calls[0].duration_ms, call.end_reason) == (1000, "caller_hangup")
    assert_is_the_booking(*read(history.to_dict()))


def test_results_find_their_calls_and_failures_are_errors(read):
    uses = [TOOL_USE | {"id": "a"}, TOOL_USE | {"id": "b"}]
    results = [
        TOOL_RESULT | {"tool_use_id": "b", "is_error": True, "content": "Full"},
        TOOL_RESULT | {"tool_use_id": "a"},
    ]
    [call] = read([*OPENING, {"role": "assistant", "content": uses}, {"role": "user", "content": results}])
    assert [(made.result, made.error) for made in call.tool_calls] == [({"ok": True}, None), (None, "Full")]


@pytest.mark.parametrize(
    "export",
    [
        OPENING,
        [*OPENING, {"role": "assistant", "tool_calls": [{"id": "t", "function": USE | {"arguments": '{"slot": '}}]}],
        {"tools": None, "messages": OPENING},
        {"tools": [], "messages": [*OPENING, CLOSING | {"toolCalls": [USE]}]},
        {"tools": [], "contents": [*OPENING, {"role": "model", "parts": [{"functionCall": USE}]}]},
        [*OPENAI, {"role": "assistant", "parts": [{"type": "tool-book"}]}],
        [*OPENAI, {"role": "tool", "tool_call_id": "lost", "content": "done"}],
        retell_call() | {"transcript_with_tool_calls": None, "transcript": "Agent: Hello\nUser: Hi"},
    ],
)
def test_tool_evidence_is_incomplete_where_some_may_be_missing(read, export):
    assert not read(export)[0].tools_complete


def test_a_key_among_the_variables_is_not_kept(read):
    [call] = read(retell_call() | {"retell_llm_dynamic_variables": {"name": "Al", "crm_api_key": "hunter2"}})
    assert call.metadata["variables"] == {"name": "Al"}
    nested = retell_call() | {"retell_llm_dynamic_variables": {"crm": [{"token": "hunter2"}]}}
    for call in read([nested, {"api_key": "hunter2", "messages": OPENING}]):
        assert "hunter2" not in call.model_dump_json()


def test_a_built_in_tool_is_a_tool_call_and_reasoning_is_not_said(read):
    parts = [{"type": "reasoning", "text": "Hm."}, {"thought": True, "text": "Hm."}, {"text": BOOKED}]
    items = [{"type": "mcp_list_tools"}, *OPENING, {"type": "web_search_call"}, {"role": "assistant", "parts": parts}]
    [call] = read(items)
    assert said(call.turns) == TURNS
    assert [(made.name, made.arguments_seen) for made in call.tool_calls] == [("web_search", False)]


def test_keys_that_follow_one_another_are_one_entry(read):
    export = retell_call()
    export["transcript_with_tool_calls"] += [{"role": "dtmf", "digit": key} for key in "0112#9"]
    assert [press.keys for press in read(export)[0].keypad] == ["0112#", "9"]


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


@pytest.mark.parametrize(
    ("export", "names"),
    [
        (without(vapi_call(), "artifact"), "artifact.messages"),
        (without(vapi_call(), "id"), "lacks the key 'id'"),
        (vapi_call(ended=False), "has not ended"),
        (without(retell_call(), "transcript_with_tool_calls"), "transcript_with_tool_calls"),
        (without(CALLS["elevenlabs"](), "transcript"), "no `transcript`"),
        ({"job_id": "AJ_1", "room": "r"}, "chat_history"),
        ([*OPENING, {"content": "Hi"}], "no `role` in message 3"),
        ([{"role": "user"}], "no `content` in message 1"),
        ([{"role": "narrator", "content": "Hi"}], "unknown role 'narrator'"),
        (json.dumps(vapi_call()).replace('"bot"', '"robot"'), "unknown role 'robot'"),
        (json.dumps(retell_call()).replace('"agent"', '"robot"'), "unknown role 'robot'"),
        (json.dumps(CALLS["elevenlabs"]()).replace('"agent"', '"robot"'), "unknown role 'robot'"),
        ({"input": OPENING, "output": RESPONSES[3:4]}, "a reply under `output`"),
        ({"input": ASKS, "output": [CLOSING]}, "a reply under `output`"),
        ({"messages": OPENING, "response": {"choices": [{"message": OPENAI[3]}]}}, "a reply under `response`"),
        ({"id": "1", "orgId": "o", "messages": OPENING[:1], "input": ASKS, "output": [CLOSING]}, "a Vapi chat"),
        ({"colour": "red"}, "its keys: colour"),
        ({"general_prompt": "You book."}, "import_agent"),
        (json.dumps(OPENAI)[:-30], "not valid JSON"),
        (lines(OPENAI)[:-9], "export.json:11 is not valid JSON"),
        ("", "is empty"),
        ("[]", "empty list"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps(OPENAI).encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_partial_export_names_what_is_missing(read, export, names):
    with pytest.raises(AgentTestError, match=r"^export.json") as refused:
        read(export)
    assert names in str(refused.value)


@settings(max_examples=300)
@given(st.sampled_from([*(make() for make in CALLS.values()), {"messages": ANTHROPIC + OPENAI}]).flatmap(damaged))
def test_any_damage_gives_a_call_or_a_sentence(export):
    try:
        with reading("The export"):
            call = read_record(export)
    except AgentTestError as error:
        outcome = str(error)
    else:
        outcome = type(call).model_validate_json(call.model_dump_json(warnings="error")).source + "."
    assert outcome.endswith(".")


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("Date: 3 May\n\nAgent: {0}\nCaller: {1}\nAgent: {2}", [None] * 3),
        ("\ufeff**AI:** {0}\r\n\r\n**User**: {1}\r\nassistant : {2}\r\n", [None] * 3),
        ("Agent: {0}\n\x1b[32mCaller: {1}\x1b[0m\nAgent: {2}", [None] * 3),
        ("Agent: {0}\nZoë Núñez: {1}\nAgent: {2}", [None] * 3),
        ("[0:01] Agent: {0}\n[00:04.5] Customer: {1}\n[1:00:08] Agent: {2}", [1000, 4500, 3_608_000]),
        ("Agent (0:01): {0}\nCaller (0:04): {1}\nAgent (0:08): {2}", [1000, 4000, 8000]),
        (
            "WEBVTT\n\n00:01.000 --> 00:03.000\n<v Agent>{0}</v>\n\n00:04.000 --> 00:06.000\n<v Caller>{1}\n\n"
            "00:08.000 --> 00:10.000\n<v Agent>{2}",
            [1000, 4000, 8000],
        ),
        (
            "1\n00:00:01,000 --> 00:00:03,000\nAgent: {0}\n\n2\n00:00:04,000 --> 00:00:06,000\nCaller: {1}\n\n"
            "3\n00:00:08,000 --> 00:00:10,000\nAgent: {2}",
            [1000, 4000, 8000],
        ),
        ("f 1 agent 1.0 3.0 {0}\nf 1 caller 4.0 6.0 {1}\nf 1 agent 8.0 9.5 {2}", [1000, 4000, 8000]),
    ],
)
def test_labelled_text(read, text, times):
    [call] = read(text.format(GREETING, ASKS, BOOKED), "call.txt")
    assert (said(call.turns), [turn.start_ms for turn in call.turns]) == (TURNS, times)


@pytest.mark.parametrize(
    "table",
    [
        'Call ID,Speaker,Text\n1,Agent,"{0}"\n2,Caller,Hi\n1,Caller,"{1}"\n\n1,Agent,{2}\n',
        "\ufeffconversation_id;role;content\r\n1;bot;{0}\r\n1;user;{1}\r\n;;\r\n1;bot;{2}\r\n2;user;Hi",
        '\nConversationId,Role,Text\nA,Agent,"{0}"\n,Caller,"{1}"\n,Agent,{2}\nB,Caller,Hi\n',
        'id,chat_id,role,text\n1,7,bot,"{0}"\n2,7,user,"{1}"\n3,7,bot,{2}\n4,8,user,Hi\n',
        'Call ID,Cost,Transcript\n1,0.1,"Agent: {0}\nUser: {1}\nAgent: {2}"\n2,0.1,User: Hi',
    ],
)
def test_spreadsheets(read, table):
    calls = read(table.format(GREETING, ASKS, BOOKED), "calls.csv")
    assert [said(call.turns) for call in calls] == [TURNS, [("caller", "Hi")]]


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("Calls in May\nwho,said", "it starts: Calls in May"),
        ("speaker,text\nagent,Hello, you", "more cells than columns on line 2"),
        ('speaker,text\nagent,"Hello\ncaller,Hi\nagent,Bye', "not valid CSV in the row at line 2"),
        ("case_id,speaker,text\n1,agent,a\n1,caller,b\n2,agent,c", "may tell its conversations apart"),
        ("speaker,text\n", "no rows"),
    ],
)
def test_an_unclear_spreadsheet_is_refused(read, table, names):
    with pytest.raises(AgentTestError, match=names):
        read(table, "calls.csv")


def test_a_colon_inside_a_turn_starts_no_turn():
    turns = read_labelled("Caller: What do I owe?\nAgent: Here it is.\nTotal: $40\nDue at 10:30", "call.txt")
    assert said(turns) == [("caller", "What do I owe?"), ("agent", "Here it is.\nTotal: $40\nDue at 10:30")]


def test_a_long_transcript_fits_in_a_cell(read):
    (call,) = read('transcript\n"' + "Agent: Hello there\nUser: Hi\n" * 6000 + '"', "calls.csv")
    assert len(call.turns) == 12_000


def test_a_second_agent_is_the_agent():
    turns = read_labelled("Agent: Hello\nCaller: Billing\nAgent 2: Billing here", "call.txt")
    assert [turn.speaker for turn in turns] == ["agent", "caller", "agent"]


@pytest.mark.parametrize("rest", ["Supervisor: Yes?", "Maria: Yes?\nCaller: A refund\nMaria: Done"])
def test_a_third_speakers_words_are_not_given_to_the_caller(rest):
    with pytest.raises(AgentTestError, match="third speaker"):
        read_labelled(f"Agent: Hello\nCaller: Your boss, please\n{rest}", "call.txt")


def test_names_are_never_guessed():
    text = "Ann: Hello\nBob: Hi"
    with pytest.raises(AgentTestError, match="which of Ann, Bob is the agent"):
        read_labelled(text, "call.txt")
    assert said(read_labelled(text, "call.txt", "bob")) == [("caller", "Hello"), ("agent", "Hi")]
