"""The running tests' stubs as an MCP server."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json, to_json
from starlette.requests import Request
from starlette.types import Message, Send

from agenttest_runtime.stub_server.app import IDENTITY, MAX_REQUEST_BYTES, origin_of, read_body, refusal
from agenttest_runtime.stub_server.switchboard import Switchboard, Unmatched
from agenttest_runtime.templates import as_text

Context = ServerRequestContext[Any, Any]

_REACHED = "agenttest.reached"
_NOT_A_CALL = re.compile(
    r"initialize|ping|tools/list|(notifications|server|resources|prompts|logging|completion|subscriptions|tasks)/.+"
)


async def handle(manager: StreamableHTTPSessionManager, switchboard: Switchboard, request: Request, send: Send) -> None:
    """Pass a request to the MCP library, and account for a tool call that it turns away before any stub sees it."""
    what = f"{request.method} /mcp"
    try:
        raw = await read_body(request)
        message = from_json(raw, allow_inf_nan=False) if raw else {}
        if not isinstance(message, dict):
            raise ValueError("not an object")
    except ValueError:
        why = f"Its body must be one JSON-RPC message, of at most {MAX_REQUEST_BYTES:,} bytes"
        await refusal(switchboard.stray(origin_of(request), what, why), 400)(request.scope, request.receive, send)
        return
    params = message["params"] if isinstance(message.get("params"), dict) else {}
    if isinstance(params.get("arguments"), str):  # as a model wrote them
        with suppress(ValueError):
            params["arguments"] = from_json(params["arguments"].strip() or "{}", allow_inf_nan=False)
            raw = to_json(message)
    if "name" in params:
        what = f"a call of {as_text(params['name'])} at /mcp"
    may_be_call = bool(raw) and not _NOT_A_CALL.fullmatch(as_text(message.get("method")))
    unread: list[Message] = [{"type": "http.request", "body": raw}]
    reached: list[str] = []

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    async def watch(sent: Message) -> None:
        if sent["type"] == "http.response.start" and may_be_call and not reached:
            why = (
                f"MCP refused it (HTTP {sent['status']}). Send tools/call with an id, a name and an object of "
                "arguments, as application/json, and accept that type"
            )
            switchboard.stray(origin_of(request), what, why)
        await send(sent)

    await manager.handle_request({**request.scope, _REACHED: reached}, replay, watch)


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
        context.request.scope[_REACHED].append(params.name)  # type: ignore[union-attr]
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
