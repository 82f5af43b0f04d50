"""The shared server: MCP at /mcp, and the same operations for the remote SDK under /api."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from ipaddress import ip_address

import uvicorn
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, request_response
from starlette.types import ASGIApp, Receive, Scope, Send

from agenttest_mcp.access import FULL
from agenttest_mcp.server import Server
from agenttest_runtime.errors import AgentTestError, DefinitionError, Fault, NotAllowedError, NotFoundError, nearest
from agenttest_sdk.operation import ADDS, OPERATIONS
from agenttest_sdk.remote import require_uploadable
from agenttest_sdk.surface import REMOTE, asked_by

MAX_ARGUMENT_BYTES = 8_000_000
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def make_app(server: Server, names: list[str]) -> ASGIApp:
    """`names` are the host names that clients use, beside the loopback ones."""
    hosts = [f"{name}{port}" for name in (*_LOOPBACK, *names) for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
    checks, api = TransportSecurityMiddleware(security), _Api(server)
    app = server.streamable_http_app(transport_security=security, max_request_body_size=MAX_ARGUMENT_BYTES)
    operations = RequestBodyLimitMiddleware(request_response(_explained(api.operation)), MAX_ARGUMENT_BYTES)
    app.routes.append(Route("/api/operations/{name}", operations, methods=["POST"]))
    app.routes.append(Route("/api/uploads/{path:path}", _explained(api.upload), methods=["PUT"]))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            request = Request(scope)
            refusal = await checks.validate_request(request, is_post=request.method == "POST")
            if refusal is None and server.tokens.rights_of(request.headers) is None:
                refusal = _refusal(NotAllowedError("The token is missing or wrong. Send one of the server's."), 401)
                refusal.headers["www-authenticate"] = "Bearer"
        await (refusal or app)(scope, receive, send)

    return guarded


async def serve(server: Server, host: str, port: int, names: list[str], ready: Callable[[str], object]) -> None:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not ip_address(address[0]).is_loopback and not server.tokens.rights:
            raise NotAllowedError(f"Listening on {host} would let anyone in. Set {FULL} to a long random token first.")
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise AgentTestError(f"Could not listen on {host}:{port} ({error.strerror}). Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{host}]" if ":" in host else host
    names = [*names, socket.gethostname(), *([] if ip_address(address[0]).is_unspecified else [name])]
    config = uvicorn.Config(make_app(server, names), log_level="warning", ws="none", timeout_graceful_shutdown=2)
    with listener:
        ready(f"http://{name}:{listener.getsockname()[1]}/mcp")
        await uvicorn.Server(config).serve([listener])


class _Api:
    def __init__(self, server: Server) -> None:
        self._client, self._tokens = server.client, server.tokens

    async def operation(self, request: Request) -> Response:
        if (operation := OPERATIONS.get(name := request.path_params["name"])) is None:
            raise NotFoundError(f"The server has no operation '{name[:60]}'. {nearest(name, OPERATIONS)}")
        self._tokens.permit(request.headers, operation.effects)
        try:
            arguments = dict(from_json(await request.body()))
        except ValueError, TypeError:
            raise DefinitionError("The arguments must be a JSON object.") from None
        with asked_by(REMOTE):
            result = await operation.run(self._client, arguments)
        return JSONResponse(self._client.runtime.secrets.mask_json(result.model_dump(mode="json")))

    async def upload(self, request: Request) -> Response:
        self._tokens.permit(request.headers, ADDS)
        folder = self._client.workspace.data_folder / "uploads"
        path = (folder / request.path_params["path"].replace("\0", "")).resolve()
        if not path.parent.parent.is_relative_to(folder.resolve()) or path.exists():
            raise NotAllowedError("An upload must be a new file in a folder of its own.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                async for chunk in request.stream():
                    require_uploadable(path.name, file.tell() + len(chunk))
                    await asyncio.to_thread(file.write, chunk)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return JSONResponse({})


def _explained(handle: Callable[[Request], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return await handle(request)
        except AgentTestError as error:
            return _refusal(error, 403 if isinstance(error, NotAllowedError) else 400)

    return endpoint


def _refusal(error: AgentTestError, status: int) -> Response:
    kind = AgentTestError if isinstance(error, Fault) else type(error)
    return JSONResponse({"error": str(error)}, status, {"agenttest-error": kind.__name__})
