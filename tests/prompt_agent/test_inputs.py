import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttest_runtime.definitions.kinds.agent import Keypad
from tests.support.servers import uses

CAPTURE = uses("capture_dtmf", prompt="Enter your PIN")
NUMBER = "+15555550123"


def keys(*entries):
    return [{"keypad": entry} for entry in entries]


def keypad_turns(call):
    return [turn.text for turn in call.turns if turn.kind == "keypad"]


def test_entries_after_a_message_answer_captures_in_order(play):
    call = play(
        CAPTURE, CAPTURE, CAPTURE, "Thanks.", agent={"keypad": {"capture": True}}, script=["Hi", *keys("12#", "34")]
    )
    assert [made.result["digits"] for made in call.tool_calls] == ["12", "34", ""]
    assert ({made.mode for made in call.tool_calls}, keypad_turns(call)) == ({"built_in"}, [])
    assert "PIN" not in " ".join(turn.text for turn in call.turns)


@pytest.mark.parametrize(("entry", "sent"), [("12#34#", ["12"]), ("123456", ["1234"]), ("*1", ["*1"]), ("#", [])])
def test_an_entry_that_no_capture_took_is_a_turn_of_its_first_group(play, entry, sent):
    assert (
        keypad_turns(play("Yes?", agent={"keypad": {"input": True, "max_digits": 4}}, script=["Hi", *keys(entry)]))
        == sent
    )


def test_without_keypad_input_it_is_ignored(play, models):
    call = play("Yes?", agent={"keypad": {"capture": True}}, script=["Hi", *keys("1"), "Bye"])
    assert ([press.delivery for press in call.keypad], len(models.requests)) == (["ignored"], 2)


def test_an_entry_cannot_answer_a_capture_that_a_keypad_turn_triggered(play):
    agent = {"keypad": {"capture": True, "input": True}}
    call = play("Menu.", CAPTURE, "Next.", agent=agent, script=["Hi", *keys("1", "2")])
    assert (call.tool_calls[0].result, keypad_turns(call)) == ({"digits": ""}, ["1", "2"])


def test_a_stubbed_capture_takes_no_entries(play):
    agent, stubs = {"keypad": {"capture": True, "input": True}}, {"capture_dtmf": {"response": {"digits": "9"}}}
    call = play(CAPTURE, "Next.", agent=agent, script=["Hi", *keys("1", "2")], tools=stubs)
    assert (call.tool_calls[0].result, call.tool_calls[0].mode, keypad_turns(call)) == (
        {"digits": "9"},
        "stubbed",
        ["1", "2"],
    )


@given(st.text("0123456789*#", max_size=32), st.sampled_from(["#", "*", "none"]), st.integers(1, 32))
def test_the_first_group_stops_only_at_the_end_key_or_the_most_digits(entry, end_key, most):
    group = Keypad(end_key=end_key, max_digits=most).first_group(entry)
    assert entry.startswith(group) and len(group) <= most and end_key not in list(group)
    assert group == entry or len(group) == most or entry[len(group)] == end_key


@settings(max_examples=25)
@given(st.lists(st.text("0123456789", min_size=1, max_size=6), max_size=4), st.integers(0, 4), st.booleans())
def test_each_entry_answers_a_capture_or_is_a_turn_or_is_ignored(play, entries, captures, takes_input):
    agent = {"keypad": {"capture": True, "input": takes_input}}
    call = play(*[CAPTURE] * captures, "Next.", agent=agent, script=["Hi", *keys(*entries)])
    assert [made.result["digits"] for made in call.tool_calls] == [*entries, *[""] * captures][:captures]
    assert keypad_turns(call) == (entries[captures:] if takes_input else [])
    assert [press.keys for press in call.keypad if press.keys] == entries


def test_the_contact_lives_only_in_the_test(play):
    answers = (
        uses("update_contact", attributes={"tier": "gold"}),
        uses("lookup_contact"),
        uses("lookup_contact", number="+1999"),
        "Ok.",
    )
    real = {name: {"call_for_real": True} for name in ("update_contact", "lookup_contact")}
    call = play(*answers, agent={"contacts": True}, caller={"number": NUMBER, "contact": {"name": "Ada"}}, tools=real)
    assert call.tool_calls[1].result == {"found": True, "number": NUMBER, "attributes": {"name": "Ada", "tier": "gold"}}
    assert (call.tool_calls[2].result, call.touched_real) == ({"found": False}, False)


@pytest.mark.parametrize(("depth", "read"), [("light", ["SUM"]), ("warm", ["SYN"]), ("continuity", ["SUM", "OPEN"])])
def test_each_memory_depth_reads_its_own_notes(play, models, depth, read):
    memory = {"prior_calls": 3, "synopsis": "SYN", "summary": "SUM", "open_items": "OPEN"}
    agent = {"memory": depth, "greeting": "Hello.", "returning_greeting": "Welcome back."}
    call = play("Ok.", agent=agent, caller={"number": NUMBER, "memory": memory})
    assert [note for note in ("SYN", "SUM", "OPEN") if note in models.requests[0]["messages"][0]["content"]] == read
    assert call.turns[0].text == "Welcome back."
    assert play("Ok.", agent=agent, caller={"number": NUMBER}).turns[0].text == "Hello."


def test_variables_are_read_and_only_declared_ones_are_set(play):
    answers = (
        uses("set_workflow_variable", name="other", value="x"),
        uses("set_workflow_variable", name="plan", value="gold"),
        "Ok.",
    )
    agent = {"variables": ["who", "plan"], "greeting": "Hi {{vars.who}} at {{sys.telephony.ani}}, {{not.ours}}"}
    checks = [{"type": "sets_variable", "variable": "plan", "value": "gold"}]
    call = play(*answers, agent=agent, variables={"who": "{{vars.plan}}"}, caller={"number": NUMBER}, checks=checks)
    assert (call.status, call.variables) == ("passed", {"plan": "gold"})
    assert call.turns[0].text == f"Hi {{{{vars.plan}}}} at {NUMBER}, {{{{not.ours}}}}"


def test_the_workspace_can_override_the_temperature(play, folder, models):
    folder.configure(defaults={"agent_temperature": 0})
    play("Ok.", agent={"temperature": 0.9})
    assert models.requests[0]["temperature"] == 0
