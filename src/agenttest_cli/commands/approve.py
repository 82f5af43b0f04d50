"""agenttest approve"""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import say

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    key: Annotated[str, typer.Argument(help="The key that came with the plan.")],
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Approve work that an assistant asked to start. It holds for that work, once, for an hour."""
    import sys

    from agenttest_runtime.store import approvals

    async def approve(client: AsyncAgentTest) -> None:
        plan = await client.runtime.stored(approvals.plan_of, key)
        if not json_output:
            say(plan)
        if not json_output and sys.stdin.isatty() and not typer.confirm("Approve?"):
            raise typer.Exit(2)
        await client.runtime.stored(approvals.give, key)
        say(
            json.dumps({"approved": key, "plan": plan}) if json_output else "Approved. The assistant can ask again now."
        )

    with_client(workspace, approve)
