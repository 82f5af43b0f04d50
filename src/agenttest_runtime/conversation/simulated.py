"""A caller played by a model, held to its role by code."""

import re

from pydantic import Field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.callers import Caller
from agenttest_runtime.conversation.events import Ended
from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.caller import CallerSpec, Step
from agenttest_runtime.errors import Fault, ModelError, shorten
from agenttest_runtime.llm.gateway import MalformedAnswer, MeteredModel
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record

TRIES = 3

_OUT_OF_ROLE = re.compile(
    r"\bhow (?:can|may) I (?:help|assist)(?: you)?(?: today)?\s*\?"
    r"|\b(?:what|anything else|something else) (?:else )?(?:can I|I can) (?:help|assist|do for) you\b"
    r"|\bI(?:'d| would|'m| am|'ll| will)(?: be)? (?:happy|glad|here) to (?:help|assist) you\b"
    r"|\bthank(?:s| you) for calling\s*(?!(?:me|back|us)\b)\w"
    r"|\bas an? (?:AI|language model|simulated)\b|\bsimulated (?:caller|user|customer)\b"
    r"|\bmy persona\b|\b(?:persona|goal|instructions)\s*:|</?(?:persona|goal|instructions|conversation)>"
    r"|^\s*(?:agent|assistant)\s*:",
    re.IGNORECASE | re.MULTILINE,
)
_SAYS_PRESSING = re.compile(
    r"^\W*(?:(?:ok|okay|sure)\W+)?(?:I(?:'m| am|'ll| will)? |let me )?press(?:ing|es)? (\w+|[*#])"
    r"(?: now)?(?: (?:for|to) [\w ]+)?[^\w?]*$",
    re.IGNORECASE,
)
_KEY_NAMES = {"star": "*", "pound": "#", "hash": "#"} | {
    name: str(digit)
    for digit, name in enumerate(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
}


class Move(Record):
    say: str = Field(default="", description="Your next words, or nothing.")
    keys: str = Field(default="", description="Keys to press now, from 0-9, * and #, or nothing.")
    done: bool = Field(default=False, description="True when you need nothing more after this.")


class SimulatedCaller(Caller):
    """One model request a turn. A last line is still delivered, so the agent can act on it."""

    def __init__(self, spec: CallerSpec, model: MeteredModel) -> None:
        self._model = model
        self._turns_left = spec.max_turns
        self._done = False
        self._then_keys: str | None = None
        self._system = prompt(
            "caller",
            persona=spec.persona or "An ordinary customer.",
            goal=spec.goal,
            instructions=spec.instructions or "None.",
        )

    async def next(self, call: Call) -> Step | Ended:
        if keys := self._take_keys():
            return Step(keypad=keys)
        if self._done:
            return Ended("completed")
        if not self._turns_left:
            return Ended("max_turns")
        self._turns_left -= 1
        move = await self._move(call, prompt("caller_next"))
        self._done = move.done
        if move.say:
            self._then_keys = move.keys
            return Step(say=move.say)
        if move.keys:
            return Step(keypad=move.keys)
        if not call.said_by("caller"):
            raise Fault("caller", "The simulated caller ended without saying anything. Give it a clearer goal.")
        return Ended("completed", None if move.done else "The simulated caller had nothing more to say.")

    async def keys(self, call: Call, asked: str, /) -> str | None:
        return (
            self._take_keys()
            or (await self._move(call, prompt("caller_keys", asked=fenced(asked)), may_pass=True)).keys
            or None
        )

    def _take_keys(self) -> str | None:
        keys, self._then_keys = self._then_keys, None
        return keys

    async def _move(self, call: Call, task: str, may_pass: bool = False) -> Move:
        heard = [{"you" if turn.speaker == "caller" else "agent": turn.text} for turn in call.turns]
        request = "<conversation>\n" + "\n".join(map(fenced, heard)) + f"\n</conversation>\n\n{task}"
        if call.channel == "audio":
            request += "\n\n" + prompt("caller_phone")
        correction, problem = "", None
        for _ in range(TRIES):
            try:
                move = _tidied(await self._model.ask(Move, self._system, request + correction, max_tokens=600))
            except MalformedAnswer as error:
                problem = str(error)
                continue
            except ModelError as error:
                raise Fault("caller", f"The simulated caller's model failed. {error}") from None
            if _OUT_OF_ROLE.search(move.say.replace("’", "'")):
                problem = f'It left its role: "{shorten(move.say, 120)}".'
            elif move.say or move.keys or move.done or may_pass:
                return move
            else:
                problem = None
            correction = "\n\n" + prompt("caller_correction")
        if problem:
            raise Fault(
                "caller", f"The simulated caller failed {TRIES} times. {problem} Try a stronger [models] caller."
            )
        return Move()


def _tidied(move: Move) -> Move:
    say, keys = move.say.strip()[:4000], re.sub(r"[^0-9*#]", "", move.keys)[:32]
    if pressing := _SAYS_PRESSING.match(say):  # a menu hears tones, not the words "pressing two"
        named = _KEY_NAMES.get(pressing[1].lower(), pressing[1])
        if re.fullmatch(r"[0-9*#]{1,32}", named):
            say, keys = "", keys or named
    return Move(say=say, keys=keys, done=move.done)
