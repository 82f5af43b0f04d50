import json
from collections import Counter

import pytest
from mcp import Client
from starlette.responses import JSONResponse

from agenttest_mcp.server import Server
from agenttest_sdk import AgentTestError, AsyncAgentTest
from tests.perf.agents import Chat
from tests.support.agents import deploy
from tests.support.processes import until


def test_the_command_holds_the_target_and_spreads_calls_over_the_tests(folder, serve, models):
    deploy(folder, serve(agent := Chat()))
    folder.test("a", ["A"], checks=[{"type": "calls_tool", "tool": "unseen"}])
    folder.test("b", [], caller={"goal": "Say B."})
    folder.test("stubbed", ["C"], tools={"book": {"response": {}}})
    models.script("caller", {"lines": ["B"]})
    done = folder.cli("perf", "clinic", "--target", "12", "--hold", "2", "--ramp", "100", "--html", "r.html", "--json")
    result, said = done.json, Counter(agent.messages)
    assert done.returncode == {"passed": 0, "incomplete": 2}[result["status"]]  # a busy machine makes us late
    assert (agent.most <= 12, result["load_achieved"] > 90, result["latency_ms"]["p50"] >= 300) == (True,) * 3
    assert result["outcomes"]["submitted"] == result["outcomes"]["ended_normally"] == said.total()
    assert (set(said), abs(said["A"] - said["B"]) <= 2) == ({"A", "B"}, True)
    assert (len(models.asked("caller")), result["usage"]["requests"]) == (1, 1)
    assert list(result["data"]["left_out"]) == ["stubbed"]
    assert "12 calls at once" in (folder.root / "r.html").read_text()


def test_an_agent_that_is_not_there_fails_after_ten_calls(folder):
    deploy(folder, "http://127.0.0.1:9/chat")
    folder.test("a")
    done = folder.cli("perf", "clinic", "--target", "10", "--ramp", "100")
    assert (done.returncode, "10 calls in a row failed to start. Could not connect" in done.stdout) == (1, True)


def test_too_many_requests_is_a_capacity_rejection(folder, sdk, serve):
    deploy(folder, serve(lambda body, request: JSONResponse({}, 429)))
    folder.test("a")
    result = sdk.start_perf_test("clinic", 1, 1)
    assert (result.outcomes.not_connected, result.outcomes.connected, result.data["reasons"]) == (1, 0, {"busy": 1})


def test_an_agent_that_falls_silent_after_its_first_reply_fails(folder, sdk, serve):
    deploy(folder, serve(lambda body, request: {"reply": "OK" if body["message"] == "A" else ""}))
    folder.test("a", ["A", "B", "C"])
    result = sdk.start_perf_test("clinic", 1, 2)
    assert (result.status, result.outcomes.ended_normally, set(result.data["reasons"])) == ("failed", 0, {"no_reply"})


def test_the_cap_on_calls_is_shared_with_other_runs(folder, sdk, serve):
    folder.configure(limits={"concurrent_calls": 5})
    deploy(folder, serve(agent := Chat()))
    folder.test("a")
    with pytest.raises(AgentTestError, match="At most 5 calls"):
        sdk.start_perf_test("clinic", 6)
    first = sdk.start_perf_test("clinic", 3, wait_seconds=0)
    assert sdk.start_perf_test("clinic", 3, wait_seconds=0).run_id == first.run_id
    with pytest.raises(AgentTestError, match="Only 2 of 5"):
        sdk.start_perf_test("clinic", 4)
    until(lambda: sdk.get_run(first.run_id).latency_ms.samples)
    stopped = sdk.cancel_run(first.run_id)
    assert (stopped.status, stopped.outcomes.still_active, stopped.latency_ms.samples > 0) == ("cancelled", 0, True)
    assert agent.most == 3


@pytest.mark.parametrize(
    ("connection", "options", "message"),
    [
        ({}, {"max_cost": 5}, "needs a price"),
        ({}, {"hold_seconds": 7201}, "hold_seconds"),
        ({"direction": "outbound"}, {}, "it calls us"),
        ({}, {"tests": ["simulated"]}, "no model to play the caller"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_call(folder, sdk, connection, options, message):
    folder.agent(connections={"line": {"type": "stream", "url": "ws://127.0.0.1:9", **connection}})
    folder.test("scripted")
    folder.test("simulated", [], caller={"goal": "Book."})
    with pytest.raises(AgentTestError, match=message):
        sdk.start_perf_test("clinic", 2, **{"tests": ["scripted"], **options})
    assert not sdk.list_runs().runs


def test_an_agent_that_we_run_stops_at_the_limit_on_tokens(folder, sdk, models):
    folder.configure(limits={"tokens": 2000})
    folder.agent(prompt="x")
    folder.test("a")
    models.script("agent", "OK")
    result = sdk.start_perf_test("clinic", 2)
    assert (result.status, result.summary) == ("incomplete", "It stopped at its cap of 2,000 tokens.")
    assert result.usage.requests == len(models.asked("agent"))


@pytest.mark.anyio
async def test_an_assistant_needs_approval_and_then_sees_the_phase(folder, serve):
    deploy(folder, serve(agent := Chat()))
    folder.test("a")
    arguments = {"agent": "clinic", "target": 2, "hold_seconds": 100, "wait_seconds": 0}
    async with AsyncAgentTest(folder) as client, Client(Server(client)) as assistant:
        refused = await assistant.call_tool("start_perf_test", arguments)
        assert (refused.is_error, "Hold 2 calls at once" in refused.content[0].text, agent.messages) == (True, True, [])
        folder.configure(approve={"load": False})
        run = (await assistant.call_tool("start_perf_test", arguments)).structured_content
        while run["phase"] != "hold":
            assert run["status"] == "running"
            reply = await assistant.call_tool("get_run", {"run_id": run["run_id"], "wait_seconds": 0.3})
            run = json.loads(reply.content[0].text)
        assert run["summary"].startswith("Holding: 2 of 2 calls up")
