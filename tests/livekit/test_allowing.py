"""What may be dialled, and what a `sip` connection may say. None of this needs LiveKit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.definitions.config import Allow
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotAllowedError
from agenttest_runtime.safety.dialling import permit_answering, permit_dialling, read_target

TRUNK = "sip.example:5060"
ALLOW = Allow(numbers=["+1 (555) 555-0100"], sip=[TRUNK, "ST_ours", "sip:1001@pbx.example:5080"])


def dial(text, trunk=None, allow=ALLOW):
    permit_dialling(target := read_target(text), trunk, allow)
    return str(target)


@pytest.mark.parametrize(
    ("text", "trunk"),
    [
        ("+15555550100", TRUNK),
        ("+15555550100", "SIP.example"),
        ("+15555550100", "ST_ours"),
        ("sip:front-desk@sip.example", None),
        ("sip:+15555550100@sip.example:5060", None),
        ("sip:1001@pbx.example:5080", None),
    ],
)
def test_what_is_listed_is_allowed(text, trunk):
    assert dial(text, trunk) == text


@pytest.mark.parametrize(
    ("text", "trunk"),
    [
        ("+15555550101", TRUNK),
        ("+155555501001", TRUNK),
        ("+15555550100", "other.example"),
        ("+15555550100", "sip.example:5061"),
        ("+15555550100", "sip.example.other.example"),
        ("+15555550100", "ST_OURS"),
        ("sip:desk@other.example", None),
        ("sip:+15555550101@sip.example", None),
        ("sip:15555550101@sip.example", None),
        ("sip:tel-1-555-555-0101@sip.example", None),
        ("sip:0@sip.example", None),
        ("sip:1002@pbx.example:5080", None),
        ("sip:desk@pbx.example:5080", None),
    ],
)
def test_anything_else_is_refused_with_the_line_to_add(text, trunk):
    with pytest.raises(NotAllowedError, match=r'Add ".+" to \[allow\] (numbers|sip) in agenttest.toml'):
        dial(text, trunk)


@pytest.mark.parametrize(
    "user",
    ["911", "112", "999", "000", "+1911", "+44999", "+33112", "9911", "1911", "0044999", "*67911", "9-1-1", "sos"],
)
def test_emergency_numbers_are_refused_even_when_listed(user):
    uri = f"sip:{user}@{TRUNK}"
    everything = Allow(numbers=[user], sip=[TRUNK, uri])
    for text in (user, uri):
        with pytest.raises(NotAllowedError, match="emergency"):
            dial(text, TRUNK, everything)
        with pytest.raises(NotAllowedError, match="emergency"):
            permit_answering(read_target(text), everything)


@pytest.mark.parametrize(
    "text", ["5555550100", "sip:a@sip.example;maddr=other.example", "sip:%39%31%31@sip.example", "sip:a@b@sip.example"]
)
def test_what_could_be_read_two_ways_is_not_dialled(text):
    with pytest.raises(DefinitionError, match="the country code, or sip:USER@HOST"):
        dial(text, TRUNK)


@given(
    st.text("+0123456789*sip:@.example -", max_size=30)
    | st.from_regex(r"sip:\+?[0-9]{1,12}@sip\.example", fullmatch=True)
)
def test_nothing_is_allowed_by_default(text):
    with pytest.raises(AgentTestError):
        dial(text, TRUNK, Allow())
    with pytest.raises(AgentTestError):
        permit_answering(read_target(text), Allow())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "A number is dialled through a trunk"),
        ({"trunk": "sip.example"}, "is not a stored trunk's id"),
        ({"trunk": {"address": "sip:sip.example"}}, "is not a trunk's address"),
        ({"trunk": "ST_a", "trigger": {"url": "https://a.example"}}, "Add `direction: outbound`"),
        ({"trunk": "ST_a", "number": "sip:a@sip.example"}, "names its own host"),
        ({"trunk": "ST_a", "headers": {"Route": "<sip:other.example>"}}, "is not a custom header"),
    ],
)
def test_a_connection_that_cannot_work_is_explained(folder, sdk, settings, words):
    folder.agent(connections={"phone": {"type": "sip", "number": "+15555550100", **settings}})
    with pytest.raises(DefinitionError, match=words):
        sdk.run_suite("clinic")


def test_a_trunks_password_goes_only_to_its_listed_host(folder, sdk, monkeypatch):
    variables = {"LIVEKIT_URL": "ws://127.0.0.1:1", "LIVEKIT_API_KEY": "key", "LIVEKIT_API_SECRET": "secret"}
    for name, value in (variables | {"AGENTTEST_SECRET_TRUNK": "a-password"}).items():
        monkeypatch.setenv(name, value)
    folder.configure(allow={"numbers": ["+15555550100"], "sip": [TRUNK]}, secrets={"TRUNK": ["other.example"]})
    trunk = {"address": TRUNK, "username": "us", "password": "{{secret.TRUNK}}"}
    folder.agent(connections={"phone": {"type": "sip", "number": "+15555550100", "trunk": trunk}})
    folder.test("call", checks=[{"type": "reply_contains", "text": "hello"}])
    [attempt] = sdk.run_suite("clinic").tests[0].attempts
    assert attempt.status == "invalid" and "The secret TRUNK may not go to sip.example" in attempt.reason
