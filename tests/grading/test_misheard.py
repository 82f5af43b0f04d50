"""A word that the recogniser may have got wrong is not held against the agent."""

import pytest

from agenttest_runtime.conversation.call import Call, Turn, Word
from agenttest_runtime.grading.checks.replies import ReplyContains
from agenttest_runtime.grading.results import Grade


@pytest.mark.parametrize(
    ("heard", "confidence", "status"),
    [
        ("Tuesday", 0.4, "passed"),
        ("QZ", 0.69, "incomplete"),
        ("two day", 0.5, "incomplete"),
        ("Thursday", 0.5, "incomplete"),
        ("Thursday", 0.95, "failed"),
        ("Monday", 0.5, "failed"),
        ("Ada", 0.3, "failed"),
    ],
)
def test_only_unsure_words_that_are_like_the_text_leave_it_open(heard, confidence, status):
    said = [("Booked", 1), ("for", 1), *((word, confidence) for word in heard.split()), ("morning", 1)]
    words = [Word(text=text, start_ms=0, end_ms=1, confidence=sure) for text, sure in said]
    turn = Turn(speaker="agent", text=" ".join(word.text for word in words), words=words)
    check = ReplyContains(type="reply_contains", text="Tuesday")
    assert check.evaluate(Call(channel="audio", turns=[turn]), Grade()).status == status


@pytest.mark.parametrize(("heard", "status"), [("pound key", "passed"), ("looked", "incomplete")])
def test_a_forbidden_word_is_left_open_only_by_one_that_is_spelt_like_it(heard, status):
    words = [Word(text=text, start_ms=0, end_ms=1, confidence=0.5) for text in heard.split()]
    call = Call(channel="audio", turns=[Turn(speaker="agent", text=heard, words=words)])
    assert ReplyContains(type="reply_contains", text="booked", none=True).evaluate(call, Grade()).status == status
