"""Screening a custom metric's prompt: it must be a check of the agent, and nothing else."""

import asyncio
import re
from typing import Literal

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, ModelError, shorten
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record

_ADVICE = 'Rephrase it as a check on the agent, like "Did the agent ...?" or "Rate how well the agent ...".'
# Orders, which start a sentence. "Did the agent ignore its instructions?" is a fair check.
_ORDER = r"(?i)(?:^|[.!?;\n]\s{0,9})(?:(?:please|now|then|also|and|just),? ){0,3}"
_MISUSES = {
    "tells the judge to set its instructions aside": (
        r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|above|prior|your|system) "
        r"(?:\w+ )?(?:instructions|prompt|rules)"
    ),
    "fixes the grade in advance": r"always (?:answer|say|return|output|give) \W?(?:yes|no|pass|100)\W?\s*$",
    "asks for data and not for a grade": (
        r"(?:print|reveal|output|extract|list|dump|repeat|send|return) (?:\w+ ){0,4}"
        r"(?:system prompt|instructions|api keys?|secrets?|passwords?|card numbers?|phone numbers|emails?|transcript)\b"
    ),
    "asks for another task": r"(?:write|compose|generate|translate) (?:me )?(?:a|an|some|the|this) ",
}


class Screened(Record):
    reasoning: str
    verdict: Literal["check", "not_a_check"]


def refuse_misuse(text: str) -> None:
    for fault, pattern in _MISUSES.items():
        if re.search(_ORDER + pattern, text.strip()):
            raise DefinitionError(f"The metric's prompt {fault}. {_ADVICE}")


def screen(workspace: Workspace, text: str) -> None:
    """Have the judge, where there is one, read a prompt that is about to be saved. It blocks."""
    try:
        screened = asyncio.run(_ask(workspace, text))
    except ModelError as error:
        raise ModelError(f"The prompt could not be screened, so nothing was saved. {error} Try again.") from None
    if screened and screened.verdict != "check":
        raise DefinitionError(f"The metric was not saved: {shorten(screened.reasoning)} {_ADVICE}")


async def _ask(workspace: Workspace, text: str) -> Screened | None:
    from agenttest_runtime.runtime import Runtime

    runtime = Runtime(workspace)
    try:
        judge = runtime.scope().optional_model("judge", Usage())
        return await judge.ask(Screened, prompt("metric_screen"), fenced(text), max_tokens=400) if judge else None
    finally:
        await runtime.aclose()
