"""HTTP for requests that definitions describe: guarded, bounded in time and size, with secrets masked."""

import asyncio
import logging
import os
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import httpx2

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.endpoints.json_text import read_json
from agenttest_runtime.errors import DefinitionError, Fault, NotAllowedError, shorten
from agenttest_runtime.safety.addresses import Resolver, allowed_addresses, system_resolver
from agenttest_runtime.safety.secrets import Secrets
from agenttest_runtime.templates import Values, as_text, render_header, render_json, render_text, render_url

MAX_RESPONSE_BYTES = 10_000_000

# httpx logs each URL in full, and ours may hold a secret. Other people's requests are logged as before.
_last_sent: ContextVar[httpx2.URL | None] = ContextVar("last_sent", default=None)
logging.getLogger("httpx2").addFilter(lambda record: all(arg is not _last_sent.get() for arg in record.args or ()))


class NotSent(Fault):
    """No connection was made, so the server has not seen the request."""


@cache
def ssl_context(secure: bool = True) -> ssl.SSLContext:
    """One for the process: loading its authorities is slow. Plain HTTP gets one that trusts nobody."""
    return httpx2.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Network:
    """Makes guarded clients. Tests may replace `resolver` and `transport`."""

    def __init__(self, workspace: Workspace, secrets: Secrets, resolver: Resolver = system_resolver) -> None:
        self.secrets = secrets
        self.resolver = resolver
        self._workspace = workspace

    def transport(self, secure: bool) -> httpx2.AsyncBaseTransport:
        return httpx2.AsyncHTTPTransport(verify=ssl_context(secure))

    async def addresses(self, host: str, secrets: Iterable[str] = ()) -> list[str]:
        """Where `host` is, provided that it may be reached and may be sent these secrets."""
        for name in secrets:
            self.secrets.permit(name, host)
        return await allowed_addresses(host, self._workspace.config.allow.hosts, self.resolver)

    def client(self) -> Client:
        """A client for one conversation, which keeps that conversation's cookies and connections."""
        return Client(self)


class _Guard(httpx2.AsyncBaseTransport):
    """Sees every request, redirects included, and connects to the very address that it checked."""

    def __init__(self, network: Network, secrets: set[str]) -> None:
        self._network = network
        self._secrets = secrets
        self._hosts: dict[tuple[str, bool], tuple[httpx2.AsyncBaseTransport, list[str]]] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, host = request.url, request.url.raw_host.decode()
        if url.scheme not in ("http", "https"):
            raise NotAllowedError(f"A request was sent on to a {url.scheme}: URL. Only http and https are followed.")
        for name in self._secrets.union(request.extensions.get("secrets", ())):
            self._network.secrets.permit(name, host)
        pool = host, (secure := url.scheme == "https")  # one for each name, so that two on one address never share TLS
        if pool not in self._hosts:
            addresses = await self._network.addresses(host)
            self._hosts.setdefault(pool, (self._network.transport(secure), addresses))
        transport, addresses = self._hosts[pool]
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
            _last_sent.set(url)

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
    encoding: str = "utf-8"

    @cached_property
    def text(self) -> str:
        """The body, with secrets masked."""
        return self.secrets.mask(self._unmasked)

    @property
    def _unmasked(self) -> str:
        return self.content.decode(self.encoding, errors="replace").removeprefix("\ufeff")

    def json(self, *, masked: bool = True) -> Any:
        try:
            data = read_json(self._unmasked)
        except ValueError as error:
            advice = f"It is broken: {error}" if self.text.lstrip().startswith(("{", "[")) else "Check the URL"
            raise Fault(
                "agent", f'{self.where} did not answer in JSON: "{shorten(self.text, 120)}". {advice}.'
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
        self.secrets = self._everyones = network.secrets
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

    def hide(self, value: str, name: str) -> None:
        """Mask a value in what this client reads. Masking every conversation's token everywhere would be quadratic."""
        if self.secrets is self._everyones:
            self.secrets = copy(self.secrets)
        self.secrets.hide(value, name)

    def build(self, spec: HttpRequest, values: Values, **options: Any) -> httpx2.Request:
        """Fill the request's templates. `options` go to httpx, and a body among them replaces the spec's.

        `uploads` are files in httpx's form, which make the body multipart.
        """
        if secrets := self._everyones.values_for(spec.templates):
            values = {**values, **secrets}
            for name, value in secrets.items():
                self.secrets.hide(value, name.removeprefix("secret."))
        headers = {name.lower(): render_header(value, values) for name, value in spec.headers.items()}
        if spec.basic_auth:
            credentials = b64encode(render_text(spec.basic_auth, values).encode()).decode()
            self.hide(credentials, "basic_auth")
            headers["authorization"] = f"Basic {credentials}"
        if spec.method != "GET" and not options.keys() & {"json", "data", "files", "content"}:
            options |= _body(spec, values, headers, options.pop("uploads", []))
        try:
            url = httpx2.URL(render_url(spec.url, values))
        except httpx2.InvalidURL as error:
            raise DefinitionError(f"{spec.url} is not a valid URL: {self.secrets.mask(str(error))}.") from None
        if params := options.pop("params", None):
            url = url.copy_merge_params(params)
        raw_headers = {name.encode(): value.encode() for name, value in headers.items()}
        return self.http.build_request(
            spec.method, url, headers=raw_headers, extensions={"secrets": list(secrets)}, **options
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
            raise Fault("agent", f"{self.where(request)} did not {what} within {timeout:g} s. {advice}.") from None
        except httpx2.HTTPError as error:
            detail = self.secrets.mask(shorten(str(error) or type(error).__name__, 120)).rstrip(".")
            if isinstance(error, httpx2.ConnectError):
                advice = "Start the server, or correct the URL"
                kind = NotSent if error.request is request else Fault  # after a redirect, the first server has seen it
                raise kind("line", f"Could not connect to {self.where(error.request)} ({detail}). {advice}.") from None
            raise Fault("line", f"The exchange with {self.where(request)} broke ({detail}). See its logs.") from None

    async def send(self, spec: HttpRequest, values: Values, **options: Any) -> Response:
        request = self.build(spec, values, **options)
        async with self.stream(request, spec.timeout) as response:
            return await self.read(response)

    async def read(self, response: httpx2.Response, most: int = MAX_RESPONSE_BYTES) -> Response:
        where, content = self.where(response.request), bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > most:
                raise Fault("agent", f"{where} sent over {most:,} bytes in one reply. Make it send less.")
        encoding = response.encoding or "utf-8"
        return Response(where, response.status_code, response.headers, bytes(content), self.secrets, encoding)

    def where(self, request: httpx2.Request) -> str:
        url = request.url
        return self.secrets.mask(f"{url.scheme}://{url.netloc.decode()}{url.path}")


def _body(spec: HttpRequest, values: Values, headers: dict[str, str], uploads: list[Any]) -> dict[str, Any]:
    """The body as httpx takes it."""
    if spec.body is None and not uploads:
        return {}
    body = render_json(spec.body, values)
    if uploads or spec.encoding == "multipart":
        headers["content-type"] = f"multipart/form-data; boundary={os.urandom(16).hex()}"
        return {"files": [*((name, (None, as_text(value))) for name, value in (body or {}).items()), *uploads]}
    if spec.encoding == "form":
        return {"data": {name: as_text(value) for name, value in body.items()}}
    if spec.encoding == "text":
        headers.setdefault("content-type", "text/plain; charset=utf-8")
        return {"content": as_text(body)}
    return {"json": body}
