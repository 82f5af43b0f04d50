"""agenttest mcp"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import WorkspaceOption, with_client

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    toolset: Annotated[list[str] | None, typer.Option(help="A toolset to add, or all. May be repeated.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve the operations to an assistant over MCP."""
    from agenttest_mcp.server import Server

    async def serve(client: "AsyncAgentTest") -> None:
        await Server(client, toolset).run_stdio_async()

    with_client(workspace, serve)
