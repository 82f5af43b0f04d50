"""Reading an agent's answer that is a JSON value: its words, its tool calls and how the conversation stands."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import Field
from pydantic_core import from_json

from agenttest_runtime import jsonpath
from agenttest_runtime.connections.base import Abilities, ChatConnection, ConnectionSpec
from agenttest_runtime.conversation.call import ToolCall, Turn
from agenttest_runtime.conversation.events import Ended, VariableSet, consequences
from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.jsonpath import JsonPath
from agenttest_runtime.templates import as_text

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case

_ARGUMENTS = ("arguments", "args", "input", "parameters", "params")
_TOOL_NAME = re.compile(r'[^,;()\[\]{}"]+')


class ReplyPaths(ConnectionSpec):
    """Where each thing is in the agent's answer."""

    reply: JsonPath = Field("$.reply", description="The reply's text. Several matches are several replies.")
    tool_calls: JsonPath | None = Field(None, description="The tool calls that the agent made for this reply.")
    ended: JsonPath | None = Field(None, description="True when the agent has ended the conversation.")
    disposition: JsonPath | None = None
    variables: JsonPath | None = Field(None, description="An object of the variables that the agent has set.")
    speaks_first: bool = Field(False, description="Open with an empty message, and take the reply as the greeting.")

    def abilities(self, case: Case) -> Abilities:
        sees_tools = self.tool_calls is not None
        return Abilities(
            sees_tools=sees_tools,
            sees_disposition=sees_tools or self.disposition is not None,
            sees_variables=sees_tools or self.variables is not None,
            sees_hangup=sees_tools or self.ended is not None,
            takes_keys=True,
        )


class ToolChat(ChatConnection):
    """A chat in which a tool call that ends the conversation takes effect after the words that go with it."""

    _ending: Ended | None = None

    def follow(self, made: ToolCall) -> None:
        for event in consequences(made):
            if isinstance(event, Ended):
                self.ends(event)
            else:
                self.emit(event)

    def ends(self, ending: Ended) -> None:
        self._ending = self._ending or ending

    def end_if_over(self) -> None:
        if self._ending and not self.ended:
            self.emit(self._ending)


class JsonChat(ToolChat):
    """A chat whose answers are read by `ReplyPaths`."""

    def __init__(self, paths: ReplyPaths, attempt: Attempt) -> None:
        super().__init__(attempt)
        self.history: list[dict[str, str]] = []
        self.last_said: Turn | None = None
        self._unmatched: Any = None
        self._paths = paths
        self._tools_path = paths.tool_calls
        self._reply_matched = False
        self._unreadable_tools = self._listed_none = self._left_out = False

    async def finish(self) -> None:
        # An agent that sends an empty list for "no tools" means something else when it leaves the list out.
        if self._unreadable_tools or (self._listed_none and self._left_out):
            self.call.tools_complete = False
        if self._unmatched is not None and not self._reply_matched:
            raise Fault(
                "test",
                f"The path {self._paths.reply} matched nothing in {shorten(as_text(self._unmatched))}. "
                "Correct the connection's `reply`; check_setup proposes one.",
            )

    def say(self, text: str) -> None:
        self._reply_matched = True
        self.last_said = self.agent_says(text)
        if self.last_said:
            self.history.append({"role": "assistant", "content": text})

    def read(self, documents: list[Any], text: str | None = None, replies: list[Any] | None = None) -> None:
        """Emit all that one answer holds. It is one document, or a stream's events.

        The words are `text`, or else what the reply's path finds in `replies`, which by default are all the documents.
        """
        self._read_tool_calls(documents)
        if text is not None:
            self.say(text)
        else:
            for data in documents if replies is None else replies:
                self._read_replies(data)
        for data in documents:
            self._read_state(data)
        self.end_if_over()

    def _read_state(self, data: Any) -> None:
        paths = self._paths
        for what, path in (("disposition", paths.disposition), ("variables", paths.variables), ("hangup", paths.ended)):
            if path and what not in self.call.observed and _find(path, data):
                self.call.observed.append(what)  # type: ignore[arg-type]
        for found in _find(paths.variables, data):
            for name, value in found.items() if isinstance(found, dict) else ():
                self.emit(VariableSet(name, value))
        for found in filter(None, _find(paths.disposition, data)):
            self.call.disposition = as_text(found)
        if any(as_text(found).lower() in ("true", "1", "yes") for found in _find(paths.ended, data)):
            self.ends(Ended("agent_hangup"))

    def _read_replies(self, data: Any) -> None:
        matches = jsonpath.find(self._paths.reply.removesuffix("[*]"), data)
        if not any(matches) and isinstance(data, dict) and data.get("error"):
            said = shorten(as_text(data["error"]), 160)
            raise Fault("agent", f'The agent answered with an error in place of a reply: "{said}". See its logs.')
        if matches:
            self._reply_matched = True
        else:
            self._unmatched = data
        for reply in flat(matches):
            if isinstance(reply, dict):
                example = shorten(as_text(reply))
                raise Fault(
                    "test", f"The path {self._paths.reply} matched {example}, not text. Point `reply` at the text."
                )
            if reply is not None:
                self.say(as_text(reply))

    def _read_tool_calls(self, documents: list[Any]) -> None:
        # An empty list is evidence that no tool was called, so look at the list itself and not only at its items.
        path = self._tools_path and self._tools_path.removesuffix("[*]")
        matches = [_unpacked(match) for data in documents for match in _find(path, data)]
        self.call.tools_complete |= bool(matches)
        self._listed_none |= bool(matches) and not any(matches)
        self._left_out |= bool(path) and not matches
        for item in filter(None, flat(matches)):
            if (called := read_tool_call(item)) is None:
                self._unreadable_tools = True
                continue
            called.at_ms = self.now_ms()
            self.emit(called)
            self.follow(called)


def read_tool_call(item: Any) -> ToolCall | None:
    """A tool call in any of the usual shapes: a bare name, OpenAI's, Anthropic's or LangChain's."""
    if isinstance(item, str):
        return ToolCall(name=item, arguments_seen=False) if _TOOL_NAME.fullmatch(item) else None
    if not isinstance(item, dict):
        return None
    fields = item | item["function"] if isinstance(item.get("function"), dict) else item
    name = _first(fields, "name", "tool", "tool_name")
    arguments = _unpacked(_first(fields, *_ARGUMENTS) or {})
    if not name or not isinstance(name, str) or not isinstance(arguments, dict):
        return None
    error = as_text(fields["error"]) if fields.get("error") else None
    result, seen = _first(fields, "result", "output", "response"), not fields.keys().isdisjoint(_ARGUMENTS)
    return ToolCall(name=name, arguments=arguments, arguments_seen=seen, result=result, error=error)


def _unpacked(value: Any) -> Any:
    """Text that holds JSON, as its value."""
    if isinstance(value, str):
        with suppress(ValueError):
            return from_json(value, allow_inf_nan=False)
    return value


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _find(path: str | None, data: Any) -> list[Any]:
    return jsonpath.find(path, data) if path else []


def flat(matches: list[Any]) -> list[Any]:
    return [item for match in matches for item in (match if isinstance(match, list) else [match])]
