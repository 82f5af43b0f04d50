"""The MCP server."""

from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool

from agenttest_mcp import resources
from agenttest_mcp.access import Tokens
from agenttest_mcp.tools import calling, listing
from agenttest_runtime import __version__
from agenttest_runtime.errors import NotAllowedError, nearest
from agenttest_runtime.prompts import prompt
from agenttest_sdk.client import AsyncAgentTest
from agenttest_sdk.operation import OPERATIONS


class Server(MCPServer):
    """Its tools are the SDK's operations. Their schemas are built only when a client asks for them."""

    def __init__(self, client: AsyncAgentTest, toolsets: list[str] | None = None, tokens: Tokens | None = None) -> None:
        super().__init__("agenttest", instructions=prompt("mcp_instructions"), version=__version__, log_level="WARNING")
        self.client, self.tokens = client, tokens or Tokens()
        self.operations = listing.offered([*client.workspace.config.mcp.toolsets, *(toolsets or ())])
        resources.add_all(self, client)

        @self.prompt()
        def write_tests(
            agent: str, about: str = "the things its callers most often want, and what can go wrong"
        ) -> str:
            """Write and run tests for an agent."""
            return prompt("mcp_write_tests", agent=agent, about=about)

        @self.prompt()
        def fix_failures(agent: str) -> str:
            """Find out why an agent's tests fail, and fix the cause."""
            return prompt("mcp_fix_failures", agent=agent)

    async def list_tools(self) -> list[Tool]:
        return [listing.as_tool(operation) for operation in self.operations.values()]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if name in self.operations:
            try:
                self.tokens.permit(context.headers if context else None, self.operations[name].effects)
            except NotAllowedError as error:
                raise ToolError(str(error)) from None
            return await calling.call(
                self.client, self.operations[name], arguments, context or Context(mcp_server=self)
            )
        if name in OPERATIONS and (toolset := OPERATIONS[name].toolset):
            raise ToolError(f'{name} is in a toolset that is off. The user can add "{toolset}" to [mcp] toolsets.')
        raise ToolError(f"There is no tool '{name[:60]}'. {nearest(name, self.operations)}")
