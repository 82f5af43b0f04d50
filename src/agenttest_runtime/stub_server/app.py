"""The stub server's routes: a tool at /tools/NAME and MCP at /mcp, each also under /c/CONVERSATION."""

import asyncio
import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agenttest_runtime import jsonpath
from agenttest_runtime.definitions.base import Plain, as_json
from agenttest_runtime.endpoints.replies import flat, read_tool_call
from agenttest_runtime.runtime import Shared
from agenttest_runtime.stub_server.switchboard import Origin, Switchboard, Unmatched
from agenttest_runtime.templates import as_text

IDENTITY = "agenttest stub server"
MAX_REQUEST_BYTES = 1_000_000
_KEYS = ("conversation_id", "caller_number")
_UNDER_A_CONVERSATION = re.compile(r"/c/(?P<id>[^/]+)(?P<path>.*)", re.DOTALL)
_NEVER_TOOLS = ("/.well-known/", "/favicon.ico")  # what MCP clients and browsers look for on their own


def origin_of(request: Request, *more: Mapping[str, Any]) -> Origin:
    """From the path, a header, the query, or `more` places, in that order."""
    headers = {key: request.headers.get(f"x-{key.replace('_', '-')}") for key in _KEYS}
    places = [request.path_params, headers, request.query_params, *more]
    return Origin(*(next((as_text(place[key]) for place in places if place.get(key)), None) for key in _KEYS))


def make_app(switchboard: Switchboard, shared: Shared) -> ASGIApp:
    async def tool(request: Request) -> Response:
        name = request.path_params["name"]
        try:
            body = await _body(request)
        except ValueError:
            why = f"Its body must be a JSON object or a form, of at most {MAX_REQUEST_BYTES:,} bytes"
            return refusal(switchboard.stray(origin_of(request), f"a call of {name}", why), 400)
        try:
            return await _answer(switchboard, request, name, body)
        except Unmatched as error:
            return refusal(error, 404)

    class Mcp:
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            # The MCP library takes most of a second to import, which must not stall the calls that are going on.
            module = await asyncio.to_thread(import_module, "agenttest_runtime.stub_server.mcp")
            manager = await shared.get("mcp", lambda: module.serving(switchboard))
            await module.handle(manager, switchboard, Request(scope, receive), send)

    async def unrouted(request: Request, _: Exception) -> Response:
        found = _UNDER_A_CONVERSATION.fullmatch(request.scope["path"])
        path = found["path"] or "/" if found else request.scope["path"]
        if request.method == "OPTIONS" or path.startswith(_NEVER_TOOLS):
            return Response(status_code=404)
        request.scope["path_params"] = {"conversation_id": found["id"]} if found else {}
        why = "A tool is served at /tools/NAME, with its arguments in the body or the query, and MCP at /mcp"
        return refusal(switchboard.stray(origin_of(request), f"{request.method} {path}", why), 404)

    routes = [Route("/", lambda _: PlainTextResponse(IDENTITY))]
    for prefix in ("", "/c/{conversation_id}"):
        routes.append(Route(prefix + "/tools/{name}", tool, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]))
        routes.append(Route(prefix + "/mcp", Mcp()))
    app = Starlette(routes=routes, exception_handlers={404: unrouted, 405: unrouted})

    async def without_spare_slashes(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "path": "/" + "/".join(filter(None, scope["path"].split("/")))}, receive, send)

    return without_spare_slashes


def refusal(error: Unmatched, status: int) -> Response:
    return JSONResponse({"error": str(error)}, status)


async def read_body(request: Request) -> bytes:
    """A `ValueError` if it is too long or does not all arrive."""
    raw = bytearray()
    try:
        async for chunk in request.stream():
            raw += chunk
            if len(raw) > MAX_REQUEST_BYTES:
                raise ValueError("too long")
    except ClientDisconnect:
        raise ValueError("cut off") from None
    return bytes(raw)


async def _body(request: Request) -> dict[str, Any]:
    raw = await read_body(request)
    if "urlencoded" in request.headers.get("content-type", "") and not raw.lstrip().startswith(b"{"):
        return _typed(parse_qsl(raw.decode(), keep_blank_values=True))
    body = from_json(raw, allow_inf_nan=False) if raw.strip() else {}
    if not isinstance(body, dict):
        raise ValueError("not an object")
    return body


def _typed(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """A query has only text. It is read as a test's unquoted values are, so that `seats: 2` matches seats=2."""
    return {key: as_json(Plain(value)) for key, value in pairs}


async def _answer(switchboard: Switchboard, request: Request, name: str, body: dict[str, Any]) -> Response:
    if vapi_calls := jsonpath.find("$.message.toolCallList", body):
        origin = origin_of(request, _number_at("$.message.call.customer.number", body))
        return JSONResponse({"results": [await _answer_vapi(switchboard, origin, each) for each in flat(vapi_calls)]})
    if isinstance(body.get("args"), dict) and isinstance(body.get("call"), dict):  # Retell's envelope
        origin, arguments = origin_of(request, _number_at("$.call.from_number", body)), body["args"]
    else:
        origin = origin_of(request, body)
        query = _typed([pair for pair in request.query_params.multi_items() if pair[0] not in _KEYS])
        arguments = query | {key: value for key, value in body.items() if key != "conversation_id"}
    made = await switchboard.answer(origin, name, arguments)
    return JSONResponse(made.result) if made.error is None else JSONResponse({"error": made.error}, 500)


async def _answer_vapi(switchboard: Switchboard, origin: Origin, item: Any) -> dict[str, Any]:
    if not isinstance(item, dict) or (asked := read_tool_call(item)) is None:
        raise switchboard.stray(origin, "a call of a tool", "It has no name, or its arguments are not an object")
    made = await switchboard.answer(origin, asked.name, asked.arguments)
    return {"toolCallId": item.get("id")} | ({"error": made.error} if made.error else {"result": as_text(made.result)})


def _number_at(path: str, body: dict[str, Any]) -> dict[str, Any]:
    return {"caller_number": next(iter(jsonpath.find(path, body)), None)}
