import psutil

from agenttest_runtime.store import items
from tests.perf.agents import Chat
from tests.perf.virtual import named
from tests.support.agents import deploy
from tests.support.processes import running, until


def test_two_workers_give_the_findings_of_one(team, sdk, serve):
    deploy(team, serve(agent := Chat(slows_above=5, seconds=0.25)))
    team.test("a")
    results = []
    with running(team, "worker") as (first,):
        results.append(sdk.start_perf_test("clinic", 10, 5, stepped=True, ramp=50))
        with running(team, "worker") as (second,):
            run_id = sdk.start_perf_test("clinic", 10, 5, stepped=True, ramp=50, wait_seconds=0).run_id
            until(lambda: all(psutil.Process(worker.pid).children() for worker in (first, second)))
            results.append(sdk.get_run(run_id, None))
    one, two = ({kind: group for kind, (group, _) in named(result.findings).items()} for result in results)
    assert one == two == {"breaking_point": "6-10", "latency_degradation": "6-10", "safe_operating_capacity": "2-5"}
    for result in results:
        assert max(result.data["timeline"]["connected"]) == agent.most == 10
    timed = sum(group["latency_ms"]["samples"] for result in results for group in result.data["groups"])
    assert len(agent.messages) == sum(result.outcomes.ended_normally for result in results) >= timed
    assert not items.find(sdk.runtime.database, "load report")


def test_the_share_of_a_worker_that_died_is_not_started_again(team, sdk, serve):
    deploy(team, serve(Chat()))
    team.test("a")
    with running(team, "worker", count=2) as workers:
        run_id = sdk.start_perf_test("clinic", 1, wait_seconds=0).run_id
        until(lambda: sdk.get_run(run_id).latency_ms.samples)
        (busy,) = [worker for worker in workers if psutil.Process(worker.pid).children()]
        busy.kill()
        result = sdk.get_run(run_id, 60)
    assert (result.status, "not started again" in result.summary) == ("error", True)
    assert (result.latency_ms.samples > 0, result.outcomes.still_active) == (True, 0)
