"""The `http` connection: one request for each caller message."""

import json
from typing import TYPE_CHECKING, Any

from pydantic import Field

from agenttest_runtime import jsonpath
from agenttest_runtime.connections.base import CONNECTIONS, Abilities, ChatConnection, ConnectionSpec
from agenttest_runtime.conversation.call import ToolCall
from agenttest_runtime.conversation.events import Ended, VariableSet, consequences
from agenttest_runtime.definitions.base import Json
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.jsonpath import JsonPath
from agenttest_runtime.templates import as_text, names_in

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case


@CONNECTIONS.register("http")
class HttpSpec(ConnectionSpec, HttpRequest):
    """A deployed agent behind an HTTP endpoint that answers in JSON."""

    body: Json = Field(
        {"message": "{{message}}", "conversation_id": "{{conversation_id}}"},
        description="Takes {{message}}, {{keypad}}, {{conversation_id}}, {{history}}, {{vars.name}} and more.",
    )
    reply: JsonPath = Field("$.reply", description="The reply's text. Several matches are several replies.")
    tool_calls: JsonPath | None = Field(None, description="The tool calls that the agent made for this reply.")
    ended: JsonPath | None = Field(None, description="True when the agent has ended the conversation.")
    disposition: JsonPath | None = None
    variables: JsonPath | None = Field(None, description="An object of the variables that the agent has set.")
    speaks_first: bool = Field(False, description="Open with an empty message, and take the reply as the greeting.")

    def abilities(self, case: "Case") -> Abilities:
        sees_tools = self.tool_calls is not None
        return Abilities(
            sees_tools=sees_tools,
            sees_disposition=sees_tools or self.disposition is not None,
            sees_variables=sees_tools or self.variables is not None,
            sees_hangup=sees_tools or self.ended is not None,
            takes_keys=True,
        )

    def connect(self, attempt: "Attempt") -> "HttpConnection":
        return HttpConnection(self, attempt)

    def destination(self) -> str:
        return self.url


class HttpConnection(ChatConnection):
    def __init__(self, spec: HttpSpec, attempt: "Attempt") -> None:
        super().__init__(attempt)
        self._spec = spec
        self._client = attempt.runtime.network.client()
        self._values = attempt.values()
        self._history: list[dict[str, str]] = []
        self._keys_apart = "keypad" in names_in([spec.url, spec.headers, spec.body])
        self._unmatched: Any = None
        self._reply_matched = False
        self._unreadable_tools = False

    async def begin(self) -> None:
        if self._spec.speaks_first:
            await self._exchange("", "")

    async def respond(self, step: Step) -> None:
        keys = step.keypad or ""
        self._history.append({"role": "user", "content": keys or step.text})
        await self._exchange(step.text if self._keys_apart else keys or step.text, keys)

    async def close(self) -> None:
        await super().close()
        await self._client.aclose()

    async def finish(self) -> None:
        if self._unreadable_tools:
            self.call.tools_complete = False
        if self._unmatched is not None and not self._reply_matched:
            example = shorten(as_text(self._unmatched))
            raise Fault(
                "test", f"The path {self._spec.reply} matched nothing in {example}. Correct the connection's `reply`."
            )

    async def _exchange(self, message: str, keys: str) -> None:
        values = self._values | {"message": message, "keypad": keys, "history": self._history}
        response = await self._client.send(self._spec, values)
        response.require_success()
        if not response.text.strip():
            return
        data = response.json()
        endings = self._read_tool_calls(data)
        self._read_replies(data)
        spec = self._spec
        for what, path in (("disposition", spec.disposition), ("variables", spec.variables), ("hangup", spec.ended)):
            if what not in self.call.observed and _find(path, data):
                self.call.observed.append(what)  # type: ignore[arg-type]
        for found in _find(self._spec.variables, data):
            for name, value in found.items() if isinstance(found, dict) else ():
                self.emit(VariableSet(name, value))
        for found in filter(None, _find(self._spec.disposition, data)):
            self.call.disposition = as_text(found)
        if endings or any(found is True for found in _find(self._spec.ended, data)):
            self.emit(endings[0] if endings else Ended("agent_hangup"))

    def _read_replies(self, data: Any) -> None:
        matches = jsonpath.find(self._spec.reply.removesuffix("[*]"), data)
        if matches:
            self._reply_matched = True
        else:
            self._unmatched = data
        for reply in _flat(matches):
            if isinstance(reply, dict):
                example = shorten(as_text(reply))
                raise Fault(
                    "test", f"The path {self._spec.reply} matched {example}, not text. Point `reply` at the text."
                )
            if reply is not None and self.agent_says(as_text(reply)):
                self._history.append({"role": "assistant", "content": as_text(reply)})

    def _read_tool_calls(self, data: Any) -> list[Ended]:
        # An empty list is evidence that no tool was called, so look at the list itself and not only at its items.
        matches = _find(self._spec.tool_calls and self._spec.tool_calls.removesuffix("[*]"), data)
        self.call.tools_complete |= bool(matches)
        endings = []
        for item in filter(None, _flat(matches)):
            if (called := read_tool_call(item)) is None:
                self._unreadable_tools = True
                continue
            called.at_ms = self.now_ms()
            self.emit(called)
            for event in consequences(called):
                if isinstance(event, Ended):
                    endings.append(event)
                else:
                    self.emit(event)
        return endings


def read_tool_call(item: Any) -> ToolCall | None:
    """A tool call in any of the usual shapes: a bare name, OpenAI's, Anthropic's or LangChain's."""
    if isinstance(item, str):
        return ToolCall(name=item)
    if not isinstance(item, dict):
        return None
    fields = item | item["function"] if isinstance(item.get("function"), dict) else item
    name = _first(fields, "name", "tool", "tool_name")
    arguments = _first(fields, "arguments", "args", "input", "parameters") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            return None
    if not isinstance(name, str) or not isinstance(arguments, dict):
        return None
    error = as_text(fields["error"]) if fields.get("error") else None
    return ToolCall(name=name, arguments=arguments, result=_first(fields, "result", "output", "response"), error=error)


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _find(path: str | None, data: Any) -> list[Any]:
    return jsonpath.find(path, data) if path else []


def _flat(matches: list[Any]) -> list[Any]:
    return [item for match in matches for item in (match if isinstance(match, list) else [match])]
