"""A word that the recogniser may have got wrong is not held against the agent."""

import pytest

from agenttest_runtime.conversation.call import Call, Turn, Word
from agenttest_runtime.grading.checks.replies import ReplyContains
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.speech.recognition import Heard, Recogniser
from agenttest_runtime.voice.rehearing import rehear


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


def heard(text, confidence):
    return Heard(text, [Word(text=word, start_ms=0, end_ms=1, confidence=confidence) for word in text.split()])


class Readings(Recogniser):
    def __init__(self, *texts):
        self.left = list(texts)

    def transcribe(self, samples, rate, stretches, *, quick=False, careful=False):
        assert (stretches, careful) == ([(100, 900)], True)
        return [heard(self.left.pop(0), 0.9)]


@pytest.mark.parametrize(
    ("first", "again", "kept", "status"),
    [
        ("Booked for QZ", ["Booked for Tuesday", "Booked, Tuesday"], "Booked for Tuesday", "passed"),
        ("Booked for QZ", ["Booked for Thursday", "Booked for Thursday"], "Booked for Thursday", "failed"),
        ("Booked for Thursday", ["Booked for Tuesday", "Booked for Thursday"], "Booked for Thursday", "incomplete"),
        ("Booked for QZ", ["Looking for Tuesday"], "Booked for QZ", "incomplete"),
        ("Booked for Monday", [], "Booked for Monday", "failed"),
    ],
)
def test_a_reply_that_leaves_a_check_open_is_heard_again(first, again, kept, status):
    call = Call(channel="audio", turns=[Turn(speaker="agent", start_ms=100, end_ms=900, **vars(heard(first, 0.7)))])
    day, booked = (ReplyContains(type="reply_contains", text=text) for text in ("Tuesday", "booked"))
    rehear(call, [day, booked], None, 8000, recogniser := Readings(*again))
    assert (call.turns[0].text, day.evaluate(call, Grade()).status, recogniser.left) == (kept, status, [])
