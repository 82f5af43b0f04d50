import asyncio
import json
import subprocess
import sys
import threading

import pytest
from mcp import Client
from mcp.types import ElicitResult

from agenttest_mcp.server import Server
from agenttest_sdk import AsyncAgentTest
from tests.support.agents import SAYS_OK, deploy, ok
from tests.support.servers import uses

pytestmark = pytest.mark.anyio
BOTH_GENERATIONS = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture
async def server(folder):
    async with AsyncAgentTest(folder) as client:
        yield Server(client)


async def use(assistant, tool, **arguments):
    result = await assistant.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    assert len(result.content[0].text.encode()) <= 8000
    return result.structured_content


async def refusal(assistant, tool, **arguments):
    result = await assistant.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_the_default_tools_fit_their_budget(server):
    async with Client(server) as assistant:
        tools = (await assistant.list_tools()).tools
    assert len(tools) <= 25
    assert len(json.dumps([[tool.name, tool.description, tool.input_schema] for tool in tools])) <= 32_000
    for tool in tools:
        assert tool.description and tool.annotations.read_only_hint is not None
        assert (tool.input_schema["additionalProperties"], "$ref" in json.dumps(tool.input_schema)) == (False, False)


async def test_a_mistake_gets_the_next_step(server):
    async with Client(server) as assistant:
        assert "Did you mean 'wait_seconds'" in await refusal(assistant, "run_suite", agent="a", wait_second=1)
        assert "agent: This is required" in await refusal(assistant, "run_suite")
        assert "Did you mean 'run_suite'" in await refusal(assistant, "run_suit")
        assert "There is no run" in await refusal(assistant, "get_run", run_id="x")


async def test_long_results_come_in_pages_with_failures_first(server, folder, serve):
    deploy(folder, serve(lambda body, _: {"reply": body["message"]}))
    for number in range(120):
        folder.test(f"t{number:03}", ["OK"], checks=SAYS_OK)
    folder.test("z", [f"{number} " + "é" * 3000 for number in range(30)], checks=SAYS_OK)

    async def everything(tool, key, **arguments):
        page = await use(assistant, tool, **arguments)
        more = (
            await everything(tool, key, **arguments | {"cursor": page["next_cursor"]}) if "next_cursor" in page else []
        )
        return page[key] + more

    async with Client(server) as assistant:
        run = await use(assistant, "run_suite", agent="clinic", wait_seconds=100)
        assert (run["tests"][0]["test"], "get_call" in run["tests"][0]["next_step"]) == ("z", True)
        assert len({test["test"] for test in await everything("get_run", "tests", run_id=run["run_id"])}) == 121
        assert len({test["id"] for test in await everything("list_tests", "tests", agent="clinic")}) == 121
        assert len({call["call_id"] for call in await everything("list_calls", "calls")}) == 121
        call_id = run["tests"][0]["attempts"][0]["call_id"]
        assert len(await everything("get_call", "turns", call_id=call_id)) == 60
        transcript = await assistant.read_resource(f"agenttest://calls/{call_id}/transcript")
        assert transcript.contents[0].text.count("é") == 180_000


@BOTH_GENERATIONS
async def test_a_run_outlives_a_client_that_stopped_waiting(server, folder, serve, mode):
    deploy(folder, serve(lambda body, request: asyncio.sleep(1.5, ok(body, request))))
    folder.test("t", checks=SAYS_OK)
    async with Client(server, mode=mode) as assistant:
        started = await use(assistant, "run_suite", agent="clinic", wait_seconds=0)
        assert started["status"] == "running"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(
                assistant.call_tool("get_run", {"run_id": started["run_id"], "wait_seconds": 60}), 0.2
            )
        assert (await use(assistant, "get_run", run_id=started["run_id"], wait_seconds=60))["status"] == "passed"


@BOTH_GENERATIONS
async def test_a_wait_reports_progress(server, folder, serve, mode):
    heard, told = [], threading.Event()

    async def handle(body, request):
        while body["message"] == "slow" and not told.is_set():
            await asyncio.sleep(0.02)
        return ok(body, request)

    async def progress(done, total, message):
        heard.append((done, total))
        told.set()

    deploy(folder, serve(handle))
    for name in ("quick", "slow"):
        folder.test(name, [name], checks=SAYS_OK)
    async with Client(server, mode=mode) as assistant:
        await assistant.call_tool("run_suite", {"agent": "clinic", "wait_seconds": 60}, progress_callback=progress)
    assert heard[0] == (1, 2)


@pytest.fixture
def charges(folder, serve, models):
    made = []
    folder.agent(prompt="x", tools=[{"name": "charge", "http": {"url": serve(lambda *_: made.append(1) or {})}}])
    folder.test("t", checks=SAYS_OK, tools={"charge": {"call_for_real": True}})
    models.script("agent", lambda body: "OK" if body["messages"][-1]["role"] == "tool" else uses("charge"))
    return made


@BOTH_GENERATIONS
@pytest.mark.parametrize(("action", "approve"), [("accept", True), ("accept", False), ("decline", None)])
async def test_a_real_tool_runs_only_when_the_user_agrees(server, charges, mode, action, approve):
    async def user(context, question):
        assert "Call for real: charge" in question.message
        return ElicitResult(action=action, content=None if approve is None else {"approve": approve})

    async with Client(server, mode=mode, elicitation_callback=user) as assistant:
        result = await assistant.call_tool("run_suite", {"agent": "clinic", "wait_seconds": 60})
    assert (result.is_error, len(charges)) == (not approve, int(bool(approve)))


@BOTH_GENERATIONS
async def test_a_client_that_cannot_ask_gets_a_command_that_approves_that_work_once(server, folder, charges, mode):
    async with Client(server, mode=mode) as assistant:
        key = (await refusal(assistant, "run_suite", agent="clinic")).split("agenttest approve ")[1][:12]
        assert folder.cli("approve", key, input="").returncode == 0
        assert key not in await refusal(assistant, "run_suite", agent="clinic", repeat=5)
        await use(assistant, "run_suite", agent="clinic", wait_seconds=60)
        await refusal(assistant, "run_suite", agent="clinic")
        folder.configure(approve={"real_tools": False})
        await use(assistant, "run_suite", agent="clinic", wait_seconds=60)
        folder.configure(approve={"tokens": 10})
        assert "model tokens" in await refusal(assistant, "run_suite", agent="clinic")
    assert len(charges) == 2


async def test_resources_and_prompts(server):
    async with Client(server) as assistant:
        schema = json.loads((await assistant.read_resource("agenttest://schemas/test")).contents[0].text)
        assert "caller" in schema["required"]
        assert {prompt.name for prompt in (await assistant.list_prompts()).prompts} == {"write_tests", "fix_failures"}
        assert "clinic" in (await assistant.get_prompt("fix_failures", {"agent": "clinic"})).messages[0].content.text


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "from agenttest_cli.main import app; app(['--help'], standalone_mode=False)",
            "pydantic sqlalchemy numpy rich",
        ),
        (
            "import asyncio, agenttest_sdk as s, agenttest_mcp.server as m; "
            "asyncio.run(m.Server(s.AsyncAgentTest()).list_tools())",
            "sqlalchemy numpy anthropic livekit",
        ),
        (
            "from agenttest_sdk import AgentTest; assert AgentTest().run_suite('clinic').status == 'passed'",
            "numpy anthropic livekit mcp alembic",
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(folder, serve, code, unwanted):
    deploy(folder, serve(ok))
    folder.test("t", checks=SAYS_OK)
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"],
        cwd=folder.root,
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(unwanted.split()) & set(done.stdout.splitlines()[-1].split()) == set()
