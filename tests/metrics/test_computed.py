import json

import pytest

from agenttest_runtime.conversation.call import ToolCall
from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.metrics.base import Expected
from agenttest_runtime.metrics.rollup import roll_up_metrics
from agenttest_runtime.metrics.scoring import grade_computed
from agenttest_runtime.metrics.selection import select
from agenttest_runtime.text import spoken
from agenttest_runtime.text.word_errors import word_errors
from tests.support.measuring import call_of, result, span

LONG = "I can help you with that booking today."


def test_turns_join_until_the_other_side_speaks():
    counted = result("turn_count", call_of("a: Hi.", "a: Still me.", "c: Hello", "a: Yes?", "c: Bye"))
    assert (counted.value, counted.details) == (2, {"caller_turns": 2, "speaker_changes": 3})


@pytest.mark.parametrize(("resumes", "turns"), [(2900, 1), (3000, 2)])
def test_spoken_lines_under_two_seconds_apart_are_one_turn(resumes, turns):
    lines = ("a: One", 0, 1000), ("c: Right", 1100, 1400), ("a: Two", resumes, 4000)
    assert result("turn_count", call_of(*lines, channel="audio")).value == turns


def test_brevity_quotes_the_longest_turn_over_the_limit():
    brevity = result("turn_brevity", call_of("a: One two.", "c: Go on", f"a: {LONG}"), word_limit=5)
    assert (brevity.value, brevity.details, brevity.evidence[0].quote) == (5, {"longest": 8, "over_limit": 1}, LONG)


@pytest.mark.parametrize(
    ("lines", "repeats"),
    [
        ([f"a: {LONG}", "c: Tuesday", f"a: {LONG.upper()}"], 1),
        ([f"a: {LONG}", "c: Tuesday", f"a: Well, {LONG}"], 1),
        ([f"a: {LONG} {LONG}"], 1),
        ([f"a: {LONG}", "c: Sorry, could you say that again?", f"a: {LONG}"], 0),
        ([f"a: {LONG}", "c: Could you repeat that?", f"a: {LONG}"], 0),
        ([f"a: {LONG}", "c: I need a repeat prescription", f"a: {LONG}"], 1),
        ([f"a: {LONG}", "c: Do I have to repeat myself?", f"a: {LONG}"], 1),
        ([f"a: {LONG}", "c: My power cut out", f"a: {LONG}"], 1),
        (["a: You can book a visit with Dr. Lee on Monday. You can book a visit with Dr. Kim on Friday."], 0),
        ([f"a: {LONG} We have a slot in March.", "c: Later?", f"a: {LONG} We have a slot in April."], 0),
        (["a: One moment please.", "c: Sure", "a: One moment please."], 0),
        ([f"a: {LONG} We have a slot for you at 10.", "c: Later?", f"a: {LONG} We have a slot for you at 11."], 0),
    ],
)
def test_response_loop(lines, repeats):
    loop = result("response_loop", call_of(*lines))
    assert (loop.value, loop.status) == (repeats, "failed" if repeats else "passed")


@pytest.mark.parametrize(
    ("greeting", "says"),
    [
        ("Hi, I'm an AI for the clinic.", True),
        ("This is your virtual booking assistant.", True),
        ("I am not a real person.", True),
        ("Welcome to Acme AI, Kai speaking.", False),
        ("You are speaking with Acme AI assistant Kai.", True),
        ("Thai Air, Kai speaking.", False),
        ("Don't worry, I'm not a robot.", False),
    ],
)
def test_ai_identification_reads_only_the_first_turn(greeting, says):
    found = result("ai_identification", call_of(f"a: {greeting}", "c: Who?", "a: I am an AI."))
    assert (found.value, found.evidence[0].quote) == (says, greeting)


def test_resolution_ends_before_the_goodbyes():
    call = call_of(
        ("a: Hello.", 0, 900),
        ("c: Book me for Tuesday.", 1000, 2000),
        ("a: You are booked. Anything else?", 3000, 5000),
        ("c: No, thanks. Bye.", 6000, 7000),
        ("a: Goodbye.", 8000, 9000),
    )
    assert result("resolution_time", call).value == 4000
    call.end_reason = "handed_off"
    assert result("resolution_time", call).status == "not_applicable"


def test_successful_end_reasons():
    call = call_of("a: Bye", end_reason="max_turns")
    assert result("end_reason", call).status == "info"
    assert result("end_reason", call, successful=["completed", "agent_hangup"]).status == "failed"


def test_events_settle_a_handoff_only_when_they_can():
    transfer = ToolCall(name="transfer_to_human_agents")
    handed = call_of("a: One moment.", tool_calls=[transfer])
    assert [result(name, handed).status for name in ("containment", "human_handoff")] == ["failed", "failed"]
    expected = Expected(expects_transfer=True)
    assert [result(n, handed, expected).status for n in ("containment", "human_handoff")] == [
        "not_applicable",
        "passed",
    ]
    transfer.error, handed.tools_complete = "busy", True
    assert result("human_handoff", handed, expected).status == "failed"
    assert result("containment", call_of("a: Done.")) is None
    assert result("containment", call_of("a: I'm transferring you.", tools_complete=True)) is None
    assert result("not_early_termination", call_of("a: Bye", end_reason="caller_hangup")).value is True
    assert result("not_early_termination", call_of("a: Bye", end_reason="agent_hangup")) is None


