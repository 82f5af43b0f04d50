"""Making a test from a call, with any of the three kinds of caller."""

import asyncio
from typing import Literal

from pydantic import Field

from agenttest_runtime.authoring.draft import Draft, draft_from
from agenttest_runtime.authoring.simulating import as_simulated, own_words
from agenttest_runtime.authoring.stand_ins import without_personal_data
from agenttest_runtime.authoring.target import Target
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.transcript import as_data
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import ModelError
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record
from agenttest_runtime.runtime import Scope

CallerKind = Literal["scripted", "simulated", "audio"]

LONGEST_TRANSCRIPT = 60_000


class Person(Record):
    persona: str = Field(min_length=1)
    goal: str = Field(min_length=1)


async def convert(call: Call, target: Target, scope: Scope, caller: CallerKind, *, keep_personal_data: bool) -> Draft:
    replaced = ""
    if not keep_personal_data and caller != "audio":
        call, replaced = await asyncio.to_thread(without_personal_data, call)
    draft = await asyncio.to_thread(draft_from, call, target)
    if replaced:
        draft.notes.append(
            f"Stand-ins replace {replaced}; ids and other free text are as they were. "
            "If the agent must find the real values, pass keep_personal_data."
        )
    if caller == "simulated":
        draft.test = as_simulated(draft.test, *await _person(call, draft, scope))
    test = validate(Test, draft.test, "draft")
    if problems := target.problems(test):
        other = target.best_for(test)
        draft.notes.append(f"Run it with via={other.via}. {problems[0]}" if other else problems[0])
    return draft


async def _person(call: Call, draft: Draft, scope: Scope) -> tuple[str, str]:
    why = "There is no author model."
    if model := scope.optional_model("author", Usage()):
        try:
            transcript = f"<transcript>\n{as_data(call)[:LONGEST_TRANSCRIPT]}\n</transcript>"
            person = await model.ask(Person, prompt("author_caller"), transcript)
        except ModelError as error:
            why = str(error)
        else:
            return person.persona, person.goal
    draft.notes.append(f"The persona and the goal quote the caller. {why}")
    return own_words(draft.moves)
