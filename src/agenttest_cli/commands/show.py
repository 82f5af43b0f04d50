"""agenttest show"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import print_result

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    id: Annotated[str, typer.Argument(help="A call's id, or a run's.")],
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Show a call with its checks and metrics, or a run."""
    from agenttest_cli.showing import show_call, show_run

    async def show(client: AsyncAgentTest) -> None:
        if json_output:
            print_result(await (client.get_run(id) if id.startswith("run_") else client.get_call(id)), as_json=True)
        elif id.startswith("run_"):
            await show_run(client, await client.get_run(id))
        else:
            show_call(await client.get_call(id))

    with_client(workspace, show)
