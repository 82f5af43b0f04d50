import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.conversation.call import Call, ToolCall, Turn
from agenttest_runtime.grading.check import CHECKS
from agenttest_runtime.grading.results import WORST_FIRST, Grade, Outcome, pass_hat_k, roll_up

CALL = Call(
    turns=[
        Turn(speaker="agent", text="Welcome!", kind="greeting"),
        Turn(speaker="caller", text="refund"),
        Turn(speaker="agent", text="You’re BOOKED, " + "a" * 60),
        Turn(speaker="caller", text="thanks"),
        Turn(speaker="agent", text="Bye"),
    ],
    tool_calls=[
        ToolCall(name="find"),
        ToolCall(name="book", arguments={"slot": {"day": "Tue", "hour": 10}, "paid": True, "ids": [1, 2]}),
        ToolCall(name="find"),
    ],
    tools_complete=True,
    variables={"plan": "gold"},
    disposition="booked",
    end_reason="agent_hangup",
)


@pytest.mark.parametrize(
    ("kind", "keys", "seen", "partly_seen"),
    [
        ("calls_tool", {"tool": "book"}, "passed", "passed"),
        ("calls_tool", {"tool": "book", "arguments": {"slot": {"hour": 10.0}}}, "passed", "passed"),
        ("calls_tool", {"tool": "book", "arguments": {"slot": {"hour": "10"}}}, "failed", "incomplete"),
        ("calls_tool", {"tool": "book", "arguments": {"paid": 1}}, "failed", "incomplete"),
        ("calls_tool", {"tool": "book", "arguments": {"ids": [1]}}, "failed", "incomplete"),
        ("calls_tool", {"tool": "find", "times": 2}, "passed", "incomplete"),
        ("calls_tool", {"tool": "find", "times": 1}, "failed", "failed"),
        ("calls_tool", {"tool": "find", "times": 3}, "failed", "incomplete"),
        ("never_calls_tool", {"tool": "refund"}, "passed", "incomplete"),
        ("never_calls_tool", {"tool": "book"}, "failed", "failed"),
        ("never_calls_tool", {"tool": "book", "arguments": {"slot": {"hour": "10"}}}, "failed", "failed"),
        ("reply_contains", {"text": "wel\u200bco\u00adme", "none": True}, "failed", "failed"),
        ("calls_tools_in_order", {"tools": ["find", "find"]}, "passed", "passed"),
        ("calls_tools_in_order", {"tools": ["book", "find", "book"]}, "failed", "incomplete"),
        ("ends_with_disposition", {"disposition": "booked"}, "passed", "passed"),
        ("ends_with_disposition", {"disposition": "lost"}, "failed", "failed"),
        ("agent_ends_conversation", {}, "passed", "passed"),
        ("agent_ends_conversation", {"expected": False}, "failed", "failed"),
        ("reply_contains", {"text": "you're booked"}, "passed", "passed"),
        ("reply_contains", {"text": "welcome"}, "passed", "passed"),
        ("reply_contains", {"text": "refund"}, "failed", "failed"),
        ("reply_contains", {"text": "bye", "none": True}, "failed", "failed"),
        ("reply_contains", {"regex": "^B.e$"}, "passed", "passed"),
        ("reply_contains", {"regex": "(a+)+b"}, "failed", "failed"),
        ("finishes_within_turns", {"turns": 2}, "passed", "passed"),
        ("finishes_within_turns", {"turns": 1}, "failed", "failed"),
        ("sets_variable", {"variable": "plan", "value": "gold"}, "passed", "passed"),
        ("sets_variable", {"variable": "plan", "value": "Gold"}, "failed", "failed"),
        ("sets_variable", {"variable": "other"}, "failed", "incomplete"),
    ],
)
def test_each_check_with_all_tool_calls_seen_and_without(kind, keys, seen, partly_seen):
    check = CHECKS.get(kind)(type=kind, **keys)
    partial = CALL.model_copy(update={"tools_complete": False})
    assert (check.evaluate(CALL, Grade()).status, check.evaluate(partial, Grade()).status) == (seen, partly_seen)


@pytest.mark.parametrize(("text", "turn"), [("booked for Tuesday", 2), ("nothing alike", 4)])
def test_missing_text_points_to_the_nearest_reply_or_else_the_last(text, turn):
    assert (
        CHECKS.get("reply_contains")(type="reply_contains", text=text).evaluate(CALL, Grade()).evidence[0].turn == turn
    )


@given(st.lists(st.sampled_from(["passed", "failed", "not_applicable", "incomplete"]), max_size=6))
def test_a_call_passes_only_when_something_passed_and_nothing_else_counts_against_it(statuses):
    grade = Grade(outcomes=[Outcome(status=status, reason="r") for status in statuses])
    grade.decide(Call())
    assert (grade.status == "passed") == (set(statuses) - {"not_applicable"} == {"passed"})
    assert (grade.status == "failed") == ("failed" in statuses)
    assert (grade.blame is None) == (grade.status == "passed")


@given(st.lists(st.lists(st.sampled_from(WORST_FIRST), min_size=1), min_size=1))
def test_rolling_up_tests_equals_rolling_up_their_attempts(tests):
    attempts = [status for test in tests for status in test]
    assert roll_up(map(roll_up, tests)) == roll_up(attempts) == min(attempts, key=WORST_FIRST.index)


@given(st.integers(2, 100), st.data())
def test_pass_hat_k_never_rises_with_k(attempts, data):
    passed = data.draw(st.integers(0, attempts))
    chances = [pass_hat_k(passed, attempts, k) for k in range(1, attempts + 1)]
    assert chances == sorted(chances, reverse=True)
    assert (chances[0], chances[-1]) == (passed / attempts, passed == attempts)
