"""The JSON Schemas of the definition files."""

import json

from mcp.server import MCPServer

from agenttest_mcp.resources import explained
from agenttest_runtime.definitions.base import KINDS
from agenttest_runtime.definitions.schemas import schema_of
from agenttest_sdk.client import AsyncAgentTest


def add_resources(server: MCPServer, client: AsyncAgentTest) -> None:
    @server.resource("agenttest://schemas", mime_type="application/json")
    async def schemas() -> str:
        """The kinds of definition, each with the address of its JSON Schema."""
        return json.dumps({kind: f"agenttest://schemas/{kind}" for kind in sorted(KINDS.all())})

    @server.resource("agenttest://schemas/{kind}", mime_type="application/schema+json")
    async def schema(kind: str) -> str:
        """The JSON Schema of an agent, a test, a suite or another kind of definition."""
        with explained():
            return json.dumps(schema_of(kind), separators=(",", ":"))
