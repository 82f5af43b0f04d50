"""The metric catalogue."""

from mcp.server import MCPServer

from agenttest_mcp.resources import explained
from agenttest_runtime.metrics.base import METRICS
from agenttest_runtime.metrics.catalogue import as_markdown, described
from agenttest_sdk.client import AsyncAgentTest


def add_resources(server: MCPServer, client: AsyncAgentTest) -> None:
    @server.resource("agenttest://metrics", mime_type="text/markdown")
    async def metrics() -> str:
        """Every metric that a test can report, gate or check, with its unit, target, bands and parameters."""
        return as_markdown()

    @server.resource("agenttest://metrics/{id}", mime_type="application/json")
    async def metric(id: str) -> str:
        """One built-in metric."""
        with explained():
            return described(METRICS.get(id)).model_dump_json(exclude_none=True)
