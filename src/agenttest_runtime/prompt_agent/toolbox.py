"""An agent's tools in one conversation: what its model is offered, and what happens when it calls one."""

from typing import TYPE_CHECKING, Any

from agenttest_runtime.conversation.call import ToolCall
from agenttest_runtime.conversation.events import consequences
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.catalogue import ToolKind, own_tools
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.definitions.tools import Tool
from agenttest_runtime.errors import DefinitionError, Fault, shorten
from agenttest_runtime.llm.base import ToolSchema, ToolUse
from agenttest_runtime.prompt_agent.built_ins import BuiltIns, Refused
from agenttest_runtime.prompt_agent.mcp_servers import McpTool
from agenttest_runtime.templates import as_text, names_in

if TYPE_CHECKING:
    from agenttest_runtime.connections.prompt import PromptConnection

_QUESTION = {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]}


class Toolbox:
    """`prefix` is how tests name the tools of a consulted agent, such as `billing__`."""

    def __init__(self, bundle: Bundle, prefix: str, remote: dict[str, McpTool], connection: PromptConnection) -> None:
        self._bundle, self._prefix, self._remote, self._connection = bundle, prefix, remote, connection
        self._kinds: dict[str, ToolKind] = dict.fromkeys(remote, "mcp")
        self._kinds |= own_tools(bundle, consulted=bool(prefix))
        self._declared = {tool.name: tool for tool in bundle.agent.tools}
        self._built_ins = BuiltIns(bundle, connection)
        self.schemas = [self._schema(name, kind) for name, kind in self._kinds.items()]

    def _schema(self, name: str, kind: ToolKind) -> ToolSchema:
        if kind == "mcp":
            return self._remote[name].schema
        if tool := self._declared.get(name):
            asks = kind == "consult" and not tool.parameters.get("properties")
            return ToolSchema(name, tool.description, _QUESTION if asks else {"type": "object", **tool.parameters})
        return self._built_ins.schema(name)

    async def call(self, use: ToolUse) -> ToolCall:
        """Run the tool or its stub, and tell the connection of it and of what follows from it."""
        connection = self._connection
        started = connection.now_ms()
        try:
            made = await self._answer(use)
        except Refused as refusal:
            made = ToolCall(name=use.name, arguments=use.arguments, mode="built_in", error=str(refusal))
            made.malformed = use.malformed is not None
        made.name, made.at_ms, made.duration_ms = self._prefix + use.name, started, connection.now_ms() - started
        connection.emit(made)
        if not self._prefix:
            for event in consequences(made, hands_off=self._kinds.get(use.name) == "handoff"):
                connection.emit(event)
        return made

    async def _answer(self, use: ToolUse) -> ToolCall:
        name, arguments, connection = use.name, use.arguments, self._connection
        kind, stubs, full_name = self._kinds.get(name), connection.stubs, self._prefix + name
        if kind is None:
            raise Refused(f"There is no tool {name}.")
        if use.malformed is not None:
            raise Refused(f"The arguments are not a JSON object: {shorten(use.malformed)}")
        made = ToolCall(name=name, arguments=arguments, mode="built_in")
        if kind == "consult":
            question = arguments["question"] if arguments.keys() == {"question"} else arguments
            made.result = {
                "answer": await connection.consult(self._bundle.consulted[name], f"{full_name}__", as_text(question))
            }
        elif kind == "handoff":
            made.result = {"workflow": self._declared[name].workflow}
        elif kind == "inner" or (kind == "input" and not stubs.answers(full_name)):
            made.result = await getattr(self._built_ins, name)(arguments)
        elif not stubs.for_real(full_name):
            if (kind, name) == ("stand_in", "transfer_to_external") and not stubs.answers(full_name):
                await self._built_ins.transfer_to_external(arguments)  # refuses a destination that the agent lacks
            return await stubs.answer(full_name, arguments)
        elif kind == "mcp":
            connection.call.touched_real = True
            return await self._remote[name].call(arguments)
        elif kind == "declared":
            return await self._request(self._declared[name], arguments)
        else:
            made.result = await getattr(self._built_ins, name)(arguments)
        return made

    async def _request(self, tool: Tool, arguments: dict[str, Any]) -> ToolCall:
        """With no body template, the arguments that the URL does not use are the query or the JSON body."""
        connection, spec = self._connection, tool.http
        if not isinstance(spec, HttpRequest):
            raise DefinitionError(f"{tool.name} has no `http` request to make for real. Add one, or stub the tool.")
        absent = dict.fromkeys(tool.parameters.get("properties", ()), "")
        values = {**absent, **arguments, "arguments": arguments, **connection.values}
        options: dict[str, Any] = {}
        if spec.body is None:
            rest = {name: value for name, value in arguments.items() if name not in names_in(spec.url)}
            in_query = spec.method in ("GET", "DELETE")
            options = {"params": {name: as_text(value) for name, value in rest.items()}} if in_query else {"json": rest}
        connection.call.touched_real = True
        try:
            response = await connection.client.send(spec, values, **options)
        except Fault as fault:
            raise Fault("line", f"The tool {tool.name} failed. {fault}") from None
        made = ToolCall(name=tool.name, arguments=arguments, mode="real")
        if response.status >= 300:
            made.error = f"HTTP {response.status}: {shorten(response.text, 1000)}"
            return made
        try:
            made.result = response.json()
        except Fault:
            made.result = response.text
        return made
