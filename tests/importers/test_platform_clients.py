import time

import pytest
from starlette.responses import JSONResponse

from agenttest_runtime.errors import AgentTestError
from agenttest_sdk.surface import Surface, asked_by
from tests.support.platform_calls import CALLS, START, iso
from tests.support.platforms import KEY, refuse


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
    assert {call.started_at.timestamp() for call in sdk.list_calls().calls} == {START + 70, START + 80}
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
    server.faults = [refuse(429, "Slow down", retry_after="0.2"), refuse(503, "Busy"), refuse(429, "Slow down")]
    started = time.monotonic()
    assert sdk.import_calls("clinic").imported == 1
    assert time.monotonic() - started >= 0.2


@pytest.mark.parametrize(
    ("fault", "tries", "says"),
    [
        (refuse(429, "Slow down", retry_after="3600"), 1, "rate limit is used up. Try again in 3600 s"),
        (refuse(429, "Slow down"), 5, "rate limit is used up"),
        (refuse(500, "Oops"), 5, "HTTP 500"),
        (refuse(422, "No such filter"), 1, "No such filter"),
        (JSONResponse({"unexpected": 1}), 1, "'s answer"),
    ],
)
def test_refusals_are_explained(server, sdk, fault, tries, says):
    server.faults = [fault] * 9
    with pytest.raises(AgentTestError) as refused:
        sdk.import_calls("clinic")
    assert says in str(refused.value)
    assert len(server.requests) == tries


def test_calls_fetched_before_a_failure_are_kept(server, sdk):
    server.calls = [server.make(f"c{n}", START + n) for n in range(120)]
    server.faults = [None] * (1 if server.home["name"] == "vapi" else 101) + [refuse(400, "Beyond your plan")]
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
