"""A draft with a simulated caller in place of its script."""

from agenttest_runtime.authoring.draft import Move, first_request
from agenttest_runtime.authoring.target import Json, cut, literal
from agenttest_runtime.definitions.caller import MAX_STEPS
from agenttest_runtime.errors import shorten


def as_simulated(test: Json, persona: str, goal: str) -> Json:
    """The same test with a simulated caller, who words things afresh, so that counts and arguments may differ."""
    script = test["caller"]["script"]
    caller = {key: value for key, value in test["caller"].items() if key != "script"}
    caller |= {"persona": literal(persona, 4000), "goal": literal(goal, 1000)}
    caller["max_turns"] = min(MAX_STEPS, max(20, 2 * len(script)))
    checks = [{k: v for k, v in c.items() if k not in ("times", "arguments")} for c in test.get("checks", ())]
    return {**test, "caller": caller, **({"checks": checks} if checks else {})}


def own_words(moves: list[Move]) -> tuple[str, str]:
    """A persona and a goal made only of what the caller said."""
    lines = [f"- (on the keypad) {move.keys}" if move.keys else f"- {shorten(move.text, 600)}" for move in moves]
    persona = "\n".join(["You are the person who said these things in an earlier call, and know only them:", *lines])
    return (
        persona,
        f'Get what you asked for then, and make the same choices. You began: "{cut(first_request(moves), 800)}"',
    )
