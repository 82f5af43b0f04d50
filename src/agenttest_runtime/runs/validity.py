"""Why a test cannot run on an agent or a connection. Saving a test and running it apply the same rules."""

from collections.abc import Iterator
from difflib import get_close_matches

from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.catalogue import UNSTUBBABLE, catalogue, has_mcp_servers
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import DefinitionError, nearest, spelling
from agenttest_runtime.runs.job import Case
from agenttest_runtime.templates import names_in

_SETTINGS = {"keypad": "capture_dtmf", "keypadcapture": "capture_dtmf", "transfers": "transfer_to_external"}
_MISSING = {
    "sees_tools": "cannot see tool calls. Give it a `tool_calls` path or a trace",
    "sees_disposition": "cannot see a disposition. Give it a `disposition` or `tool_calls` path",
    "sees_variables": "cannot see variables. Give it a `variables` or `tool_calls` path",
    "sees_hangup": "cannot see the agent end a conversation. Give it an `ended` or `tool_calls` path",
}


def refuse_unusable(test: Test, bundle: Bundle) -> None:
    """Refuse to save a test that none of the agent's connections could run."""
    deployed = any(spec.type != "prompt" for spec in bundle.agent.connections.values())
    if problems := list(agent_problems(test, bundle, deployed)):
        raise DefinitionError(" ".join(problems[:3]))


def case_problems(case: Case) -> list[str]:
    test = case.test
    problems = [*agent_problems(test, case.bundle, case.connection.type != "prompt"), *_connection_problems(case)]
    if not (test.checks or test.criteria or test.gate or test.validation):
        problems.append("The test has nothing that could fail. Add a check or a criterion.")
    return [*problems, *_unfilled(test)]


def _unfilled(test: Test) -> Iterator[str]:
    """Braces in a check are text. These were surely meant to be filled, and `none: true` would pass on them."""
    for name in sorted(names_in([[check.dump() for check in test.checks], test.criteria])):
        prefix, dot, key = name.partition(".")
        if prefix == "vars" and key in test.variables:
            yield f"A check or criterion cannot use {{{{{name}}}}}. Write the value, or use a profile."
        elif dot and prefix != "profile" and get_close_matches(prefix.lower(), ["profile"], cutoff=0.8):
            yield f"Nothing fills {{{{{name}}}}}. Did you mean {{{{profile.{key}}}}}?"


def tools_named(test: Test) -> list[str]:
    return list(dict.fromkeys([*test.tools, *(name for check in test.checks for name in check.tool_names())]))


def agent_problems(test: Test, bundle: Bundle, deployed: bool) -> Iterator[str]:
    """A `deployed` agent need not describe itself, but is held to whatever it does declare."""
    yield from _tool_problems(test, bundle, deployed)
    agent, caller = bundle.agent, test.caller
    for check in test.checks:
        yield from check.problems(agent, deployed)
    if caller.contact is not None and not agent.contacts:
        yield "The agent would never read this contact. Set `contacts: true` on it, or remove caller.contact."
    if caller.memory is not None and agent.memory == "none":
        yield "The agent would never read this memory. Give it a `memory` depth, or remove caller.memory."
    hears_keys = agent.keypad.capture or agent.keypad.input if agent.keypad else deployed
    if not hears_keys and any(step.keypad for step in caller.script):
        yield "The agent takes no keys. Turn on its keypad.capture or keypad.input, or remove the keypad entries."
    for name in test.variables:
        if name not in agent.variables and (agent.variables or not deployed):
            yield f"The agent declares no variable '{name}'. {nearest(name, agent.variables)}"


def _tool_problems(test: Test, bundle: Bundle, deployed: bool) -> Iterator[str]:
    named = tools_named(test)
    known = catalogue(bundle) if named else {}
    open_ended = has_mcp_servers(bundle) or (deployed and not bundle.agent.tools)
    for name in named:
        stub, bare = test.tools.get(name), name.rpartition("__")[2]
        if name not in known:
            meant = _SETTINGS.get(spelling(name)) or next(
                (each for each in known if spelling(each) == spelling(name)), None
            )
            if meant or not open_ended:
                yield f"The agent has no tool '{name}'. {nearest(meant or name, known)}"
        elif stub and known[name] in UNSTUBBABLE and (stub.answers or stub.delay):
            yield f"{name} runs inside the agent and cannot be stubbed. Remove it from the test's tools."
        elif known[name] == "contact" and bare == "update_contact" and test.caller.contact is None:
            yield "update_contact needs a contact to update. Add caller.contact; {} is a first-time caller."
        elif known[name] == "contact" and test.caller.number is None:
            yield "lookup_contact needs a number to look up. Add caller.number."


def _connection_problems(case: Case) -> Iterator[str]:
    test, can, via = case.test, case.abilities, f"The connection '{case.via}'"
    for need in dict.fromkeys(check.needs for check in test.checks):
        if need and not getattr(can, need):
            yield f"{via} {_MISSING.get(need, f'lacks {need}')}, or use another connection."
    stubbed = [name for name, stub in test.tools.items() if not stub.call_for_real]
    if stubbed and not can.stubs_tools and not case.connection.live_tools:
        yield (
            f"{via} cannot stub {stubbed[0]}: a deployed agent runs its own tools. "
            "Use a connection that can, or set `live_tools: true` on this one to let them run for real."
        )
    script = test.caller.script
    if not can.takes_keys and any(step.keypad for step in script):
        yield f"{via} cannot send keys. Use another connection."
    if not can.takes_files and any(step.files for step in script):
        yield f"{via} cannot upload files. Use another connection."
    if not can.audio and (spoken := next((step for step in script if step.overlaps or step.silence), None)):
        yield f"{via} is text, and the step '{spoken.kind}' needs audio. Use an audio connection."
    if not can.takes_caller_record and (test.caller.contact is not None or test.caller.memory is not None):
        yield f"{via} cannot give the agent a contact or a memory. Use the `prompt` connection."
