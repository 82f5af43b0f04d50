"""The running tests' stubs as an MCP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from agenttest_runtime.stub_server.app import IDENTITY, MAX_REQUEST_BYTES, origin_of
from agenttest_runtime.stub_server.switchboard import Switchboard, Unmatched
from agenttest_runtime.templates import as_text

Context = ServerRequestContext[Any, Any]


@asynccontextmanager
async def serving(switchboard: Switchboard) -> AsyncIterator[StreamableHTTPSessionManager]:
    async def list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
                for tool in switchboard.tools(origin_of(context.request))  # type: ignore[arg-type]
            ]
        )

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        given = params.arguments or {}
        origin = origin_of(context.request, context.meta or {}, given)  # type: ignore[arg-type]
        try:
            made = await switchboard.answer(
                origin, params.name, {k: v for k, v in given.items() if k != "conversation_id"}
            )
        except Unmatched as error:
            return _result(str(error), failed=True)
        return _result(made.result) if made.error is None else _result(made.error, failed=True)

    server: Server[Any] = Server(IDENTITY, on_list_tools=list_tools, on_call_tool=call_tool)
    # Stateless, so that an agent's client goes on working from one run to the next.
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_REQUEST_BYTES
    )
    async with manager.run():
        yield manager


def _result(value: Any, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=as_text(value))],
        structured_content=value if isinstance(value, dict) else None,
        is_error=failed,
    )
