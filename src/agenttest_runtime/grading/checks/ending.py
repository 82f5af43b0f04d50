"""Checks of how the conversation ended, and of what it left behind."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pydantic import Field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import nearest, shorten
from agenttest_runtime.grading.check import CHECKS, Check, failed, last_reply, passed, unseen
from agenttest_runtime.grading.results import Evidence, Grade, Outcome
from agenttest_runtime.metrics.remedies import REMEDIES
from agenttest_runtime.templates import as_text

if TYPE_CHECKING:
    from agenttest_runtime.definitions.kinds.agent import Agent


def _known(call: Call, what: str) -> bool:
    """Whether the absence of something is a fact. A connection lists what it saw other than through tool calls."""
    return call.tools_complete or what in call.observed


@CHECKS.register("ends_with_disposition")
class EndsWithDisposition(Check):
    """The conversation ended with this disposition."""

    needs = "sees_disposition"

    disposition: str

    def describe(self) -> str:
        return f"Ends with the disposition {self.disposition}"

    def advice(self) -> str:
        return f"Say in the agent's prompt when a conversation ends as {self.disposition}."

    def problems(self, agent: Agent, deployed: bool) -> Iterable[str]:
        if self.disposition not in agent.dispositions and (agent.dispositions or not deployed):
            yield f"The agent has no disposition '{self.disposition}'. {nearest(self.disposition, agent.dispositions)}"

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        if call.disposition == self.disposition:
            return passed(f"It ended as {self.disposition}.")
        if call.disposition is None and not _known(call, "disposition"):
            return unseen(call, "the disposition")
        ended = f"as {call.disposition}" if call.disposition else "with no disposition"
        return failed(f"The conversation ended {ended}, not as {self.disposition}.", *last_reply(call))


@CHECKS.register("agent_ends_conversation")
class AgentEndsConversation(Check):
    """The agent did, or did not, end the conversation itself, by hanging up or handing off."""

    needs = "sees_hangup"

    expected: bool = True

    def describe(self) -> str:
        return "The agent ends the conversation" if self.expected else "The agent does not end the conversation"

    def advice(self) -> str:
        return "Say in the agent's prompt when to hang up or hand off, and when to stay on."

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        ended = call.end_reason in ("agent_hangup", "handed_off")
        if not ended and (call.end_reason == "unknown" or not (call.channel == "audio" or _known(call, "hangup"))):
            return unseen(call, "whether the agent ended the conversation")
        reason = f"The agent {'ended' if ended else 'did not end'} the conversation ({call.end_reason})."
        return passed(reason) if ended == self.expected else failed(reason, *last_reply(call))


@CHECKS.register("finishes_within_turns")
class FinishesWithinTurns(Check):
    """The agent took this many turns or fewer. The greeting is not one, and replies in a row are one."""

    turns: int = Field(ge=1)

    def describe(self) -> str:
        return f"Finishes within {self.turns} turns"

    def advice(self) -> str:
        return REMEDIES["turn_count"]

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        starts, asked = [], False
        for index, turn in enumerate(call.turns):
            if turn.speaker == "agent" and asked:
                starts.append(index)
            if turn.kind != "backchannel":
                asked = turn.speaker == "caller"
        if len(starts) <= self.turns:
            return passed(f"The agent took {len(starts)} of {self.turns} turns.")
        return failed(f"The agent took {len(starts)} turns, more than {self.turns}.", Evidence(turn=starts[self.turns]))


@CHECKS.register("sets_variable")
class SetsVariable(Check):
    """The agent set the workflow variable, to exactly this value if one is given."""

    needs = "sees_variables"

    variable: str
    value: str | bool | None = Field(None, union_mode="left_to_right")

    def describe(self) -> str:
        return f"Sets {self.variable}" + ("" if self.value is None else f" to {as_text(self.value)}")

    def advice(self) -> str:
        return f"Say in the agent's prompt when to set {self.variable}, and to what."

    def problems(self, agent: Agent, deployed: bool) -> Iterable[str]:
        if self.variable not in agent.variables and (agent.variables or not deployed):
            yield f"The agent declares no variable '{self.variable}'. {nearest(self.variable, agent.variables)}"

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        if self.variable not in call.variables:
            if not _known(call, "variables"):
                return unseen(call, f"whether {self.variable} was set")
            return failed(f"The agent never set {self.variable}.", *last_reply(call))
        value = as_text(call.variables[self.variable])
        if self.value is None or value == as_text(self.value):
            return passed(f"The agent set {self.variable} to '{shorten(value)}'.")
        return failed(
            f"The agent set {self.variable} to '{shorten(value)}', not '{as_text(self.value)}'.", *last_reply(call)
        )
