"""Secrets that only their question or their name gives away, and the ordinary text that looks like them."""

import re
import time

import pytest

from agenttest_runtime.authoring.stand_ins import without_personal_data
from agenttest_runtime.conversation.call import Call, ToolCall, Turn
from agenttest_runtime.grading.results import Grade, Outcome
from agenttest_runtime.reports.shown import shown
from agenttest_runtime.store.calls import Finished, Place
from agenttest_runtime.text import personal, sensitive
from tests.support.agents import deploy


def dialogue(lines):
    """The agent speaks first, and a bar ends each turn."""
    return Call(turns=[Turn(speaker=("agent", "caller")[at % 2], text=t) for at, t in enumerate(lines.split("|"))])


def masked(call, name="", reason=""):
    outcome = Outcome(name=name, status="failed", reason=reason)
    return shown(Finished(call, Grade(outcomes=[outcome]), Place("clinic")))


def spoken(call):
    return "|".join(turn.text for turn in call.turns)


@pytest.mark.parametrize(
    ("lines", "secret", "kind"),
    [
        ("What is your password?|{}", "hunter22", "password"),
        ("Password|{}", "swordfish", "password"),
        ("Can I have your username and password?|jo and {}", "swordfish", "password"),
        ("Your password?|{}, thanks", "swordfish", "password"),
        ("Your password?|{}", "12-34-ab", "password"),
        ("Hello|Use password {}", "hunter22", "password"),
        ("Password:|{}|I heard {}.", "Tr0ub4dor&3", "password"),
        ("What is your password?|Sure, it's {}, thanks", "butterfly", "password"),
        ("Please enter your new password.|{}", "correct horse battery staple", "password"),
        ("Spell your password.|{}", "h u n t e r", "password"),
        ("Your password?|I changed it to {} last week", "P@ssw0rd!", "password"),
        ("Your password?|{}", "seven three nine one", "password"),
        ("What is your mother's maiden name?|{}", "Okonkwo", "password"),
        ("What is your password?|I forgot|Please try again.|{}", "tulips", "password"),
        ("What is your password?|Hold on|Sure, take your time.|{}", "hunter22", "password"),
        ("Hello|my password is {}", "correct horse battery", "password"),
        ("Hello|Log in with pwd={} please", "sw0rdfish", "password"),
        ("Enter the code we sent.|{}", "A7K9Q2", "password"),
        ("What is your PIN?|No idea|That is wrong, try again.|{}", "7392", "pin"),
        ("What is your PIN?|Um|Sorry?  Could you repeat that?|Um|Once more, please.|It is {}", "7392", "pin"),
        ("Enter the 6-digit code we sent|{}", "482913", "pin"),
        ("We texted you a code. What is it?|{}", "482 913", "pin"),
        ("I have sent a code to your phone.|{}", "482913", "pin"),
        ("What are the three digits on the back?|{}", "737", "pin"),
        ("Your PIN, please? " + "It keeps things safe for us all. " * 6 + "|{}", "7392", "pin"),
        ("Hello|The code you sent me is {}", "482913", "pin"),
        ("Your card number?|Wait|That did not work, try again.|{}", "4111 1111 1111 1112", "card"),
        ("Your account number?|Wait|That is invalid.|{}", "5512345", "account"),
        ("What are the last four of your social?|{}", "6632", "ssn"),
        ("Hello|The last four of my SSN are {}", "6632", "ssn"),
        ("Your date of birth?|Wait|Say that again?|{}", "March 9, 1984", "date of birth"),
    ],
)
def test_a_secret_is_masked_in_reports_and_replaced_in_tests(lines, secret, kind):
    said = lines.replace("{}", secret)
    result = masked(dialogue(said), reason=f"It got {secret} then.")
    assert spoken(result.call) == lines.replace("{}", f"[{kind}]")
    assert result.grade.outcomes[0].reason == f"It got [{kind}] then."
    assert secret not in spoken(without_personal_data(dialogue(said))[0])


@pytest.mark.parametrize(
    "refusal",
    [
        "That is wrong, try again.",
        "Nope.",
        "Wrong. Do you have a different one?",
        "Try again or say your name.",
        "That doesn't match. One more time?",
    ],
)
@pytest.mark.parametrize(("kind", "tries"), [("PIN", ("7391", "7392")), ("password", ("hunter22", "hunter23"))])
def test_every_try_is_masked(refusal, kind, tries):
    lines, hidden = f"What is your {kind}?|{{}}|{refusal}|{{}}", f"[{kind.lower()}]"
    assert spoken(masked(dialogue(lines.format(*tries))).call) == lines.format(hidden, hidden)


@pytest.mark.parametrize(
    "lines",
    [
        *(
            f"What is your password?|{reply}"
            for reply in ("I forgot my password", "yes", "No.", "One moment", "Why?", "Agent, please", "don't know")
        ),
        "What is your password?|I have not used it since 2019, and I paid $1200 on the 21st",
        "What is your password?|I only want order 55213",
        "Would you like to reset your password?|Sounds lovely",
        "What is wrong with your password?|Login fails",
        "Your password was reset. Anything else?|Order AB1234",
        "Hello|My password is not working|The password is case sensitive.|My password is expired",
        "What is your PIN?|No idea|Then what is your order number again?|55213",
        "What is your PIN?|No idea|Never mind. Which year?|2024",
        "What is your account number?|I was charged 250 on May 3 2024",
        "What is your zip code?|94110",
        "Enter your 5-digit zip code|94110",
        "Do you have a promo code?|SAVE20",
        "What are the last four digits of your card number?|4242",
        "Your confirmation code is 482913.|Thanks",
    ],
)
def test_ordinary_words_are_left(lines):
    assert spoken(masked(dialogue(lines)).call) == spoken(without_personal_data(dialogue(lines))[0]) == lines


