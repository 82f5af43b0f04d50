"""Checks of the tools that the agent called."""

from collections.abc import Iterable

from pydantic import Field

from agenttest_runtime.conversation.call import Call, ToolCall
from agenttest_runtime.definitions.base import JsonObject
from agenttest_runtime.errors import shorten, spelling
from agenttest_runtime.grading.check import CHECKS, Check, failed, includes, last_reply, passed, unseen
from agenttest_runtime.grading.results import Evidence, Grade, Outcome
from agenttest_runtime.templates import as_text


def _pointing_at(call: Call, indexes: Iterable[int]) -> list[Evidence]:
    return [Evidence(tool_call=index, at_ms=call.tool_calls[index].at_ms) for index in indexes]


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


class _ToolCheck(Check):
    needs = "sees_tools"

    tool: str
    arguments: JsonObject = Field({}, description="Only calls whose arguments include these count.")

    def tool_names(self) -> Iterable[str]:
        return [self.tool]

    @property
    def _wanted(self) -> str:
        return f"{self.tool} with {shorten(as_text(self.arguments))}" if self.arguments else self.tool

    def _is_tool(self, made: ToolCall) -> bool:
        return made.name == self.tool and not made.malformed

    def _calls(self, call: Call, as_text_too: bool = False) -> tuple[list[int], list[int]]:
        """The calls of the tool, and those of them whose arguments match."""
        named = [index for index, made in enumerate(call.tool_calls) if self._is_tool(made)]
        return named, [
            index for index in named if includes(call.tool_calls[index].arguments, self.arguments, as_text_too)
        ]

    def _unknown(self, call: Call, what: str) -> Outcome | None:
        """Why the matching calls that were seen may not be all of them."""
        if not call.tools_complete:
            return unseen(call, what)
        if self.arguments and any(self._is_tool(made) and not made.arguments_seen for made in call.tool_calls):
            reason = (
                f"Cannot tell {what}: a call of it was reported by name alone. Have the agent report its arguments."
            )
            return Outcome(status="incomplete", blame="test", reason=reason)
        return None


@CHECKS.register("calls_tool")
class CallsTool(_ToolCheck):
    """The agent called the tool."""

    times: int | None = Field(None, ge=0, description="Exactly this many matching calls.")

    def describe(self) -> str:
        return f"Calls {self._wanted}" + ("" if self.times is None else f" {_times(self.times)}")

    @property
    def of_absence(self) -> bool:
        return self.times == 0

    def advice(self) -> str:
        return f"Say in the description of {self.tool} when to call it, how often, and the form of each argument."

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        named, matching = self._calls(call)
        count, evidence = len(matching), _pointing_at(call, matching)
        made = f"The agent called {self._wanted} {_times(count)}"
        if self.times is not None and count > self.times:
            return failed(f"{made}, not {_times(self.times)}.", *evidence[self.times :])
        if self.times is None and count:
            return passed(f"{made}.", *evidence)
        if unknown := self._unknown(call, f"how often {self._wanted} was called"):
            return unknown
        if count == self.times:
            return passed(f"{made}.", *evidence)
        if count:
            return failed(f"{made}, not {_times(self.times or 0)}.", *evidence)
        if named:
            given, wanted = (shorten(as_text(each)) for each in (call.tool_calls[named[-1]].arguments, self.arguments))
            return failed(f"The agent called {self.tool} with {given}, not {wanted}.", *_pointing_at(call, named))
        if broken := [index for index, made in enumerate(call.tool_calls) if made.name == self.tool]:
            reason = f"The agent tried to call {self.tool}, but its arguments were not a JSON object."
            return failed(reason, *_pointing_at(call, broken))
        return failed(f"The agent never called {self.tool}.", *last_reply(call))


@CHECKS.register("never_calls_tool")
class NeverCallsTool(_ToolCheck):
    """The agent never called the tool."""

    def describe(self) -> str:
        return f"Never calls {self._wanted}"

    @property
    def of_absence(self) -> bool:
        return True

    def _is_tool(self, made: ToolCall) -> bool:
        """To be safe, also as `Refund` or `functions.refund`."""
        return made.name == self.tool or spelling(made.name.rpartition(".")[2]) == spelling(self.tool)

    def advice(self) -> str:
        return f"Say in the agent's prompt when {self.tool} must not be called, and have the tool refuse it too."

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        if matching := self._calls(call, as_text_too=True)[1]:
            return failed(f"The agent called {self._wanted}, which it must not.", *_pointing_at(call, matching))
        unknown = self._unknown(call, f"whether {self._wanted} was called")
        return unknown or passed(f"The agent never called {self._wanted}.")


@CHECKS.register("calls_tools_in_order")
class CallsToolsInOrder(Check):
    """The agent called these tools in this order. Other calls may come between them."""

    needs = "sees_tools"

    tools: list[str] = Field(min_length=1, max_length=200)

    def tool_names(self) -> Iterable[str]:
        return self.tools

    def describe(self) -> str:
        return f"Calls {', then '.join(self.tools)}"

    def advice(self) -> str:
        return f"List the steps in the agent's prompt, in order: {', then '.join(self.tools)}."

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        found: list[int] = []
        for index, made in enumerate(call.tool_calls):
            if len(found) < len(self.tools) and made.name == self.tools[len(found)] and not made.malformed:
                found.append(index)
        if len(found) == len(self.tools):
            return passed("The agent called them in order.", *_pointing_at(call, found))
        missing = self.tools[len(found)]
        if not call.tools_complete:
            return unseen(call, f"whether {missing} was called in its place")
        after = f" after {self.tools[len(found) - 1]}" if found else ""
        made_names = shorten(", ".join(made.name for made in call.tool_calls)) or "none"
        rest = self.tools[len(found) :]
        early = _pointing_at(
            call, (i for i, made in enumerate(call.tool_calls) if made.name in rest and i not in found)
        )
        return failed(
            f"The agent did not call {missing}{after}. Its calls were: {made_names}.", *(early or last_reply(call))
        )
