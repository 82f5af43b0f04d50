"""What a connection tells the turn loop."""

import asyncio
from dataclasses import dataclass
from typing import Any

from agenttest_runtime.conversation.call import EndReason, KeyPress, ToolCall, Turn
from agenttest_runtime.templates import as_text


@dataclass
class AgentStarted:
    """The agent has begun to speak, so the caller may cut in."""


@dataclass
class CallersTurn:
    """The agent has finished, or is not going to answer. The caller may go on."""


@dataclass
class KeysWanted:
    """The agent is waiting for keys in the middle of its turn."""

    prompt: str
    answer: asyncio.Future[str | None]


@dataclass
class VariableSet:
    name: str
    value: Any


@dataclass
class Ended:
    reason: EndReason
    detail: str | None = None
    disposition: str | None = None


Event = Turn | ToolCall | KeyPress | VariableSet | AgentStarted | CallersTurn | KeysWanted | Ended | Exception


def consequences(made: ToolCall, *, hands_off: bool = False) -> list[VariableSet | Ended]:
    """What follows from a call of a built-in tool, whoever ran it. A call that was refused changes nothing."""
    result = made.result if isinstance(made.result, dict) else {}
    if made.error is not None or result.get("error") or result.get("success") is False or result.get("ok") is False:
        return []
    if hands_off or made.name in ("transfer_to_external", "transfer_to_voice_agent"):
        return [Ended("handed_off")]
    if made.name == "set_workflow_variable" and "name" in made.arguments:
        return [VariableSet(as_text(made.arguments["name"]), made.arguments.get("value"))]
    if made.name == "end_call":
        disposition = made.arguments.get("disposition")
        return [Ended("agent_hangup", disposition=as_text(disposition) if disposition else None)]
    return []
