"""MCP resources. Each module has `add_resources(server, client)`."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ResourceError

from agenttest_runtime.errors import AgentTestError
from agenttest_sdk.client import AsyncAgentTest


def add_all(server: MCPServer, client: AsyncAgentTest) -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}").add_resources(server, client)


@contextmanager
def explained() -> Iterator[None]:
    """Lets the message of one of our errors reach the client."""
    try:
        yield
    except AgentTestError as error:
        raise ResourceError(str(error)) from None
