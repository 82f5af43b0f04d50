from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttest_runtime.text import personal, spoken

SAME = [
    ("the 21st", "the twenty first"),
    ("at 10:00 AM", "at ten a.m."),
    ("at 10:00", "at ten o'clock"),
    ("10:30", "ten thirty"),
    ("10:30", "half past ten"),
    ("12:45", "quarter to one"),
    ("9:05pm", "nine oh five p m"),
    ("14:30", "fourteen thirty"),
    ("March 21st, 2024", "the twenty-first of March, twenty twenty-four"),
    ("2024-03-21", "March twenty first two thousand and twenty four"),
    ("3/21/1985", "Mar 21 nineteen eighty five"),
    ("$49.99", "forty nine dollars and ninety nine cents"),
    ("$50.00", "fifty dollars"),
    ("$0.99", "ninety-nine cents"),
    ("$1,250", "one thousand, two hundred and fifty dollars"),
    ("$1.5 million", "one point five million dollars"),
    ("15%", "fifteen per cent"),
    ("(555) 010-0123", "five five five, oh one oh, oh one two three"),
    ("555.010.0123", "triple five zero one zero zero one twenty three"),
    ("1-800-555-0199", "one eight hundred five five five oh one double nine"),
    ("code AB12C", "code a b one two c"),
    ("100", "a hundred"),
    ("I can't, it's OK", "i cannot it is okay"),
    ("jo@example.com", "jo at example dot com"),
    ("cafe\u0301", "Café"),
]
DIFFERENT = [
    ("555-0123", "five five five oh one two four"),
    ("the 21st", "the twenty second"),
    ("10:00 AM", "ten p.m."),
    ("$49.99", "$499.90"),
    ("$15", "fifty dollars"),
    ("0123", "123"),
    ("-5", "5"),
    ("1.5", "15"),
    ("12", "one second"),
]


@pytest.mark.parametrize(("written", "said"), SAME)
def test_written_and_spoken_forms_are_the_same(written, said):
    assert spoken.normalise(written) == spoken.normalise(said)
    assert spoken.contains(f"Well, {said}, then.", written)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_values_stay_different(one, other):
    assert spoken.normalise(one) != spoken.normalise(other)
    assert not spoken.contains(other, one)


def test_a_phrase_matches_only_whole_words_and_numbers():
    assert spoken.contains("See you at two thirty pm.", "14:30")
    assert spoken.contains("It is 4, 8, 2, 1.", "4821")
    assert not spoken.contains("See you at ten thirty.", "10")
    assert not spoken.contains("Press 1, 2 or 3.", "12")
    assert not spoken.contains("It is unbooked.", "booked")
    assert not spoken.contains("Anything.", "...")


def test_numbers_are_read_with_their_signs():
    assert spoken.numbers("From minus three to twelve point five, for $1,200.") == [-3, Decimal("12.5"), 1200]


UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
UNITS = [*UNITS.split(), "seventeen", "eighteen", "nineteen"]
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


def in_words(number):
    for size, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            return f"{in_words(number // size)} {name}" + (f" {in_words(number % size)}" if number % size else "")
    return UNITS[number] if number < 20 else TENS[number // 10] + (f"-{UNITS[number % 10]}" if number % 10 else "")


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**9 - 1))
def test_any_number_in_words_reads_as_its_digits(number):
    assert spoken.normalise(in_words(number)) == spoken.normalise(f"{number:,}") == [str(number)]


PIECES = [
    *UNITS,
    *TENS,
    *[
        "hundred",
        "thousand",
        "a",
        "and",
        "point",
        "oh",
        "double",
        "second",
        "$",
        ".",
        ",",
        ":",
        "-",
        "/",
        "0",
        "12",
        "²",
        "٣",
        "½",
        "may",
        "of",
        "the",
        "pin",
    ],
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30), st.sampled_from([" ", ""]))
def test_any_text_is_read_with_places_inside_it(pieces, gap):
    text = gap.join(pieces)
    assert all(token.text and 0 <= token.start < token.end <= len(text) for token in spoken.tokens(text))
    assert spoken.contains(text, text) == bool(spoken.normalise(text))
    assert all(text[found.start : found.end] == found.text for found in personal.scan(text))
    spoken.numbers(text)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("It is 4242 4242 4242 4242.", "It is [card]."),
        ("It is " + "four two " * 7 + "four two, thanks", "It is [card], thanks"),
        ("I have 123-45-6789 here", "I have [ssn] here"),
        ("Your social is one two three, four five, six seven eight nine.", "Your social is [ssn]."),
        ("Your PIN is four eight two one.", "Your PIN is [pin]."),
        ("Account number 00123456.", "Account number [account]."),
        ("The password is hunter2.", "The password is [password]."),
        ("Try (555) 010-0123 or +442079460000.", "Try [phone] or [phone]."),
        ("Write to jo.b@example.com, or jo dot b at example dot com", "Write to [email], or [email]"),
        ("I was born on March third, nineteen eighty five.", "I was born on [date of birth]."),
        ("My name is José Ruiz, at 12 Elm Street.", "My name is [name], at [address]."),
    ],
)
def test_personal_data_is_found(text, masked):
    assert personal.mask(text) == masked
    assert personal.may_hold_any(text, text)


@pytest.mark.parametrize(
    "text",
    [
        "Your card ending in 4242 was charged $1,250.00.",
        "Your order number is 48211234.",
        "The account balance is 125000 dollars.",
        "See you on 2024-03-21 at 10:30.",
        "Your password is now reset.",
    ],
)
def test_ordinary_numbers_are_left(text):
    assert personal.scan(text) == []


def test_an_answer_is_known_by_its_question_and_wherever_it_is_repeated():
    turns = ["What is your PIN?", "4821", "Thank you.", "Got it?", "Yes: four eight two one."]
    found = [[(each.kind, each.value) for each in turn] for turn in personal.scan_turns(turns)]
    assert found == [[], [("pin", "4821")], [], [], [("pin", "4821")]]
