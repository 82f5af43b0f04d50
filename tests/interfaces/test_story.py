"""Write a test, run it, read the failure, fix it and see it pass: over MCP, through the SDK and at the command line."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from agenttest_cli.demo.server import make_app
from agenttest_sdk import AsyncAgentTest
from tests.support.folders import AGENTTEST


def hours_test(text):
    return {
        "name": "Opening hours",
        "caller": {"script": ["When are you open?"]},
        "checks": [{"type": "reply_contains", "text": text}],
    }


@pytest.fixture
def clinic(serve):
    body = {"message": "{{message}}", "session": "{{conversation_id}}"}
    return {"connections": {"web": {"type": "http", "url": serve(app=make_app()) + "/chat", "body": body}}}


async def story(do, clinic):
    await do("write_agent", agent="clinic", definition=clinic)
    assert (await do("write_test", agent="clinic", test=hours_test("Saturday")))["id"] == "opening-hours"
    red = await do("run_suite", agent="clinic", wait_seconds=60)
    attempt = red["tests"][0]["attempts"][0]
    assert (red["status"], attempt["blame"]) == ("failed", "agent")
    call = await do("get_call", call_id=attempt["call_id"])
    assert "Monday to Friday" in call["turns"][call["outcomes"][0]["evidence"][0]["turn"]]["text"]
    await do("write_test", agent="clinic", test=hours_test("Monday to Friday"), overwrite=True)
    assert (await do("run_suite", agent="clinic", rerun=red["run_id"], wait_seconds=60))["status"] == "passed"
    listed = await do("list_tests", agent="clinic")
    assert listed["badge"]["text"] == "Passing 1/1"
    assert [run["status"] for run in (await do("list_runs"))["runs"]] == ["passed", "failed"]
    return listed["tests"][0]["made_by"]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_mcp_on_stdio(folder, clinic, mode):
    program = StdioServerParameters(command=AGENTTEST[0], args=[*AGENTTEST[1:], "mcp"], cwd=folder.root)
    async with Client(program, mode=mode) as assistant:
        assert (assistant.protocol_version >= "2026-07-28") == (mode == "auto")

        async def do(tool, **arguments):
            result = await assistant.call_tool(tool, arguments)
            assert not result.is_error, result.content
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        assert await story(do, clinic) == "assistant"


@pytest.mark.anyio
async def test_through_the_async_sdk(folder, clinic):
    async with AsyncAgentTest(folder) as client:

        async def do(name, **arguments):
            return (await getattr(client, name)(**arguments)).model_dump()

        assert await story(do, clinic) == "person"


def test_through_the_blocking_sdk_even_inside_an_event_loop(sdk, clinic):
    async def do(name, **arguments):
        return getattr(sdk, name)(**arguments).model_dump()

    assert asyncio.run(story(do, clinic)) == "person"


def test_at_the_command_line(folder, clinic):
    assert folder.cli("write-agent", "clinic", json.dumps(clinic)).returncode == 0
    assert folder.cli("write-test", "clinic", folder.write("draft.yaml", hours_test("Saturday"))).returncode == 0
    red = folder.cli("run", "clinic")
    assert red.returncode == 1
    assert ">  agent: We're open Monday to Friday" in red.stdout
    call_id = folder.cli("list-calls", "--status", "failed", "--json").json["calls"][0]["call_id"]
    assert [turn["speaker"] for turn in folder.cli("show", call_id, "--json").json["turns"]] == ["caller", "agent"]
    folder.cli("write-test", "clinic", "-", "--overwrite", input=json.dumps(hours_test("Monday")))
    green = folder.cli("run", "clinic", "--json")
    assert (green.returncode, green.json["status"], green.json["tests"][0]["test"]) == (0, "passed", "opening-hours")
