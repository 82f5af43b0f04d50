"""A server at one of the [listen] addresses, which is up while any run of this process needs it."""

import asyncio
import errno
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import uvicorn

from agenttest_runtime.errors import Fault
from agenttest_runtime.runtime import Scope, Shared

LONGEST_WAIT = 600.0


@dataclass(frozen=True)
class Service[State]:
    setting: str
    """Its key under [listen]."""
    title: str
    identity: str
    """Text in its answer to `GET /`, by which another process knows that the port will be free again."""
    make_state: Callable[[], State]
    make_app: Callable[[State, Shared], Any]

    async def up(self, scope: Scope) -> tuple[State, str]:
        """Listen until the scope closes. Gives the state that the app shares, and its URL."""
        address = getattr(scope.runtime.workspace.config.listen, self.setting)
        key = self.setting, address
        listener = await scope.runtime.shared.get(key, lambda: nullcontext(_Listener(self, address)))
        return listener.state, await scope.shared.get(key, listener.lease)


class _Listener[State]:
    def __init__(self, service: Service[State], address: str) -> None:
        self.state = service.make_state()
        self._service, self._address = service, address
        self._url = ""
        self._leases = 0
        self._changing = asyncio.Lock()
        self._open = AsyncExitStack()

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[str]:
        async with self._changing:
            if not self._leases:
                self._url = await self._open.enter_async_context(self._serving())
            self._leases += 1
        try:
            yield self._url
        finally:
            async with self._changing:
                self._leases -= 1
                if not self._leases:
                    await self._open.aclose()

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[str]:
        shared = Shared()
        with await _bind(self._service, self._address) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            host, port = listener.getsockname()[:2]
            app = self._service.make_app(self.state, shared)
            config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
            config.load()
            protocol, state = config.http_protocol_class, uvicorn.server.ServerState()
            # Without uvicorn's Server, which takes over the process's signals and needs 0.2 s to stop.
            server = await asyncio.get_running_loop().create_server(
                lambda: protocol(config=config, server_state=state, app_state={}),  # type: ignore[call-arg]
                sock=listener,
                backlog=2048,
            )
            try:
                host = socket.gethostname() if host in ("0.0.0.0", "::") else host
                yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
            finally:
                server.close()
                for connection in list(state.connections):
                    connection.transport.close()
                for task in state.tasks:
                    task.cancel()
                await asyncio.gather(*state.tasks, return_exceptions=True)
                await shared.aclose()


async def _bind(service: Service[Any], address: str) -> socket.socket:
    """Where another agenttest process has the port, as under pytest-xdist, wait for it to finish."""
    host, _, port = address.rpartition(":")
    host, give_up, strangers = host.strip("[]"), time.monotonic() + LONGEST_WAIT, 0
    while True:
        try:
            return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, ValueError, OverflowError) as error:
            taken = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            strangers = 0 if taken and await _is_ours(service.identity, host, int(port)) else strangers + 1
            if not taken or strangers > 2 or time.monotonic() > give_up:
                why = "the port is in use" if taken else "that is no host:port of this machine"
                raise Fault(
                    "test", f"The {service.title} cannot listen at {address}: {why}. Change [listen] {service.setting}."
                ) from None
        await asyncio.sleep(0.1)


async def _is_ours(identity: str, host: str, port: int) -> bool:
    with suppress(OSError):
        async with asyncio.timeout(3):
            reader, writer = await asyncio.open_connection("localhost" if host in ("", "0.0.0.0", "::") else host, port)
            try:
                writer.write(b"GET / HTTP/1.0\r\n\r\n")
                return bool(await reader.readuntil(identity.encode()))
            except asyncio.IncompleteReadError, asyncio.LimitOverrunError:
                return False
            finally:
                writer.close()
    return False
