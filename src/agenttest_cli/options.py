"""What every command shares: two options, a client, and the exit status."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


WorkspaceOption = Annotated[Path | None, typer.Option("--workspace", help="The folder that holds agenttest.toml.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_client[T](workspace: Path | None, work: Callable[[AsyncAgentTest], Awaitable[T]]) -> T:
    """Run `work` with a client. Ctrl-C and SIGTERM cancel it, and the client is still closed properly."""
    import asyncio
    import signal
    from contextlib import suppress

    from agenttest_sdk.client import AsyncAgentTest

    async def run() -> T:
        task = asyncio.current_task()
        assert task
        with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread
            # Not by way of SIGINT, which a script's background job ignores.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with AsyncAgentTest(workspace) as client:
            return await work(client)

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def exit_with(status: str | None) -> NoReturn:
    raise typer.Exit({"passed": 0, "failed": 1}.get(status or "", 2))
