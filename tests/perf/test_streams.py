import asyncio
import subprocess

import psutil
import pytest

from tests.perf.agents import TONE, Switchboard, on_a_stream
from tests.support.folders import AGENTTEST
from tests.support.processes import until
from tests.support.stream_agent import stream_agent


def test_replies_are_timed_in_every_voice_and_noise(folder, sdk):
    with stream_agent(agent := Switchboard(0.5)) as url:
        on_a_stream(folder, url, ["Hello.", {"keypad": "12"}])
        folder.write("agents/clinic/suites/all.yaml", {"voices": ["linda", "linda-fast"]})
        result = sdk.start_perf_test("clinic", 12, 4, suite="all", ramp=50, cost_per_minute=1)
    assert result.outcomes.submitted == result.outcomes.ended_normally == len(agent.streams)
    assert {stream.keys for stream in agent.streams} == {"12"}
    assert len({bytes(stream.audio.strip(b"\xff")[:800]) for stream in agent.streams}) == 2
    assert 480 < result.latency_ms.p50 < 700 or result.data["lateness"]["bottleneck"]
    assert result.data["cost_usd"] == pytest.approx(result.data["call_minutes"], abs=0.01)
    assert all(group["connect_ms"] is not None and group["cost_usd"] for group in result.data["groups"])


def test_each_way_of_ending_has_its_outcome(folder, sdk):
    async def drops(stream):
        await stream.socket.close(code=1011)

    async def greets_and_leaves(stream):
        await stream.say(TONE)

    async def stays_silent(stream):
        await asyncio.Event().wait()

    async def replies_and_leaves(stream):
        await stream.caller_stops(0.3)
        await stream.say(TONE)

    ways = iter([drops, greets_and_leaves, stays_silent, replies_and_leaves])
    with stream_agent(lambda stream: next(ways, replies_and_leaves)(stream)) as url:
        on_a_stream(folder, url, ["Hello.", "Hello."], greeting_timeout=0.5, reply_timeout=2, max_late_ms=60_000)
        result = sdk.start_perf_test("clinic", 4, 1, ramp=1000)
    assert result.data["reasons"] == {"dropped": 2, "silence_timeout": 1}
    assert result.outcomes.ended_normally == result.outcomes.submitted - 3 > 0


@pytest.mark.parametrize("victim", ["command", "calls"])
def test_a_crash_keeps_what_was_measured_and_leaves_no_call_up(folder, sdk, victim):
    with stream_agent(agent := Switchboard(0.2)) as url:
        on_a_stream(folder, url, ["Hello."] * 100)
        with subprocess.Popen([*AGENTTEST, "perf", "clinic", "--target", "3"], cwd=folder.root) as command:
            try:
                run_id = until(lambda: sdk.list_runs().runs)[0].run_id
                until(lambda: sdk.get_run(run_id).latency_ms.samples)
                (calls,) = psutil.Process(command.pid).children()
                (command if victim == "command" else calls).kill()
                command.wait(30)
            finally:
                command.kill()
        until(lambda: not agent.up, 20)
    result = sdk.get_run(run_id)
    assert (result.status, result.latency_ms.samples > 0, len(agent.streams)) == ("error", True, 3)
