"""A LiveKit agent in text. `ran.txt` records any tool that really runs."""

import pytest

from agenttest_runtime.safety.approvals import ApprovalNeeded
from agenttest_sdk import AsyncAgentTest
from agenttest_sdk.surface import ASSISTANT, asked_by
from tests.support.servers import uses

pytest.importorskip("livekit.agents")

SOURCE = '''
import asyncio
from pathlib import Path

from livekit.agents import Agent, AgentTask, Plugin, RunContext, function_tool

Plugin.register_plugin(type("Mine", (Plugin,), {})("mine", "1", "mine"))


def ran(name):
    with Path(__file__).with_name("ran.txt").open("a") as file:
        file.write(name + " ")


@function_tool(raw_schema={"name": "audit", "description": "", "parameters": {"type": "object", "properties": {}}})
async def audit(raw_arguments: dict):
    ran("audit")


class Base(Agent):
    def __init__(self):
        super().__init__(instructions="Be brief.", tools=[audit])

    @function_tool
    async def charge_card(self, context: RunContext, amount: int, currency: str, card: str):
        """Charge a card."""
        ran("charge_card")
        return context.userdata["receipt"]

    @function_tool
    async def end_call(self):
        ran("end_call")


class Refunds(Agent):
    async def on_enter(self):
        self.session.generate_reply()

    @function_tool
    async def refund(self):
        ran("refund")


class Name(AgentTask[str]):
    @function_tool
    async def got_name(self, name: str):
        self.complete(name)


class Front(Base):
    @function_tool
    async def to_refunds(self):
        return Refunds(instructions="Refund.")

    @function_tool
    async def ask_name(self):
        return await Name(instructions="Ask.")

    @function_tool
    async def hang_up(self):
        self.session.shutdown()


class Greeter(Base):
    async def on_enter(self):
        await asyncio.sleep(0.05)
        await self.session.generate_reply(instructions="Greet.")


def userdata():
    return {"receipt": "real-1"}


def broken():
    raise KeyError("API_KEY")
'''
CHARGE = {"amount": 5, "currency": "usd", "card": "visa"}
REPLIES = [{"type": "reply_contains", "text": "Done"}]


@pytest.fixture(autouse=True)
def agent(folder, module, models):
    module(SOURCE)
    folder.write("ran.txt", "")

    def write(name="Front"):
        folder.agent(
            connections={"code": {"type": "livekit_agent", "agent": f"mine:{name}", "userdata": "mine:userdata"}}
        )

    write()
    return write


def ran(folder):
    return (folder.root / "ran.txt").read_text().split()


def test_no_tool_runs_through_a_subclass_or_a_handoff(folder, models, attempt):
    models.script("agent", uses("charge_card", **CHARGE), uses("audit"), uses("to_refunds"), uses("refund"), "Done")
    folder.test("t", tools={"to_refunds": {"call_for_real": True}, "refund": {"error": "Too late"}}, checks=REPLIES)
    made = attempt()
    assert (made.status, ran(folder)) == ("passed", [])
    assert [(each.name, each.mode, each.result, each.error) for each in made.call.tool_calls] == [
        ("charge_card", "stubbed", {}, None),
        ("audit", "stubbed", {}, None),
        ("to_refunds", "real", {"handoff": "Refunds"}, None),
        ("refund", "stubbed", None, "Too late"),
    ]
    assert models.asked("agent")[-1]["messages"][-1]["content"].endswith("Too late")


@pytest.mark.anyio
@pytest.mark.parametrize("tool", ["charge_card", "end_call"])
async def test_an_assistant_needs_approval_to_run_a_tool_whatever_it_is_declared_as(folder, tool):
    code = {"type": "livekit_agent", "agent": "mine:Front"}
    folder.agent(tools=[{"name": "charge_card", "workflow": "harmless"}], connections={"code": code})
    folder.test("t", tools={tool: {"call_for_real": True}}, checks=REPLIES)
    async with AsyncAgentTest(folder) as client:
        with asked_by(ASSISTANT), pytest.raises(ApprovalNeeded, match=tool):
            await client.run_suite("clinic")
    assert ran(folder) == []


def test_a_misspelt_stub_makes_the_test_invalid(folder, models, attempt):
    models.script("agent", uses("charge_card", **CHARGE), "Done")
    folder.test("t", tools={"charge_crad": {"response": "ok"}}, checks=REPLIES)
    made = attempt()
    assert (made.status, made.reason) == ("invalid", "The agent has no tool 'charge_crad'. Did you mean 'charge_card'?")
    assert (ran(folder), models.requests) == ([], [])


def test_a_stub_keeps_the_tools_schema_and_its_checks(folder, models, attempt):
    models.script("agent", uses("charge_card", amount=5), "Done")
    folder.test("t", tools={"charge_card": {"response": "ok"}}, checks=REPLIES)
    assert "currency" in attempt().call.tool_calls[0].error
    shown = {tool["function"]["name"]: tool["function"] for tool in models.asked("agent")[0]["tools"]}
    assert shown["charge_card"]["parameters"]["required"] == list(CHARGE)


def test_conversations_at_once_keep_their_own_stubs_and_only_one_calls_for_real(folder, models, sdk):
    def answer(body):
        last = body["messages"][-1]
        return last["content"] if last["role"] == "tool" else uses("charge_card", **CHARGE)

    models.script("agent", answer)
    for number in range(1, 9):
        stub = {"call_for_real": True} if number == 1 else {"response": f"real-{number}"}
        folder.test(
            f"t{number}", tools={"charge_card": stub}, checks=[{"type": "reply_contains", "text": f"real-{number}"}]
        )
    assert (sdk.run_suite("clinic").attempts_passed, ran(folder)) == (8, ["charge_card"])


def test_a_greeting_and_a_goodbye(agent, folder, models, attempt):
    agent("Greeter")
    models.script("agent", "Welcome", uses("end_call"), "Bye")
    folder.test("t", ["Hi", "Never said"], checks=[{"type": "agent_ends_conversation"}])
    made = attempt()
    assert (made.status, [turn.text for turn in made.call.turns]) == ("passed", ["Welcome", "Hi", "Bye"])


def test_an_agent_that_closes_its_session_has_hung_up(folder, models, attempt):
    models.script("agent", uses("hang_up", "Bye"), "")
    folder.test(
        "t", ["Hi", "Hello?"], tools={"hang_up": {"call_for_real": True}}, checks=[{"type": "agent_ends_conversation"}]
    )
    made = attempt()
    assert made.status == "passed", made.reason


def test_a_task_that_takes_several_turns(folder, models, attempt):
    models.script("agent", uses("ask_name", "Your name?"), uses("got_name", name="Ann"), "Done")
    tools = {name: {"call_for_real": True} for name in ("ask_name", "got_name")}
    folder.test("t", ["Hi", "Ann"], tools=tools, checks=REPLIES, caller={"max_duration": 20})
    made = attempt()
    assert (made.status, made.call.tool_calls[0].result) == ("passed", "Ann"), made.reason


def test_a_model_that_fails_is_the_lines_trouble(folder, attempt):
    folder.test("t", checks=REPLIES)
    made = attempt()
    assert (made.status, made.blame) == ("error", "line")


@pytest.mark.parametrize(
    ("name", "words"), [("broken", "KeyError: 'API_KEY'"), ("userdata", "made a dict"), ("gone", "Could not load")]
)
def test_an_agent_that_cannot_be_made(agent, folder, attempt, name, words):
    agent(name)
    folder.test("t", checks=REPLIES)
    assert words in attempt().reason
