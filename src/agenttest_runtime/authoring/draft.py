"""A finished call as a test: what the caller said, what the tools answered, and what the agent did."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

from agenttest_runtime.authoring.target import Json, Target, literal
from agenttest_runtime.conversation.call import Call, KeyPress, ToolCall, Turn
from agenttest_runtime.conversation.transcript import entries
from agenttest_runtime.definitions.caller import MAX_STEPS
from agenttest_runtime.definitions.kinds.test import MAX_CHECKS
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.templates import as_text

MAX_STUB_CHARACTERS = 300_000
TOO_LARGE = "[a result that is too large to keep]"
LONGEST_LINE = 4000
FALLBACK_CRITERION = "The agent deals with what the caller asked for, or says clearly why it cannot."

_NEEDS_CONTACT = ("update_contact", "lookup_contact")


@dataclass
class Move:
    """One step of the caller's: keys, or words and the turns that they were said in."""

    keys: str = ""
    turns: list[Turn] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(turn.text.strip() for turn in self.turns)


@dataclass
class Draft:
    test: Json
    notes: list[str]
    moves: list[Move]


def draft_from(call: Call, target: Target) -> Draft:
    """Whatever the agent's definition would refuse is left out, with a note."""
    notes: list[str] = []

    def fits(what: str, **part: Any) -> bool:
        if refusal := target.refusal(**part):
            notes.append(f"Left out {what}. {refusal}")
        return not refusal

    moves, made, whole = _follow(call)
    if any(move.keys for move in moves) and not fits("the keypad entries", caller={"script": [{"keypad": "1"}]}):
        moves = [move for move in moves if not move.keys]
    if not moves:
        raise DefinitionError(
            f"The caller says nothing in {call.id}, so it cannot become a test. "
            "If it is a recording, import it again with a transcript."
        )
    if not whole:
        notes.append(f"A script holds {MAX_STEPS} steps, so the draft keeps the earlier part of the conversation.")
    if any(len(move.text) > LONGEST_LINE for move in moves):
        notes.append(f"Messages were cut to {LONGEST_LINE:,} characters.")
    if any(turn.doubtful for move in moves for turn in move.turns):
        notes.append("Some of the caller's words are a doubtful transcription. Read the script before you rely on it.")
    if any(turn.files for move in moves for turn in move.turns):
        notes.append("The files that the caller sent are not in the draft. Add them to the step as `files`.")

    caller: Json = {"script": [{"keypad": m.keys} if m.keys else literal(m.text, LONGEST_LINE) for m in moves]}
    if (number := call.metadata.get("caller_number")) and not target.refusal(caller={**caller, "number": number}):
        caller["number"] = number
    given = call.metadata.get("variables")
    passed_in = {name: as_text(value) for name, value in given.items()} if isinstance(given, dict) else {}
    variables = dict(islice((pair for pair in passed_in.items() if not target.refusal(variables=dict([pair]))), 20))

    by_tool = _by_tool(made, fits, notes)
    typed = any(press.delivery == "captured" for press in call.keypad) and any(move.keys for move in moves)
    stubbed = {n: calls for n, calls in by_tool.items() if target.stubbable(n) and not (typed and n == "capture_dtmf")}
    said = "\n".join(move.keys or move.text for move in moves)
    checks = [_calls_tool(name, calls, said, call.tools_complete) for name, calls in by_tool.items()]
    endings = [check for check in _endings(call) if whole and fits(f"the check {check['type']}", checks=[check])]
    if not made and (call.tools_complete or call.metadata.get("model_messages")):
        checks = [{"type": "never_calls_tool", "tool": tool.name} for tool in target.bundle.agent.tools]
        checks = [check for check in checks if not target.refusal(checks=[check])]
        if checks and not call.tools_complete:
            notes.append("The log shows no tool call, so none is expected. If it leaves them out, replace the checks.")
    if len(checks) + len(endings) > MAX_CHECKS:
        notes.append(f"A test holds {MAX_CHECKS} checks, so the draft keeps the earlier ones.")
    checks = [*checks[: max(0, MAX_CHECKS - len(endings))], *endings[:MAX_CHECKS]]

    test = {
        "name": literal(shorten(first_request(moves), 70), 120),
        "description": f"Made from {call.id} of {call.started_at:%Y-%m-%d}.",
        "caller": caller,
        "variables": variables,
        "tools": _stubs(stubbed, notes),
        "checks": checks,
        "criteria": [] if checks else [FALLBACK_CRITERION],
        "expects_transfer": whole and call.end_reason == "handed_off",
    }
    if not checks:
        notes.append("The call shows nothing that code can check, so the draft has a general criterion. Sharpen it.")
    return Draft({key: value for key, value in test.items() if value}, notes, moves)


