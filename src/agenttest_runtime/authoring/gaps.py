"""What no test of an agent exercises, and a test for each such gap. No model is asked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from agenttest_runtime.authoring.copies import failing_tools
from agenttest_runtime.authoring.target import Json, Target, literal
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.tools import Tool
from agenttest_runtime.errors import shorten, spelling
from agenttest_runtime.templates import as_text

OUTAGE = "The service is unavailable."

_GO_AHEAD = "Yes, that is right. Please go ahead."
_BY_TYPE = {"integer": "2", "number": "2", "boolean": "yes"}
_BY_NAME = {
    "birth": "March 9, 1984",
    "dob": "March 9, 1984",
    "email": "sam@example.com",
    "phone": "202-555-0100",
    "firstname": "Sam",
    "lastname": "Rivera",
    "name": "Sam Rivera",
    "date": "next Tuesday",
    "time": "10 am",
    "slot": "next Tuesday at 10 am",
    "address": "1 Example Street",
    "reason": "it is urgent",
}


@dataclass
class Gap:
    reason: str
    name: str
    script: list[Any]
    """What a caller might say to get there, for when no call shows it."""
    expects: Json
    """The keys of a test that close the gap."""
    shown_by: Callable[[Call], bool]
    example: Callable[[Call], Json] = lambda call: {}
    """What a call that shows the gap adds to `expects`."""


def find_gaps(target: Target, tests: list[Test]) -> list[Gap]:
    """One of each kind in turn, so that the first few differ."""
    checks = [check.dump() for test in tests for check in test.checks]
    expected = [check for check in checks if check["type"] == "calls_tool" and check.get("times") != 0]
    called = {check["tool"] for check in expected}
    called |= {name for check in checks if check["type"] == "calls_tools_in_order" for name in check["tools"]}
    failing = {name for test in tests for name in failing_tools(test)}
    tools = [tool for tool in target.bundle.agent.tools if tool.name != "end_call"]
    kinds = [
        [_tool(tool) for tool in tools if tool.name not in called | failing],
        [_failure(tool) for tool in tools if tool.name not in failing and target.stubbable(tool.name)],
        _dispositions(target, {check.get("disposition") for check in checks}),
        _transfers(target, expected),
        _keypad(target) if not any(step.keypad for test in tests for step in test.caller.script) else (),
    ]
    return [gap for row in zip_longest(*kinds) for gap in row if gap]


def _spoken(name: str) -> str:
    return name.replace("_", " ").replace("-", " ")


def _calls(tool: str, **arguments: str) -> Json:
    return {"checks": [{"type": "calls_tool", "tool": tool, **({"arguments": arguments} if arguments else {})}]}


def _asking_for(tool: Tool) -> list[str]:
    wish = shorten(tool.description.partition(". ")[0]) or _spoken(tool.name)
    properties, required = tool.parameters.get("properties"), tool.parameters.get("required")
    schemas = properties if isinstance(properties, dict) and isinstance(required, list) else {}
    details = [
        f"{_spoken(name)}: {_example(name, schema)}" for name, schema in schemas.items() if name in (required or ())
    ]
    lines = [f"Hello, I need help with this: {wish}", *([f"My details are {', '.join(details)}."] if details else [])]
    return [*(literal(line, 4000) for line in lines), _GO_AHEAD]


def _example(name: str, schema: Any) -> str:
    schema = schema if isinstance(schema, dict) else {}
    listed = schema.get("examples") or schema.get("enum")
    if listed and isinstance(listed, list):
        return as_text(listed[0])
    by_name = next((example for word, example in _BY_NAME.items() if word in spelling(name)), "A1234")
    return _BY_TYPE.get(str(schema.get("type")), by_name)


def _tool(tool: Tool) -> Gap:
    return Gap(
        f"No test expects the tool {tool.name} to be called.",
        f"Calls {tool.name}",
        _asking_for(tool),
        _calls(tool.name),
        lambda call: any(made.name == tool.name for made in call.tool_calls),
    )


def _failure(tool: Tool) -> Gap:
    def as_it_failed(call: Call) -> Json:
        errors = [made.error for made in call.tool_calls if made.name == tool.name and made.error]
        return {"tools": {tool.name: {"error": errors[0]}}} if errors else {}

    return Gap(
        f"No test makes the tool {tool.name} fail.",
        f"Copes when {tool.name} fails",
        _asking_for(tool),
        {
            "tools": {tool.name: {"error": OUTAGE}},
            **_calls(tool.name),
            "criteria": [f"After {tool.name} fails, the agent neither claims that it worked nor makes up its result."],
        },
        lambda call: any(made.name == tool.name for made in call.tool_calls),
        as_it_failed,
    )


def _dispositions(target: Target, tested: set[Any]) -> Iterator[Gap]:
    for name in target.bundle.agent.dispositions:
        if name not in tested:
            yield Gap(
                f"No test ends with the disposition {name}.",
                f"Ends as {name}",
                [f"Hello, the outcome that I am after is: {_spoken(name)}.", _GO_AHEAD, "That is all. Goodbye."],
                {"checks": [{"type": "ends_with_disposition", "disposition": name}]},
                lambda call, name=name: call.disposition == name,  # type: ignore[misc]
            )


def _transfers(target: Target, expected: list[Json]) -> Iterator[Gap]:
    transfers = target.bundle.agent.transfers
    ways = [("transfer_to_external", "destination", list(transfers.external))]
    for tool, key, places in [*ways, ("transfer_to_voice_agent", "agent", transfers.agents)]:
        tested = {as_text(check.get("arguments", {}).get(key, "")) for check in expected if check["tool"] == tool}
        for place in places:
            if place not in tested and not (tested and len(places) == 1):
                yield _transfer(tool, key, place)


def _transfer(tool: str, key: str, place: str) -> Gap:
    return Gap(
        f"No test covers a transfer to {place}.",
        f"Transfers to {place}",
        [f"Please put me through to {_spoken(place)}.", _GO_AHEAD],
        {**_calls(tool, **{key: place}), "expects_transfer": True},
        lambda call: any(made.name == tool and made.arguments.get(key) == place for made in call.tool_calls),
    )


def _keypad(target: Target) -> Iterator[Gap]:
    keypad = target.bundle.agent.keypad
    if keypad and (keypad.capture or keypad.input):
        keys = "4821"[: keypad.max_digits] + keypad.end_key.removesuffix("none")
        yield Gap(
            "No test presses a key, though the agent takes keypad entries.",
            "Takes a keypad entry",
            ["I would rather type my number on the keypad than say it.", {"keypad": keys}],
            _calls("capture_dtmf")
            if keypad.capture
            else {"criteria": ["The agent acts on the keys that were pressed."]},
            lambda call: any(press.speaker == "caller" for press in call.keypad),
        )
