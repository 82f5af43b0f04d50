import asyncio
from collections import Counter

import pytest

from agenttest_sdk import AgentTestError
from tests.support.agents import SAYS_OK
from tests.support.processes import running, until
from tests.support.servers import uses


def test_with_no_worker_a_run_is_refused(team, sdk):
    team.agent(prompt="x")
    team.test("t", checks=SAYS_OK)
    with pytest.raises(AgentTestError, match="agenttest worker"):
        sdk.run_suite("clinic")


def test_a_killed_worker_and_a_restarted_database_lose_and_repeat_nothing(team, sdk, serve, models, database_server):
    charged = Counter()

    async def bank(body, request):
        charged[request.query_params["call"]] += 1
        return await asyncio.sleep(0.4, {})

    team.configure(models={"retries": 2})
    team.agent(prompt="x", tools=[{"name": "charge", "http": {"url": serve(bank) + "?call={{conversation_id}}"}}])
    models.script(
        "agent", lambda body: asyncio.sleep(0.1, "OK") if body["messages"][-1]["role"] == "tool" else uses("charge")
    )
    for number in range(100):
        team.test(f"t{number:02}", checks=SAYS_OK, repeat=10, tools={"charge": {"call_for_real": number % 2 == 0}})
    with running(team, "worker", count=3) as workers:
        run_id = sdk.run_suite("clinic", wait_seconds=0).run_id
        until(lambda: sdk.list_runs().runs[0].attempts_finished > 150)
        workers[0].kill()
        until(lambda: sdk.list_runs().runs[0].attempts_finished > 300)
        database_server.stop()
        database_server.start()
        run = sdk.get_run(run_id, wait_seconds=200)
    attempts = [(test.test, attempt) for test in run.tests for attempt in test.attempts]
    assert (
        run.attempts_finished,
        len({attempt.call_id for _, attempt in attempts}),
        len(sdk.list_calls(limit=2000).calls),
    ) == (1000,) * 3
    errors = [
        (int(test[1:]) % 2, "not repeated" in attempt.reason)
        for test, attempt in attempts
        if attempt.status != "passed"
    ]
    assert set(errors) == {(0, True)}
    assert len(errors) <= 25
    assert max(Counter(call.partition("-")[0] for call in charged.elements()).values()) == 1


def test_caps_hold_across_workers_and_cancelling_reaches_them(team, sdk, models):
    active, peaks = [], []

    async def slow(body):
        active.append(1)
        peaks.append(len(active))
        await asyncio.sleep(3 if body["messages"][-1]["content"] == "stall" else 0.1)
        active.pop()
        return "OK"

    team.configure(models={"concurrency": 4}, team={"concurrency": 5})
    team.agent(prompt="x")
    team.test("quick", checks=SAYS_OK, repeat=40)
    team.test("stall", ["stall"] * 100, checks=SAYS_OK)
    models.script("agent", slow)
    with running(team, "worker", count=2):
        run = sdk.run_suite("clinic", tests=["quick"])
        assert (run.status, run.usage.requests, max(peaks)) == ("passed", 40, 4)
        peaks.clear()
        assert (sdk.run_suite("clinic", tests=["quick"], repeat=6, concurrency=2).status, max(peaks) <= 2) == (
            "passed",
            True,
        )
        run_id = sdk.run_suite("clinic", tests=["stall"], wait_seconds=0).run_id
        until(lambda: active)
        assert sdk.cancel_run(run_id).status == "cancelled"
        assert until(lambda: sdk.list_calls(run_id=run_id).calls)[0].end_reason == "cancelled"
