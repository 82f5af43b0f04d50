import asyncio
import json
import signal
import subprocess
from dataclasses import replace

import pytest
from mcp import Client, StdioServerParameters

from agenttest_runtime.authoring import playground
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.safety.approvals import ApprovalNeeded
from agenttest_sdk import AgentTest
from agenttest_sdk.surface import ASSISTANT, asked_by, size_of
from tests.support.agents import deploy, ok
from tests.support.authoring import BOOK, clinic
from tests.support.folders import AGENTTEST
from tests.support.servers import uses

STUBS = {"book": {"response": {"ref": "B7"}}}


def books(body):
    return "Booked." if body["messages"][-1]["role"] == "tool" else uses("book", slot="Tuesday")


def said(reply):
    return [f"{event.by}: {event.text}" for event in reply.events]


def test_a_talk_has_stubs_in_force_and_becomes_a_test_that_passes(folder, sdk, models, serve):
    reached = []
    clinic(folder, greeting="Hello.", tools=[{**BOOK, "http": {"url": serve(lambda *_: reached.append(1))}}])
    models.script("agent", books)
    first = sdk.talk("clinic", tools=STUBS)
    assert (first.state, said(first), first.tools_stubbed) == ("your_turn", ["agent: Hello."], True)
    second = sdk.talk(call_id=first.call_id, say="Tuesday")
    assert said(second) == ["caller: Tuesday", 'tool: book({"slot": "Tuesday"}) -> {"ref": "B7"}', "agent: Booked."]
    assert sdk.make_test_from_call(first.call_id, save=True).test["tools"] == STUBS
    assert sdk.talk(call_id=first.call_id, end=True).end_reason == "caller_hangup"
    assert len(sdk.get_call(first.call_id).turns) == 3
    assert sdk.run_suite("clinic").status == "passed"
    assert not reached
    with pytest.raises(AgentTestError, match="not an open conversation"):
        sdk.talk(call_id=first.call_id, say="Hello?")


def test_keys_answer_a_capture_and_words_leave_it_empty(folder, sdk, models):
    clinic(folder, keypad={"capture": True})
    capture = uses("capture_dtmf", prompt="Your code?")
    models.script("agent", capture, "Thanks.", capture, "No keys.", uses("end_call", "Bye.", disposition="booked"))
    asked = sdk.talk("clinic", say="Hi")
    assert (asked.state, asked.keys_prompt) == ("wants_keys", "Your code?")
    assert '{"digits": "12"}' in said(sdk.talk(call_id=asked.call_id, keypad="12#"))[1]
    assert sdk.talk(call_id=asked.call_id, say="Again").state == "wants_keys"
    last = sdk.talk(call_id=asked.call_id, say="I have none")
    assert said(last)[1:4] == ["agent: No keys.", "caller: I have none", "agent: Bye."]
    assert (last.state, last.end_reason, last.disposition) == ("ended", "agent_hangup", "booked")


def test_it_borrows_a_tests_inputs(folder, sdk, models):
    clinic(folder, greeting="Hi {{vars.who}}.", variables=["who"])
    folder.test("vip", variables={"who": "Sam"}, tools=STUBS, caller={"number": "+15555550123"})
    models.script("agent", books)
    reply = sdk.talk("clinic", say="Tuesday", test="vip", end=True)
    assert (said(reply)[0], "B7" in said(reply)[2], reply.state) == ("agent: Hi Sam.", True, "ended")
    test = sdk.make_test_from_call(reply.call_id, keep_personal_data=True).test
    assert (test["variables"], test["caller"]["number"]) == ({"who": "Sam"}, "+15555550123")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Pass agent"),
        ({"agent": "clinic", "tools": {"bok": {}}}, "Did you mean 'book'"),
        ({"agent": "clinic", "keypad": "1"}, "takes no keys"),
        ({"agent": "clinic", "keypad": "one"}, "not a keypad entry"),
        ({"agent": "clinic", "say": " "}, "blank"),
    ],
)
def test_bad_requests(folder, sdk, arguments, message):
    clinic(folder)
    with pytest.raises(AgentTestError, match=message):
        sdk.talk(**arguments)


