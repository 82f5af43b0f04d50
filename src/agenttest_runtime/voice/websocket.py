"""A WebSocket to an agent, through the address guard."""

import socket
from collections.abc import Iterable
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.safety.network import Network, ssl_context
from agenttest_runtime.voice.line import NotConnected

BUSY = (429, 486, 503)


class _Checked(AbstractResolver):
    """Gives the very addresses that the guard allowed."""

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: Any = 0) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass


async def guarded_session(network: Network, url: URL, secrets: Iterable[str]) -> aiohttp.ClientSession:
    """A session that reaches this URL's host and no other. Sending on its WebSocket never waits."""
    addresses = await network.addresses(url.raw_host or "", secrets)

    async def only_here(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        response = await send(request)
        if 300 <= response.status < 400:
            response.close()
            raise Fault("test", f"{where(network, url)} redirects, and a stream does not follow. Give the final URL.")
        if response.connection and response.connection.transport:  # one agent that stops reading holds up no other call
            response.connection.transport.set_write_buffer_limits(high=1 << 30)
        return response

    connector = aiohttp.TCPConnector(resolver=_Checked(addresses), ssl=ssl_context() if url.scheme == "wss" else True)
    return aiohttp.ClientSession(connector=connector, middlewares=[only_here], headers={"user-agent": "agenttest"})


def where(network: Network, url: URL) -> str:
    return network.secrets.mask(f"{url.scheme}://{url.host_port_subcomponent}{url.path}")


def refusal(network: Network, url: URL, error: aiohttp.ClientError) -> NotConnected:
    place = where(network, url)
    if not isinstance(error, aiohttp.ClientResponseError):
        detail = network.secrets.mask(shorten(str(getattr(error, "os_error", error)), 120))
        return NotConnected(
            "not_connected", f"Could not connect to {place} ({detail}). Start the agent, or correct the URL."
        )
    answered = f"{place} answered HTTP {error.status}"
    if error.status in BUSY:
        return NotConnected("busy", f"{answered}: it is busy. Run fewer calls at once.", capacity=True)
    if error.status >= 500:
        return NotConnected("not_connected", f"{answered}. See its logs.", blame="agent")
    return NotConnected(
        "not_connected", f"{answered}, and opened no WebSocket. Check the URL and headers.", blame="test"
    )