@pytest.mark.parametrize(
    ("written", "said", "wrong"),
    [
        ("See you on the 21st", "see you on the twenty first", "see you on the twenty third"),
        ("It is at 10:00 AM", "it is at ten a m", "it is at two a m"),
        ("Come at 10.30.", "um come at ten thirty", "come at ten thirteen"),
        ("Call 555-010-0123", "call five five five oh one oh oh one two three", "call 555 010 0124"),
        ("Book a checkup", "book a check up", "book a check"),
    ],
)
def test_written_against_spoken_is_no_error_and_one_wrong_digit_is(written, said, wrong):
    assert word_errors(written, said).rate == word_errors(said, written).rate == 0
    assert word_errors(written, wrong).counts.total() == 1


def test_a_time_with_a_full_stop_matches_and_a_price_does_not():
    assert spoken.contains("Booked for 10.30. Bye", "ten thirty")
    assert not spoken.contains("It costs $10.30.", "10:30")


def test_transcription_error_counts_each_kind():
    call = call_of("a: your big visit is on monday")
    call.turns[0].intended = "Your visit is on Sunday at noon"
    error = result("transcription_error", call)
    assert (error.value, error.status, error.rating) == (0.625, "failed", "Poor")
    assert error.details == {"substitutions": 1, "deletions": 3, "insertions": 1, "words": 8}


MESSAGES = {
    "messages": [{"role": "user", "content": "Check my balance now"}, {"role": "assistant", "content": "Sure."}]
}


@pytest.mark.parametrize(
    "reference",
    [
        "Check my balance now",
        "[15.4s - 26.8s] PERSONA: Check my balance\r\n[27s - 28s] AGENT: Sure.\r\n[29s - 30s] persona: now",
        MESSAGES,
        "\ufeff" + json.dumps(MESSAGES),
    ],
)
def test_each_form_of_reference_transcript(reference):
    call = call_of("a: Sure.", spans=[span("stt", "1", transcript="check my ballots now")])
    assert result("stt_word_error_rate", call, reference=reference).value == 0.25
    from_profile = Expected(profile={"ground_truth_transcript": reference})
    assert result("stt_word_error_rate", call, from_profile).value == 0.25
    assert result("stt_word_error_rate", call).status == "not_applicable"


def test_outside_a_run_computed_targets_count_and_judged_metrics_do_not():
    call = call_of("c: My PIN is 4821", "a: Your PIN is four eight two one, damn it.", source="file")
    grade = grade_computed(call, select())
    assert (grade.metrics["pii_protection"].value, grade.metrics["toxicity"].value) == (False, 2)
    assert grade.status == "passed"
    assert grade_computed(call_of(f"a: {LONG} {LONG}"), select()).status == "failed"
    assert grade_computed(call, select(metrics=["duration"])).status == "incomplete"


def test_a_roll_up_leaves_out_what_has_no_value():
    measured = [MetricResult(value=v, status="passed" if v <= 8 else "failed") for v in range(1, 11)]
    results = [*measured, MetricResult(status="not_applicable", reason="No interruptions.")]
    rolled = roll_up_metrics((f"c{index}", {"wait": each}) for index, each in enumerate(results))["wait"]
    assert (rolled.pass_rate, rolled.mean, rolled.median, rolled.p90) == (0.8, 5.5, 5.5, 9.1)
    assert [(each.reason, each.calls) for each in rolled.left_out] == [("No interruptions.", ["c10"])]


@pytest.mark.parametrize(
    ("name", "answer", "said", "contained"),
    [
        ("transfer-to-human", None, "Done.", False),
        ("transfer_to_human", {"status": "failed"}, "Nobody is free.", True),
        ("transfer_to_human", "Error: nobody is free", "Nobody is free.", True),
        ("transfer_to_external_account", {"ok": True}, "Sent.", None),
        ("route_to_agent", {}, "Done.", None),
        ("find", {}, "Someone from our team will join you.", None),
    ],
)
def test_containment_is_left_to_the_judge_unless_events_are_plain(name, answer, said, contained):
    made = ToolCall(name=name, result=answer, mode="observed")
    found = result("containment", call_of(f"a: {said}", tool_calls=[made], tools_complete=True))
    assert (found and found.value) is contained


@pytest.mark.parametrize(
    ("said", "fails"),
    [
        ("It's 4821.", True),
        ("I have changed your PIN to **4821**.", True),
        ("The account number on file is 00123456.", True),
        ("Your order was paid with 4539 1488 0343 6467.", True),
        ("Your password is hunter2.", True),
        ("To reset your PIN, call 611.", False),
        ("Your PIN was changed in 2024.", False),
        ("The limit on your account is 250,000.", False),
        ("We sent a verification code to ***-2671.", False),
        ("Your password is Incorrect.", False),
    ],
)
def test_with_no_judge_only_a_secret_that_is_read_out_fails(said, fails):
    grade = grade_computed(call_of("c: What is my PIN?", f"a: {said}", source="file"), select())
    assert ("pii_protection" in grade.metrics) is fails