def test_a_question_is_over_once_its_answer_is_accepted():
    call = masked(dialogue("Your PIN?|7391|Thank you, you are in.|I want 250 of the 2024 model")).call
    assert call.turns[-1].text == "I want 250 of the 2024 model"


def test_what_the_caller_meant_is_masked_where_it_was_misheard():
    call = dialogue("Your PIN?|7319")
    call.turns[1].intended = "7391"
    assert "7391" not in without_personal_data(call)[0].turns[1].intended
    assert masked(call).call.turns[1].intended == "[pin]"


@pytest.mark.parametrize(
    ("arguments", "secret"),
    [
        *(({key: "sw0rdfish"}, "sw0rdfish") for key in ("pwd", "passwd", "newpassword", "password_confirmation")),
        *(({key: "6632"}, "6632") for key in ("ssn_last4", "SSNLastFour", "last4_ssn", "PINCode", "mfa_code")),
        ({"cvv2": 737}, "737"),
        ({"security_answer": "Rex"}, "Rex"),
        ({"accessToken": "abcdef"}, "abcdef"),
        ({"pin": {"new": 5522}}, "5522"),
        ({"fields": [{"name": "pin", "value": "5522"}]}, "5522"),
        ({"body": '{"pwd":"tulips"}'}, "tulips"),
        ({"url": "/login?user=jo&pwd=tulips"}, "tulips"),
        ({"code": "482913"}, "482913"),
    ],
)
def test_a_secret_is_known_by_its_key(arguments, secret):
    call = Call(tool_calls=[ToolCall(name="verify_otp", arguments=arguments)])
    assert secret not in str(without_personal_data(call)[0].tool_calls[0].arguments)
    result = masked(call, reason=f"It sent {secret}.")
    assert secret not in f"{result.call.tool_calls[0].arguments} {result.grade.outcomes[0].reason}"


def test_ordinary_keys_are_left():
    arguments = {"code": 404, "boarding_pass": "AB12", "pin_status": "locked", "max_tokens": 500, "card_last4": "4242"}
    call = Call(tool_calls=[ToolCall(name="find", arguments=dict(arguments))])
    assert without_personal_data(call)[0].tool_calls[0].arguments == arguments
    assert masked(call).call.tool_calls[0].arguments == arguments


@pytest.mark.parametrize(
    ("name", "secret", "kind"),
    [
        ('Calls auth with {"userPin": <>, "tries": 100}', "5522", "pin"),
        ('Never calls auth with {"user": {"pwd": "<>"}}', 'tu\\"lips', "password"),
        ('Calls auth with {"pwd": "<>…', "swordf", "password"),
        ('Calls check_pin with {"value": <>}', "5522", "pin"),
        ("Sets user_pin to <>", "5522", "pin"),
    ],
)
def test_what_a_check_expects_is_masked(name, secret, kind):
    (outcome,) = masked(Call(), name.replace("<>", secret), f"It was not '{secret}'.").grade.outcomes
    assert (outcome.name, outcome.reason) == (name.replace("<>", f"[{kind}]"), f"It was not '[{kind}]'.")


def test_a_password_that_a_quote_cuts_short_is_masked():
    result = masked(dialogue("Password?|Tr0ub4dor&3"), reason='The last was "I heard Tr0ub4d…".')
    assert result.grade.outcomes[0].reason == 'The last was "I heard [password]…".'


def test_no_report_of_a_failed_run_holds_a_secret(sdk, folder, serve):
    replies = {"Hi": "What is your password?", "hunter22": "And your PIN?", "7391": "That is wrong, try again."}
    made = [{"name": "auth", "arguments": {"pwd": "sw0rdfish", "ssn_last4": "6632"}}]
    url = serve(lambda body, request: {"reply": replies.get(body["message"], "Bye"), "tool_calls": made})
    deploy(folder, url, tool_calls="$.tool_calls")
    check = {"type": "calls_tool", "tool": "auth", "arguments": {"userPin": 5522}}
    folder.test("logs-in", ["Hi", "hunter22", "7391", "7392"], checks=[check])
    texts = [folder.cli("run", "clinic").stdout]
    run_id = sdk.list_runs().runs[0].run_id
    texts += [sdk.make_report(run_id, form).content for form in ("html", "junit", "csv", "markdown")]
    for text in texts:
        assert "[pin]" in text and not re.search(r"\b(hunter22|739[12]|sw0rdfish|6632|5522)\b", text)


def test_a_guess_is_not_a_finding_against_the_agent():
    turns = ["What is your password?", "swordfish", "The code is 4821. Is swordfish your order?"]
    assert personal.scan_turns(turns) == [[], [], []]


@pytest.mark.parametrize("piece", ["my password is ", 'pin="', '"pin": [', "a", " ", "code 1234 x ", "what your ", ":"])
def test_a_long_text_is_scanned_in_linear_time(piece):
    text, began = piece * (100_000 // len(piece)), time.process_time()
    sensitive.scan_turns([("agent", f"{text} Password?"), ("caller", text)])
    assert time.process_time() - began < 5
