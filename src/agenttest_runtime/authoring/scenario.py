"""What a model may propose, and the test that code makes of it.

A scenario has no way to name a file, a URL, a connection or `call_for_real`, whatever the model was told by the text
that it read.
"""

import re
from typing import Any

from pydantic import Field
from pydantic_core import from_json

from agenttest_runtime.authoring.target import Json, Target, cut, literal
from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record

LONGEST_PROMPT = 40_000

_KEYS = re.compile(r"\[keys ([0-9*#]{1,32})\]")


class ToolAnswer(Record):
    tool: str
    response: str = Field(default="", description="The tool's result, as JSON text.")
    error: str = Field(default="", description="To make the tool fail: its message.")


class Scenario(Record):
    name: str = ""
    script: list[str] = Field(default=[], description="The caller's messages. A keypad entry is [keys 123#].")
    persona: str = ""
    goal: str = Field(default="", description="With a goal, a simulated caller takes over where the script ends.")
    stubs: list[ToolAnswer] = []
    must_call: list[str] = []
    must_not_call: list[str] = []
    disposition: str = ""
    expects_transfer: bool = False
    criteria: list[str] = []


def as_test(scenario: Scenario, target: Target, **more: Any) -> Test:
    """Raises `DefinitionError` unless the test can run on the target."""
    if set(scenario.must_call) & set(scenario.must_not_call):
        raise DefinitionError("It both requires and forbids one tool.")
    checks: list[Json] = [{"type": "calls_tool", "tool": name} for name in dict.fromkeys(scenario.must_call)]
    checks += [{"type": "never_calls_tool", "tool": name} for name in dict.fromkeys(scenario.must_not_call)]
    if scenario.disposition:
        checks.append({"type": "ends_with_disposition", "disposition": scenario.disposition})
    script = [
        {"keypad": keys[1]} if (keys := _KEYS.fullmatch(line.strip())) else literal(line, 4000)
        for line in scenario.script
        if line.strip()
    ]
    caller = {"script": script, "persona": literal(scenario.persona, 4000), "goal": literal(scenario.goal, 1000)}
    data = {
        "name": literal(" ".join(scenario.name.split()), 120),
        **more,
        "caller": {key: value for key, value in caller.items() if value},
        "tools": _stubs(scenario.stubs),
        "checks": checks,
        "criteria": [literal(each, 500) for each in scenario.criteria[:20] if each.strip()],
        "expects_transfer": scenario.expects_transfer,
    }
    test = validate(Test, {key: value for key, value in data.items() if value}, "scenario")
    if problems := target.problems(test):
        raise DefinitionError(problems[0])
    return test


def _stubs(answers: list[ToolAnswer]) -> Json:
    results: dict[str, list[Any]] = {}
    for answer in answers:
        try:
            result = from_json(answer.response or "{}", allow_inf_nan=False)
        except ValueError:
            result = answer.response
        results.setdefault(answer.tool, []).append(result)
    stubs: Json = {tool: {"responses": all} if all[1:] else {"response": all[0]} for tool, all in results.items()}
    return stubs | {answer.tool: {"error": answer.error} for answer in answers if answer.error.strip()}


def briefing(task: str, target: Target) -> str:
    """A system prompt: the task, how to write a scenario, and what a test of this agent may use."""
    agent, can = target.bundle.agent, target.can
    described = {tool.name: tool for tool in agent.tools}
    tools = [
        {
            "name": name,
            **(described[name].model_dump(include={"description", "parameters"}) if name in described else {}),
            "may_stub": target.stubbable(name) and (can.stubs_tools or agent.connection(target.via).live_tools),
            "may_check": can.sees_tools,
        }
        for name, kind in target.tools.items()
        if kind != "contact"
    ]
    keypad = agent.keypad
    setup = {
        "description": agent.description,
        "prompt": cut(agent.prompt or "", LONGEST_PROMPT),
        "greeting": agent.greeting,
        "tools": tools,
        "dispositions": agent.dispositions if can.sees_disposition else [],
        "transfers": [*agent.transfers.external, *agent.transfers.agents],
        "takes_keys": bool(can.takes_keys and keypad and (keypad.capture or keypad.input)),
    }
    return f"{prompt(task)}\n\n{prompt('author_scenario', agent=fenced(setup))}"
