"""HTTP for requests that definitions describe: guarded, bounded in time and size, with secrets masked."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import httpx2
from pydantic_core import from_json

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, Fault, shorten
from agenttest_runtime.safety.addresses import Resolver, allowed_addresses, system_resolver
from agenttest_runtime.safety.secrets import Secrets
from agenttest_runtime.templates import Values, render_header, render_json, render_url

MAX_RESPONSE_BYTES = 10_000_000


@cache
def ssl_context() -> ssl.SSLContext:
    """One for the process: building it is most of the cost of a new client."""
    return httpx2.create_ssl_context()


class Network:
    """Makes guarded clients. Tests may replace `resolver` and `transport`."""

    def __init__(self, workspace: Workspace, secrets: Secrets, resolver: Resolver = system_resolver) -> None:
        self.secrets = secrets
        self.resolver = resolver
        self._workspace = workspace

    def transport(self) -> httpx2.AsyncBaseTransport:
        return httpx2.AsyncHTTPTransport(verify=ssl_context())

    async def addresses(self, host: str, secrets: Iterable[str] = ()) -> list[str]:
        """Where `host` is, provided that it may be reached and may be sent these secrets."""
        for name in secrets:
            self.secrets.permit(name, host)
        return await allowed_addresses(host, self._workspace.config.allow.hosts, self.resolver)

    def client(self) -> "Client":
        """A client for one conversation, which keeps that conversation's cookies and connections."""
        return Client(self)


class _Guard(httpx2.AsyncBaseTransport):
    """Sees every request, redirects included, and connects to the very address that it checked."""

    def __init__(self, network: Network, secrets: set[str]) -> None:
        self._network = network
        self._secrets = secrets
        self._hosts: dict[str, tuple[httpx2.AsyncBaseTransport, list[str]]] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, host = request.url, request.url.raw_host.decode()
        for name in self._secrets.union(request.extensions.get("secrets", ())):
            self._network.secrets.permit(name, host)
        if host not in self._hosts:  # a pool for each name, so that two names on one address never share TLS
            addresses = await self._network.addresses(host)
            self._hosts.setdefault(host, (self._network.transport(), addresses))
        transport, addresses = self._hosts[host]
        request.extensions = {**request.extensions, "sni_hostname": host}
        try:
            while True:
                address = addresses[0]
                request.url = url if address == host else url.copy_with(host=address)
                try:
                    return await transport.handle_async_request(request)
                except httpx2.ConnectError:
                    if addresses == [address]:
                        raise
                    if address in addresses:
                        addresses.remove(address)
        finally:
            request.url = url

    async def aclose(self) -> None:
        for transport, _ in self._hosts.values():
            await transport.aclose()


@dataclass
class Response:
    where: str
    status: int
    headers: httpx2.Headers
    content: bytes
    secrets: Secrets

    @cached_property
    def text(self) -> str:
        """The body, with secrets masked."""
        return self.secrets.mask(self._unmasked)

    @property
    def _unmasked(self) -> str:
        return self.content.decode("utf-8-sig", errors="replace")

    def json(self, *, masked: bool = True) -> Any:
        try:
            data = from_json(self._unmasked)
        except ValueError:
            raise Fault(
                "agent", f'{self.where} did not answer in JSON: "{shorten(self.text, 120)}". Check the URL.'
            ) from None
        return self.secrets.mask_json(data) if masked else data

    def require_success(self) -> None:
        if self.status >= 300:
            ours = self.status < 500 and self.status not in (408, 429)
            advice = "Check the URL, headers and body" if ours else "See its logs"
            said = f': "{shorten(self.text, 160)}"' if self.text.strip() else ""
            raise Fault("test" if ours else "agent", f"{self.where} answered HTTP {self.status}{said}. {advice}.")


class Client:
    """`send` makes a request that a definition describes. `http` is the guarded client itself."""

    def __init__(self, network: Network) -> None:
        self._secrets = network.secrets
        self.standing_secrets: set[str] = set()
        """Secrets that every request of this client carries."""
        self.http = httpx2.AsyncClient(
            transport=_Guard(network, self.standing_secrets),
            timeout=None,
            follow_redirects=True,
            max_redirects=5,
            trust_env=False,
            headers={"user-agent": "agenttest"},
        )

    async def aclose(self) -> None:
        await self.http.aclose()

    def build(self, spec: HttpRequest, values: Values, **options: Any) -> httpx2.Request:
        """Fill the request's templates. `options` go to httpx, and a body among them replaces the JSON one."""
        secrets = self._secrets.values_for([spec.url, spec.headers, spec.body])
        values = {**values, **secrets}
        if spec.body is not None and spec.method != "GET" and not options.keys() & {"json", "data", "files", "content"}:
            options["json"] = render_json(spec.body, values)
        headers = {name.encode(): render_header(value, values).encode() for name, value in spec.headers.items()}
        try:
            url = httpx2.URL(render_url(spec.url, values))
        except httpx2.InvalidURL as error:
            raise DefinitionError(f"{spec.url} is not a valid URL: {self._secrets.mask(str(error))}.") from None
        if params := options.pop("params", None):
            url = url.copy_merge_params(params)
        return self.http.build_request(
            spec.method, url, headers=headers, extensions={"secrets": list(secrets)}, **options
        )

    @asynccontextmanager
    async def stream(self, request: httpx2.Request, timeout: float) -> AsyncIterator[httpx2.Response]:
        """Send a request. The deadline covers the whole block, and any failure becomes a `Fault`."""
        response = None
        try:
            async with asyncio.timeout(timeout):
                response = await self.http.send(request, stream=True)
                try:
                    yield response
                finally:
                    await response.aclose()
        except TimeoutError:
            what = "finish its reply" if response else "answer"
            advice = "See its logs, or raise `timeout`"
            raise Fault("agent", f"{self._where(request)} did not {what} within {timeout:g} s. {advice}.") from None
        except httpx2.HTTPError as error:
            detail = self._secrets.mask(shorten(str(error) or type(error).__name__, 120)).rstrip(".")
            if isinstance(error, httpx2.ConnectError):
                advice = "Start the server, or correct the URL"
                raise Fault("line", f"Could not connect to {self._where(request)} ({detail}). {advice}.") from None
            raise Fault("line", f"The exchange with {self._where(request)} broke ({detail}). See its logs.") from None

    async def send(self, spec: HttpRequest, values: Values, **options: Any) -> Response:
        request = self.build(spec, values, **options)
        async with self.stream(request, spec.timeout) as response:
            return await self.read(response)

    async def read(self, response: httpx2.Response, most: int = MAX_RESPONSE_BYTES) -> Response:
        where, content = self._where(response.request), bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > most:
                raise Fault("agent", f"{where} sent over {most:,} bytes in one reply. Make it send less.")
        return Response(where, response.status_code, response.headers, bytes(content), self._secrets)

    def _where(self, request: httpx2.Request) -> str:
        url = request.url
        return self._secrets.mask(f"{url.scheme}://{url.netloc.decode()}{url.path}")