def test_stubs_that_a_deployed_agent_would_ignore_are_refused(folder, sdk, serve):
    deploy(folder, serve(ok))
    with pytest.raises(AgentTestError, match="cannot stub"):
        sdk.talk("clinic", tools=STUBS)
    reply = sdk.talk("clinic", say="Hi")
    assert (said(reply)[-1], reply.tools_stubbed) == ("agent: OK", False)


def test_an_assistant_needs_approval_for_a_real_tool(folder, sdk, models):
    clinic(folder, tools=[{**BOOK, "http": {"url": "http://127.0.0.1:9/book"}}])
    with asked_by(ASSISTANT), pytest.raises(ApprovalNeeded, match="Call for real: book"):
        sdk.talk("clinic", tools={"book": {"call_for_real": True}})


def test_an_assistant_is_not_kept_waiting_and_gets_a_short_reply(folder, sdk, serve):
    answer = []

    async def slow(body, request):
        while not answer:
            await asyncio.sleep(0.01)
        return {"reply": "word " * 9000}

    deploy(folder, serve(slow))
    with asked_by(replace(ASSISTANT, wait_seconds=0.05)):
        busy = sdk.talk("clinic", say="Hi")
    answer.append(True)
    with asked_by(ASSISTANT):
        rest = sdk.talk(call_id=busy.call_id)
    assert (busy.state, rest.state, rest.events[-1].by) == ("agent_busy", "your_turn", "agent")
    assert size_of(rest) < 8000


def test_trouble_an_idle_caller_and_a_closed_client_all_leave_a_stored_call(folder, serve, monkeypatch):
    clinic(folder)
    with AgentTest(folder) as first:
        assert "no model" in first.talk("clinic", say="Hi").trouble.reason
        deploy(folder, serve(ok))
        left_open = first.talk("clinic", say="Hi").call_id
    monkeypatch.setattr(playground, "IDLE_SECONDS", 0.01)
    with AgentTest(folder) as second:
        assert (second.get_call(left_open).end_reason, len(second.get_call(left_open).turns)) == ("cancelled", 2)
        reply = second.talk("clinic")
        while reply.state != "ended":
            reply = second.talk(call_id=reply.call_id)
        assert second.get_call(reply.call_id).end_reason == "idle_timeout"


def test_in_the_terminal(folder, models):
    clinic(folder)
    models.script("agent", books)
    done = folder.cli("talk", "clinic", "--tools", json.dumps(STUBS), input="Tuesday\r\n\n/keys 1\n/save mine\n")
    assert done.returncode == 0
    for words in ("agent: Booked.", "B7", "Saved agents/clinic/tests/mine.yaml", "caller_hangup"):
        assert words in done.stdout
    assert "takes no keys" in done.stderr
    as_json = folder.cli("talk", "clinic", "--json", input="Café\n/end\n").json
    assert [turn["text"] for turn in as_json["turns"]] == ["Café", "Booked."]


def test_ctrl_c_does_not_wait_for_a_line_and_keeps_the_call(folder, sdk, serve):
    deploy(folder, serve(ok))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*AGENTTEST, "talk", "clinic"], cwd=folder.root, text=True, **pipes) as talking:
        print("Hi", file=talking.stdin, flush=True)
        assert "agent: OK\n" in iter(talking.stdout.readline, "")
        talking.send_signal(signal.SIGINT)
        talking.wait(60)
        assert "Traceback" not in talking.stderr.read()
    assert len(sdk.list_calls().calls) == 1


@pytest.mark.anyio
async def test_from_a_talk_to_a_passing_suite_over_mcp(folder, models):
    clinic(folder)
    models.script("agent", books)
    async with Client(
        StdioServerParameters(command=AGENTTEST[0], args=[*AGENTTEST[1:], "mcp"], cwd=folder.root)
    ) as mcp:

        async def do(name, **arguments):
            result = await mcp.call_tool(name, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        call_id = (await do("talk", agent="clinic", tools=STUBS))["call_id"]
        await do("talk", call_id=call_id, say="Tuesday", end=True)
        await do("write_test", agent="clinic", test=(await do("make_test_from_call", call_id=call_id))["test"])
        assert (await do("run_suite", agent="clinic", wait_seconds=60))["status"] == "passed"
