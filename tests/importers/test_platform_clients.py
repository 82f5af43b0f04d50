import time
from datetime import UTC, datetime

import pytest
from starlette.responses import JSONResponse

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.importers import api
from agenttest_sdk.surface import Surface, asked_by
from tests.support.platform_calls import CALLS, START, iso
from tests.support.platforms import KEY


@pytest.fixture(params=CALLS)
def server(request, platform, folder):
    server = platform(request.param)
    server.make = CALLS[request.param]
    server.calls = [server.make("c0")]
    folder.agent(prompt="You book.", platform=server.home)
    return server


def test_every_page_is_read_and_known_calls_are_not_fetched_again(server, sdk):
    # 130 of the calls share one moment, which spans two pages.
    server.calls = [server.make(f"c{n}", START + max(n, 130)) for n in range(1, 211)]
    server.calls += [server.make("live", START + 999, ended=False)]
    first = sdk.import_calls("clinic", limit=1000)
    assert (first.imported, first.problems) == (210, [])
    assert "not ended yet: 1" in first.next_step
    server.requests.clear()
    server.calls[-1] = server.make("live", START + 999)
    again = sdk.import_calls("clinic", limit=1000)
    assert (again.imported, again.already_there) == (1, 210)
    assert len(server.requests) <= 5


def test_since_and_limit_take_the_newest(server, sdk):
    server.calls = [server.make(f"c{n}", START + 10 * n) for n in range(9)]
    assert sdk.import_calls("clinic", limit=2).imported == 2
    newest = {datetime.fromtimestamp(START + seconds, UTC) for seconds in (70, 80)}
    assert {call.started_at for call in sdk.list_calls().calls} == newest
    assert sdk.import_calls("clinic", since=iso(START + 50)).imported == 2


def test_a_fetched_call_is_the_same_as_its_export(server, sdk, saved):
    sdk.import_calls("clinic", [saved(server.calls)])
    assert sdk.import_calls("clinic").imported == 0


def test_an_assistant_goes_on_where_its_time_ran_out(server, sdk):
    server.calls = [server.make(f"c{n}", START + n) for n in range(110 if server.home["name"] == "vapi" else 8)]
    with asked_by(Surface(assistant=True, wait_seconds=0)):
        first, second = (sdk.import_calls("clinic", limit=200) for _ in range(2))
    assert "again" in first.next_step
    assert (first.imported + second.imported, second.next_step) == (len(server.calls), None)


def test_rate_limits_and_passing_faults_are_waited_out(server, sdk):
    server.faults = [server.error(429, "Slow down", retry_after=0.2), server.error(503, "Busy")]
    started = time.monotonic()
    assert sdk.import_calls("clinic").imported == 1
    assert time.monotonic() - started >= 0.2


def test_a_rate_limit_that_names_no_time_is_backed_off_from(server, sdk, monkeypatch):
    monkeypatch.setattr(api, "FIRST_WAIT", 0.2)
    sdk.import_calls("clinic")
    server.calls += [server.make("c1")]
    server.limit_for(0.5)
    assert sdk.import_calls("clinic").imported == 1
    assert 1 <= server.turned_away <= 3


@pytest.mark.parametrize(
    ("status", "headers", "tries", "says"),
    [
        (429, {"retry_after": 3600}, 1, "rate limit is used up. Try again in 3600 s"),
        (429, {}, 5, "rate limit is used up"),
        (500, {}, 5, "5 times"),
        (503, {"retry_after": 600}, 1, '"). Try again in 600 s'),
        (400, {}, 1, "Correct what it names"),
    ],
)
def test_refusals_are_explained(server, sdk, status, headers, tries, says):
    server.faults = [server.error(status, "Their own words", **headers)] * 9
    with pytest.raises(AgentTestError, match=rf'HTTP {status} \("[^{{]*Their own words') as refused:
        sdk.import_calls("clinic")
    assert says in str(refused.value)
    assert len(server.requests) == tries


def test_an_answer_of_another_form_is_named(server, sdk):
    server.faults = [JSONResponse({"unexpected": 1})]
    with pytest.raises(AgentTestError, match="'s answer"):
        sdk.import_calls("clinic")


@pytest.mark.parametrize("server", ["retell", "elevenlabs"], indirect=True)
def test_a_call_that_is_deleted_after_it_was_listed_costs_only_itself(server, sdk):
    server.calls, server.deleted = [server.make(f"c{n}", START + n) for n in range(12)], {"c10"}
    result = sdk.import_calls("clinic")
    assert result.imported == 11
    assert "c10 was deleted" in result.problems[0]


@pytest.mark.parametrize("size", ["many", 1001])
def test_the_server_refuses_what_the_description_does_not_allow(server, sdk, monkeypatch, size):
    monkeypatch.setattr(f"agenttest_runtime.importers.platforms.{server.home['name']}.PAGE", size)
    with pytest.raises(AgentTestError, match=r"(limit|page_size) is not valid"):
        sdk.import_calls("clinic")


def test_calls_fetched_before_a_failure_are_kept(server, sdk):
    server.calls = [server.make(f"c{n}", START + n) for n in range(120)]
    server.faults = [None] * (1 if server.home["name"] == "vapi" else 101) + [server.error(400, "Beyond your plan")]
    result = sdk.import_calls("clinic", limit=200)
    assert result.imported == 100
    assert "Beyond your plan" in result.problems[0]


def test_a_wrong_key_is_named_but_never_shown(server, sdk, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_PLATFORM_KEY", "an-expired-key")
    with pytest.raises(AgentTestError, match=r"HTTP 401.*Check that the key") as refused:
        sdk.import_calls("clinic")
    assert "an-expired-key" not in str(refused.value)


def test_the_key_goes_only_to_its_listed_hosts(server, sdk, folder):
    folder.configure(secrets={"PLATFORM_KEY": ["localhost"]})
    with pytest.raises(AgentTestError, match=r"may not go to 127.0.0.1") as refused:
        sdk.import_calls("clinic")
    assert not server.requests
    assert KEY not in str(refused.value)
