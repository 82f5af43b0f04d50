"""Agentforce's session traces: imported as calls, and as the late tool calls of a phone test."""

import json
import time

import pytest

from agenttest_runtime.connections.base import CONNECTIONS
from tests.support.carrier import BOOKS, PhoneSpec
from tests.support.platform_calls import ASKS, BOOKED, GREETING, START, iso

PLANNER = "16j000000000000AAA"
NO_REFUND = {"type": "never_calls_tool", "tool": "refund"}


@pytest.fixture
def org(platform, folder, monkeypatch):
    monkeypatch.setitem(CONNECTIONS.built_in(), "carrier", PhoneSpec)
    org = platform("agentforce")
    org.things = {"GenAiPlannerDefinition": [{"Id": PLANNER, "DeveloperName": "a1"}]}
    tools = [{"name": name, "description": name} for name in ("book", "refund")]
    folder.agent(platform=org.home, tools=tools, connections={"phone": {"type": "carrier"}})
    folder.test("books", [ASKS], checks=[BOOKS, NO_REFUND])
    return org


def begin(org, id, at, agent=("Clinic", PLANNER[:15])):
    org.trace("Session", id, iso(at), iso(at + 12), "Voice", "USER_ENDED")
    org.trace("SessionParticipant", id, *agent)


def talk(org, id, at, reply=BOOKED, end=True):
    org.trace("Interaction", f"{id}-1", id, "TURN", iso(at + 4))
    org.trace("Interaction", f"{id}-0", id, "TURN", iso(at + 1))
    org.trace("InteractionMessage", f"{id}-0", "Output", GREETING, iso(at + 1))
    org.trace("InteractionMessage", f"{id}-1", "Output", reply, None)
    org.trace("InteractionMessage", f"{id}-1", "Input", ASKS, None)
    if end:
        org.trace("Interaction", f"{id}-2", id, "SESSION_END", iso(at + 12))


def act(org, id, at, slot="Tue 10:00", name="book_179000000000000", error="NOT_SET"):
    org.trace("InteractionStep", f"{id}-1", "LLM_STEP", iso(at + 5), "Plan", "{'not': 'JSON'}")
    arguments = json.dumps({"slot": slot})
    org.trace("InteractionStep", f"{id}-1", "ACTION_STEP", iso(at + 6), name, arguments, '{"ok": true}', error)


def whole(org, id, at, agent=("Clinic", PLANNER), reply=BOOKED, **action):
    begin(org, id, at, agent)
    talk(org, id, at, reply)
    act(org, id, at, **action)


def test_a_session_becomes_a_call(org, sdk):
    whole(org, "s1", START, reply="You're booked & welcome.")
    whole(org, "theirs", START, agent=("Another", "16j000000000001"))
    [imported] = sdk.import_calls("clinic").calls
    call = sdk.get_call(imported.call_id)
    assert [(turn.speaker, turn.text) for turn in call.turns] == [
        ("agent", GREETING),
        ("caller", ASKS),
        ("agent", "You're booked & welcome."),
    ]
    [made] = call.tool_calls
    assert (made.name, made.arguments, made.result, made.error) == ("book", {"slot": "Tue 10:00"}, {"ok": True}, None)
    assert (made.turn, call.end_reason, call.duration_ms) == (2, "caller_hangup", 12_000)


def test_every_page_is_read_and_a_session_that_is_still_arriving_is_left(org, sdk):
    org.rows_a_reply = 150
    for number in range(130):
        whole(org, f"s{number}", START + number, agent=("a1", "NOT_SET"))
    begin(org, "fresh", time.time())
    first = sdk.import_calls("clinic", limit=1000, since=iso(START + 10))
    assert (first.imported, first.problems, "not ended yet: 1" in first.next_step) == (120, [], True)
    assert sdk.import_calls("clinic", limit=1000).imported == 10


def test_an_agents_name_stays_text_in_the_query(org, sdk, folder):
    whole(org, "s1", START)
    folder.agent(prompt="You book.", platform=org.home | {"agent_id": "x') OR ('1' = '1"})
    assert sdk.import_calls("clinic").imported == 0


def graded_again(sdk, run):
    sdk.grade_again(run.run_id)
    return sdk.get_run(run.run_id).tests[0].attempts[0]


def test_tool_checks_wait_until_the_whole_session_has_arrived(org, sdk):
    at, run = time.time(), sdk.run_suite("clinic")
    assert (run.status, org.requests) == ("incomplete", [])
    assert f"grade-again --run-id {run.run_id}" in run.tests[0].attempts[0].reason
    whole(org, "earlier", at - 60, slot="Wed 9:00")
    whole(org, "later", at + 60, slot="Wed 9:00")
    whole(org, "a-customer", at, slot="Wed 9:00", reply="Sorry, we have nothing free until the end of March.")
    for arrives in (begin, talk):
        arrives(org, "ours", at)
        assert graded_again(sdk, run).status == "incomplete"
    act(org, "ours", at)
    assert graded_again(sdk, run).status == "passed"
    org.requests.clear()
    assert (graded_again(sdk, run).status, org.requests) == ("passed", [])


@pytest.mark.parametrize(
    ("also", "status", "says"),
    [
        ({"name": "refund_16j000000000000", "error": "Declined"}, "failed", "refund"),
        ({"name": "Issue_Refund"}, "incomplete", "'Issue_Refund', which is not among the agent's tools"),
    ],
)
def test_a_forbidden_action_never_passes_under_another_name(org, sdk, also, status, says):
    at, run = time.time(), sdk.run_suite("clinic")
    whole(org, "ours", at)
    act(org, "ours", at + 1, **also)
    result = graded_again(sdk, run)
    assert (result.status, says in result.reason) == (status, True)


def test_a_refusal_is_named_and_the_record_is_still_awaited(org, sdk):
    at, run = time.time(), sdk.run_suite("clinic")
    whole(org, "ours", at)
    org.faults = [org.error(401, "Session expired")]
    result = graded_again(sdk, run)
    assert (result.status, "HTTP 401" in result.reason) == ("incomplete", True)
    assert graded_again(sdk, run).status == "passed"
