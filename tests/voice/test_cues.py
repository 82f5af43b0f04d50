"""What the agent's words tell the caller."""

from types import SimpleNamespace

import pytest

from agenttest_runtime.speech.recognition import Heard
from agenttest_runtime.voice.cues import asks_to_wait, machine, says_goodbye
from agenttest_runtime.voice.listener import Listener, Phrase


@pytest.mark.parametrize(
    "text",
    [
        "Okay, I'm looking up your appointment.",
        "Checking the calendar now.",
        "Let me take a look.",
        "Let me get that booked for you.",
        "I'll go ahead and book that now.",
        "One moment. This won't take long.",
        "Let me check the calendar to see what we have available on Tuesday morning for a cleaning.",
        "Do you mind holding for a moment?",
        "Can you give me a moment?",
        "The next available agent will be with you shortly.",
        "Thank you for your patience.",
    ],
)
def test_a_promise_of_more(text):
    assert asks_to_wait(text)


@pytest.mark.parametrize(
    "text",
    [
        "I'll see you on Tuesday.",
        "I'll put you down for Tuesday.",
        "The next available appointment is Tuesday at ten.",
        "Thanks for your patience, you are booked.",
        "Your card is on hold.",
        "There will be a second charge.",
        "Please wait 24 hours before eating.",
        "Processing your refund takes five days.",
        "I'm looking forward to it.",
        "Let me look that up, can you give me your order number?",
        "To let me check that, please tell me your date of birth.",
    ],
)
def test_an_answer_that_only_has_the_words_of_a_promise(text):
    assert not asks_to_wait(text)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Goodbye, Sam.", True),
        ("Have a great rest of your day!", True),
        ("Goodbye, and thanks for calling.", True),
        ("I will take care of that.", False),
        ("Did you have a good weekend?", False),
    ],
)
def test_a_goodbye(text, parts):
    assert says_goodbye(text) == parts


@pytest.mark.parametrize(
    ("opening", "found"),
    [
        ("Our staff can't take your call, but I'm Ada, the virtual assistant.", None),
        ("You can book an appointment or leave a message.", None),
        ("If your mailbox is full, I can help. What do you need?", None),
        ("You've reached the voicemail assistant for Dr. Lee. How can I help", None),
        ("Press one for sales, or leave a message after the tone.", None),
        ("To book, press 1. To leave a message after the beep, press 2.", None),
        ("Please call back later, or leave a message.", "voicemail"),
        ("Leave a message after the tone, and tell me how I can help.", "voicemail"),
        ("At the tone, please record your message. Press 1 for more options.", "voicemail"),
    ],
)
def test_an_agent_may_speak_of_messages(opening, found):
    assert machine(opening, unprompted=True) == found


@pytest.mark.parametrize(
    ("text", "since", "seconds"),
    [
        ("Sure.", 5, 10),
        ("Okay, got it.", 5, 10),
        ("Okay?", 5, 0.8),
        ("Sure, you are booked.", 5, 1.8),
        ("Our team is unable to take your call.", 0, 3),
        ("Our team is unable to take your call.", 5, 1.8),
    ],
)
def test_the_caller_waits_for_what_may_follow(text, since, seconds):
    listener = Listener(SimpleNamespace(zero=0), 0.8, 60, None, print)
    assert listener._pause_for(Phrase(6, 7, Heard(text)), since, patience=10) == seconds
