"""The tools of an agent's MCP servers. A server is started once a run, to list them."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenttest_runtime.conversation.call import ToolCall
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.definitions.tools import McpServer
from agenttest_runtime.errors import AgentTestError, Fault, shorten
from agenttest_runtime.llm.base import ToolSchema
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.safety.code import permit_command

if TYPE_CHECKING:
    from mcp import Client

SECONDS = 30


@dataclass
class McpTool:
    schema: ToolSchema
    server: str
    client: Client

    async def call(self, arguments: dict[str, Any]) -> ToolCall:
        try:
            answer = await self.client.call_tool(self.schema.name, arguments)
        except Exception as error:
            raise _broke(self.server, error) from None
        text = "\n".join(part.text for part in answer.content if part.type == "text")
        made = ToolCall(name=self.schema.name, arguments=arguments, mode="real")
        if answer.is_error:
            made.error = text
        else:
            made.result = text if answer.structured_content is None else answer.structured_content
        return made


async def mcp_tools(bundle: Bundle, scope: Scope) -> dict[str, McpTool]:
    tools: dict[str, McpTool] = {}
    for name, server in bundle.agent.mcp_servers.items():

        def start(name: str = name, server: McpServer = server) -> Any:
            return _connect(name, server, scope.runtime)

        tools |= await scope.shared.get(("mcp", server.model_dump_json()), start)
    return tools


async def mcp_tool_names(bundle: Bundle, scope: Scope) -> list[str]:
    """Those of consulted agents too, by the names that tests use."""
    names = list(await mcp_tools(bundle, scope))
    for prefix, other in bundle.consulted.items():
        names += [f"{prefix}__{name}" for name in await mcp_tool_names(other, scope)]
    return names


@asynccontextmanager
async def _connect(name: str, server: McpServer, runtime: Runtime) -> AsyncIterator[dict[str, McpTool]]:
    from mcp import Client

    try:
        async with asyncio.timeout(SECONDS) as starting, AsyncExitStack() as stack:
            client = await stack.enter_async_context(
                Client(_transport(server, runtime, stack), read_timeout_seconds=SECONDS)
            )
            tools, cursor = {}, None
            while True:
                page = await client.list_tools(cursor=cursor)
                for tool in page.tools:
                    tools[tool.name] = McpTool(
                        ToolSchema(tool.name, tool.description or "", tool.input_schema), name, client
                    )
                if not (cursor := page.next_cursor):
                    break
            starting.reschedule(None)
            yield tools
    except Exception as error:
        raise _broke(name, error) from None


def _transport(server: McpServer, runtime: Runtime, stack: AsyncExitStack) -> Any:
    from mcp.client.stdio import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.command:
        permit_command(runtime.workspace, server.command)
        program = StdioServerParameters(command=server.command[0], args=server.command[1:], cwd=runtime.workspace.root)
        return stdio_client(program, stack.enter_context(Path(os.devnull).open("w")))
    client = runtime.network.client()
    stack.push_async_callback(client.aclose)
    request = client.build(HttpRequest(url=server.url or "", headers=server.headers), {})
    client.standing_secrets.update(request.extensions["secrets"])
    client.http.headers.update({header: request.headers[header] for header in server.headers})
    return streamable_http_client(str(request.url), http_client=client.http)


def _broke(server: str, error: BaseException) -> AgentTestError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AgentTestError):
        return error
    detail = shorten(str(error) or type(error).__name__, 120)
    return Fault("line", f"The MCP server '{server}' did not answer ({detail}). Check that it runs on its own.")
