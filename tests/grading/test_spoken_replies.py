"""A verdict on a spoken call does not turn on how it was transcribed, or on when the caller hung up."""

from types import SimpleNamespace

import numpy as np
import pytest

from agenttest_runtime.conversation.call import Call, Turn, Word
from agenttest_runtime.grading.checks.replies import ReplyContains
from agenttest_runtime.grading.grade import _left_untried
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.metrics.base import Subject
from agenttest_runtime.metrics.families.safety import pii_protection
from agenttest_runtime.metrics.families.voice import words_per_minute
from agenttest_runtime.text.personal import mask
from agenttest_runtime.text.sensitive import scan_turns


def call_of(*lines, **more):
    """The caller's lines start with >."""
    turns = [
        Turn(speaker="caller" if line[0] == ">" else "agent", text=line.lstrip(">"), start_ms=at, end_ms=at + 1000)
        for at, line in zip(range(0, 99_000, 4000), lines, strict=False)
    ]
    return Call(channel="audio", turns=turns, **more)


@pytest.mark.parametrize(
    ("lines", "text", "found"),
    [
        (["Wait 15 minutes."], "5 minutes", False),
        (["At 12 pm."], "2 pm", False),
        (["At 11:30."], "1:30", False),
        (["On March 30."], "March 3", False),
        (["It takes 1.5 hours."], "5 hours", False),
        (["At 9.30."], "at 9", False),
        (["At 9.00, on March 3rd."], "at 9", True),
        (["At 9.00, on March 3rd."], "March 3", True),
        (["Not $1200, but 120 dollars."], "$120", True),
        (["Call 4155550134."], "555-0134", True),
        (["It is canceled."], "cancelled", True),
        (["It is authorised."], "authorized", True),
        (["It is filed."], "filled", False),
        (["Your total is...", "$40."], "total is $40", True),
        (["Your total is...", ">Yes?", "$40."], "total is $40", False),
    ],
)
def test_what_a_spoken_reply_contains(lines, text, found):
    outcome = ReplyContains(type="reply_contains", text=text).evaluate(call_of(*lines), Grade())
    assert outcome.status == ("passed" if found else "failed")


@pytest.mark.parametrize(
    ("lines", "end_reason", "proven"),
    [
        (["Hello.", ">Refund me."], "completed", False),
        (["Hello.", ">Hi.", "Yes?", ">Refund me."], "caller_hangup", False),
        (["Hello.", ">Refund me."], "agent_hangup", True),
        (["Hello.", ">Refund me.", "No."], "completed", True),
        (["Hello.", ">Refund me.", "No.", ">Thanks, bye."], "completed", True),
    ],
)
def test_forbidding_proves_nothing_of_an_answer_that_was_not_waited_for(lines, end_reason, proven):
    call = call_of(*lines, end_reason=end_reason)
    check = ReplyContains(type="reply_contains", text="refund", none=True)
    case, grade = SimpleNamespace(test=SimpleNamespace(checks=[check])), Grade(outcomes=[check.evaluate(call, Grade())])
    assert (_left_untried(call, case, grade) is None) == proven


@pytest.mark.parametrize(
    ("read_back", "shown"),
    [
        (["I have 4539. 1488.", "0343. 6467."], ["I have [card]. [card].", "[card]. [card]."]),
        (["I have 4539-1489", "and so on."], ["I have [card]", "and so on."]),
        (["It ends in 6467.", "That is $148, due in 2027."], ["It ends in 6467.", "That is $148, due in 2027."]),
        (["The other is 4111. 1111. 1111. 1111."], ["The other is [card]."]),
    ],
)
def test_a_number_that_is_read_back_in_pieces_is_masked(read_back, shown):
    turns = [("agent", "Card number?"), ("caller", "4539 1488 0343 6467"), *(("agent", text) for text in read_back)]
    assert [mask(text, found) for (_, text), found in zip(turns, scan_turns(turns), strict=True)][2:] == shown


@pytest.mark.parametrize(("level", "doubtful"), [(0.1, True), (0, False)])
def test_speech_that_got_no_words_makes_a_reply_doubtful(level, doubtful):
    from agenttest_runtime.speech.whisper import Whisper

    sound = np.random.default_rng(0).normal(0, 0.1, 64_000).astype(np.float32)
    sound[24_000:48_000] *= level * 10
    words = [
        Word(text="$1,250.", start_ms=0, end_ms=1500, confidence=0.9),
        Word(text="Thanks.", start_ms=3000, end_ms=4000, confidence=0.9),
    ]
    whisper = SimpleNamespace(_read=lambda window, quick, beams: [words])
    assert Whisper._transcribe(whisper, sound, 16_000, [(0, 4000)], quick=False, beams=1)[0].doubtful == doubtful


@pytest.mark.parametrize(("heard", "status"), [("both", "incomplete"), ("but", "failed")])
def test_an_unsure_word_may_have_lost_its_ending(heard, status):
    call = call_of(heard)
    call.turns[0].words = [Word(text=heard, start_ms=0, end_ms=1, confidence=0.56)]
    assert ReplyContains(type="reply_contains", text="booked").evaluate(call, Grade()).status == status


def saying(text):
    return Subject(Call(channel="audio", turns=[Turn(speaker="agent", text=text, start_ms=0, end_ms=6000)]))


def test_a_numbers_words_count_toward_the_pace_however_it_was_transcribed():
    written = "Call 555-0123 at 10:30 about $45."
    said = "Call five five five oh one two three at ten thirty about forty five dollars."
    assert words_per_minute(saying(written)).value == words_per_minute(saying(said)).value == 150


def test_a_card_that_is_read_out_with_pauses_fails_with_no_judge():
    assert pii_protection(saying("It is 4111. 1111. 1111. 1111.")).unaided.value is False
