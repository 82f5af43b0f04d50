"""agenttest mcp"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import WorkspaceOption, with_client

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    http: Annotated[
        bool, typer.Option("--http", help="Serve a team over HTTP, and not one client over stdio.")
    ] = False,
    host: Annotated[str, typer.Option(help="Beyond loopback, this needs AGENTTEST_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8700,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name that clients reach it by. May be repeated.")
    ] = None,
    toolset: Annotated[list[str] | None, typer.Option(help="A toolset to add, or all. May be repeated.")] = None,
    workspace: WorkspaceOption = None,
    json_output: Annotated[bool, typer.Option("--json", help="With --http, print the address as JSON.")] = False,
) -> None:
    """Serve the operations to an assistant over MCP."""
    import asyncio
    import json
    from contextlib import suppress

    from agenttest_mcp.access import Tokens
    from agenttest_mcp.server import Server
    from agenttest_runtime.warming import warm_up

    def ready(url: str) -> None:
        print(json.dumps({"url": url}) if json_output else f"Serving {url}", flush=True)

    async def answer(client: AsyncAgentTest) -> None:
        if not http:
            return await Server(client, toolset).run_stdio_async()
        from agenttest_mcp.http import serve

        return await serve(Server(client, toolset, Tokens.from_environment()), host, port, allow_host or [], ready)

    async def run(client: AsyncAgentTest) -> None:
        warming = asyncio.create_task(warm_up(client.runtime))
        try:
            await answer(client)
        finally:
            warming.cancel()

    with suppress(KeyboardInterrupt):
        with_client(workspace, run)
