"""Tool checks on a phone call, from the platform's record of it."""

import time

import pytest

from agenttest_runtime.connections.base import CONNECTIONS
from agenttest_runtime.importers import own_calls
from tests.support.carrier import BOOKS, Phone, PhoneSpec
from tests.support.platform_calls import ASKS, CALLS, NUMBER


@pytest.fixture(params=CALLS)
def server(request, platform, folder, monkeypatch):
    monkeypatch.setitem(CONNECTIONS.built_in(), "carrier", PhoneSpec)
    monkeypatch.setattr(own_calls, "POLL", 0.02)
    server = platform(request.param)
    server.make = lambda id, **options: CALLS[request.param](id, **{"at": time.time(), **options})
    server.records = lambda make: monkeypatch.setattr(
        Phone, "hung_up", staticmethod(lambda conversation_id: server.calls.extend(make(conversation_id)))
    )
    folder.agent(platform=server.home, connections={"phone": {"type": "carrier"}})
    folder.test("books", [ASKS], caller={"number": NUMBER}, checks=[BOOKS])
    return server


def attempt(sdk):
    return sdk.run_suite("clinic").tests[0].attempts[0]


@pytest.mark.parametrize(("slot", "status"), [("Tue 10:00", "passed"), ("Wed 9:00", "failed")])
def test_the_right_call_is_graded_among_others(server, sdk, slot, status):
    other = "Wed 9:00" if status == "passed" else "Tue 10:00"
    server.records(
        lambda _: [
            server.make("earlier", slot=other, at=time.time() - 60),
            server.make("a-customer", slot=other, number="+15555550777"),
            server.make("still-talking", number="+15555550888", ended=False),
            server.make("another-test", slot=other, reply="Sorry, we have nothing free until the end of March."),
            server.make("ours", slot=slot),
        ]
    )
    result = attempt(sdk)
    assert result.status == status
    assert [made.arguments for made in sdk.get_call(result.call_id).tool_calls] == [{"slot": slot}]


def test_it_waits_for_our_record_and_does_not_take_a_twins(server, sdk):
    server.records(lambda _: [server.make("twin"), server.make("ours", ended=False)])
    answer = server.answer

    def late(*request):
        if len(server.requests) > 6:
            server.calls[1] = server.make("ours", slot="Wed 9:00")
        return answer(*request)

    server.answer = late
    result = attempt(sdk)
    assert result.status == "incomplete"
    assert "different tool calls" in result.reason


def test_a_call_that_is_deleted_meanwhile_is_passed_over(server, sdk):
    server.deleted = {"gone"}
    server.records(lambda _: [server.make("gone", number="+15555550777"), server.make("ours")])
    assert attempt(sdk).status == "passed"


def test_our_id_in_a_header_tells_twins_apart(server, sdk):
    server.records(lambda ours: [server.make("twin", slot="Wed 9:00"), server.make("ours") | {"sip": {"x-id": ours}}])
    assert attempt(sdk).status == "passed"


def test_without_the_record_an_absence_never_passes(server, sdk, folder, monkeypatch):
    monkeypatch.setattr(own_calls, "PATIENCE", 0.3)
    folder.test("books", [ASKS], checks=[{"type": "never_calls_tool", "tool": "refund"}])
    result = attempt(sdk)
    assert (result.status, "no finished call" in result.reason) == ("incomplete", True)
    monkeypatch.setattr(own_calls, "PATIENCE", 60)
    server.faults = [server.error(403, "Forbidden")]
    result = attempt(sdk)
    assert (result.status, "HTTP 403" in result.reason) == ("incomplete", True)


def test_a_missing_key_stops_only_the_tests_that_need_it(server, sdk, folder, monkeypatch):
    monkeypatch.delenv("AGENTTEST_SECRET_PLATFORM_KEY")
    folder.test("talks", [ASKS], checks=[{"type": "reply_contains", "text": "booked"}])
    tests = {test.test: test.attempts[0] for test in sdk.run_suite("clinic").tests}
    assert (tests["talks"].status, tests["books"].status, tests["books"].blame) == ("passed", "error", "test")
    assert not sdk.get_call(tests["books"].call_id).turns
