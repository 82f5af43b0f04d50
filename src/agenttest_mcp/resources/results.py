"""Whole runs, calls and transcripts, which a tool's reply may cut short."""

from mcp.server import MCPServer

from agenttest_mcp.resources import explained
from agenttest_runtime.conversation.transcript import as_lines
from agenttest_sdk.client import AsyncAgentTest


def add_resources(server: MCPServer, client: AsyncAgentTest) -> None:
    @server.resource("agenttest://runs/{run_id}", mime_type="application/json")
    async def run(run_id: str) -> str:
        """A run with every test and attempt."""
        with explained():
            return (await client.get_run(run_id)).model_dump_json(exclude_none=True)

    @server.resource("agenttest://calls/{call_id}", mime_type="application/json")
    async def call(call_id: str) -> str:
        """A call with all of its evidence and metrics."""
        with explained():
            return (await client.get_call(call_id)).model_dump_json(exclude_none=True)

    @server.resource("agenttest://calls/{call_id}/transcript", mime_type="text/plain")
    async def transcript(call_id: str) -> str:
        """A call's turns, tool calls and keys, as text."""
        with explained():
            return as_lines(await client.get_call(call_id))