def first_request(moves: list[Move]) -> str:
    """What the caller first said that is more than a greeting."""
    said = [move.text for move in moves if move.text] or [f"Keys {moves[0].keys}"]
    return next((text for text in said if len(text.split()) > 2), said[0])


def _follow(call: Call) -> tuple[list[Move], list[ToolCall], bool]:
    """The caller's moves and the agent's tool calls, as far as a script can go, and whether that is all of them."""
    moves: list[Move] = []
    made: list[ToolCall] = []
    still_speaking = False
    for _, entry in entries(call):
        if isinstance(entry, ToolCall):
            made.append(entry)
            still_speaking = False
        elif entry.speaker == "agent":
            still_speaking = still_speaking and isinstance(entry, Turn) and entry.kind == "backchannel"
        elif isinstance(entry, KeyPress) or entry.kind == "keypad":
            keys = entry.keys if isinstance(entry, KeyPress) else entry.text
            moves += [Move(keys=group) for group in re.findall(r".{1,32}", re.sub(r"[^0-9*#]", "", keys))]
            still_speaking = False
        elif entry.text.strip() and entry.kind != "backchannel":
            if not still_speaking:
                moves.append(Move())
            moves[-1].turns.append(entry)
            # Speech recognition splits one answer at its pauses. Sent apart, each piece would get a reply.
            still_speaking = call.channel == "audio"
        if len(moves) > MAX_STEPS:
            return moves[:MAX_STEPS], made, False
    return moves, made, True


def _by_tool(made: list[ToolCall], fits: Callable[..., bool], notes: list[str]) -> dict[str, list[ToolCall]]:
    by_tool = defaultdict(list)
    for each in made:
        by_tool[each.name].append(each)
    for name in _NEEDS_CONTACT:
        if by_tool.pop(name, None):
            notes.append(f"Left out {name}, which needs a caller.number and a caller.contact that you add.")
    return {
        name: calls
        for name, calls in by_tool.items()
        if fits(f"the calls of {shorten(name, 64)}", checks=[{"type": "calls_tool", "tool": name}])
    }


def _stubs(by_tool: dict[str, list[ToolCall]], notes: list[str]) -> Json:
    stubs: Json = {}
    room = MAX_STUB_CHARACTERS
    for name, calls in by_tool.items():
        if errors := [each.error for each in calls if each.error is not None]:
            notes.append(f'{name} failed with "{shorten(errors[0], 80)}". To test that, give its stub an `error`.')
        results = [each.result for each in calls if each.error is None]
        while results and results[-1] is None:  # an earlier one holds its place
            results.pop()
        while len(results) > 1 and as_text(results[-1]) == as_text(results[-2]):  # the last response repeats anyway
            results.pop()
        if (size := len(as_text(results))) > room or TOO_LARGE in results:
            notes.append(f"The results of {name} are too large to save, so it answers with an empty result.")
        elif results:
            room -= size
            stubs[name] = {"responses": results} if len(results) > 1 else {"response": results[0]}
    return stubs


def _calls_tool(name: str, calls: list[ToolCall], said: str, counted: bool) -> Json:
    """Only arguments that the caller spelt out are expected again: an agent words the others differently each time."""
    arguments = {
        key: value
        for key, value in calls[0].arguments.items()
        if type(value) in (str, int)
        and all(type(other := each.arguments.get(key)) is type(value) and other == value for each in calls)
        and 3 <= len(text := str(value)) <= 80
        and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", said)
    }
    # No stub fails, so the agent will have no cause to try again.
    retries = sum(first.error is not None and first.arguments == then.arguments for first, then in pairwise(calls))
    check: Json = {"type": "calls_tool", "tool": name}
    return (
        check | ({"arguments": arguments} if arguments else {}) | ({"times": len(calls) - retries} if counted else {})
    )


def _endings(call: Call) -> Iterator[Json]:
    for name in call.variables:
        yield {"type": "sets_variable", "variable": name}
    if call.disposition:
        yield {"type": "ends_with_disposition", "disposition": call.disposition}
