"""What a check is. The checks themselves are in checks/."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import JSON_SCALAR, Model
from agenttest_runtime.grading.results import Evidence, Grade, Outcome
from agenttest_runtime.registry import Registry
from agenttest_runtime.templates import as_text

if TYPE_CHECKING:
    from agenttest_runtime.definitions.kinds.agent import Agent


class Check(Model):
    """A rule about a call, evaluated in code. Subclasses register in `CHECKS`."""

    needs: ClassVar[str | None] = None
    """The field of `Abilities` that the connection must have."""

    type: str

    @abstractmethod
    def describe(self) -> str:
        """The rule, as a short phrase."""

    @abstractmethod
    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        """`grade` holds the call's metrics."""

    @property
    def of_absence(self) -> bool:
        """Whether an agent passes it by doing nothing."""
        return False

    def advice(self) -> str:
        """What to change in an agent that fails it."""
        return ""

    def tool_names(self) -> Iterable[str]:
        """The tools that it names, which the agent must have."""
        return ()

    def problems(self, agent: Agent, deployed: bool) -> Iterable[str]:
        """Why it makes no sense for this agent. A `deployed` one need not declare all that it has."""
        return ()


CHECKS: Registry[type[Check]] = Registry("check type", "agenttest_runtime.grading.checks", "agenttest.checks")


def passed(reason: str, *evidence: Evidence) -> Outcome:
    return Outcome(status="passed", reason=reason, evidence=list(evidence))


def failed(reason: str, *evidence: Evidence) -> Outcome:
    return Outcome(status="failed", blame="agent", reason=reason, evidence=list(evidence))


def unseen(call: Call, what: str) -> Outcome:
    """The outcome of a check that rests on something not happening, when not everything was seen."""
    advice = call.metadata.get("tools_missing", "Check the connection's tool_calls path or trace.")
    return Outcome(
        status="incomplete", blame="test", reason=f"Cannot tell {what}: not every tool call was seen. {advice}"
    )


def last_reply(call: Call) -> list[Evidence]:
    """Where to point when the fault is something that the agent left undone."""
    return [Evidence(turn=index, at_ms=turn.start_ms) for index, turn in call.said_by("agent")[-1:]]


def includes(actual: Any, expected: Any, as_text_too: bool = False) -> bool:
    """Whether `actual` has all of `expected`, at every depth. Lists match item by item.

    With `as_text_too`, a number or a boolean also matches its own text, such as "100.00" or "True".
    """
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            k in actual and includes(actual[k], v, as_text_too) for k, v in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(map(includes, actual, expected, repeat(as_text_too)))
        )
    if as_text_too and isinstance(actual, str) != isinstance(expected, str):
        return _as_value(actual) == _as_value(expected)
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)


def _as_value(value: Any) -> str | float:
    text = as_text(value).strip().casefold()
    return float(text) if JSON_SCALAR.match(text) and text[-1].isdecimal() else text
