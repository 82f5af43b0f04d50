"""agenttest prune"""

from typing import Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import print_result, say


def command(
    older_than: Annotated[float, typer.Option(metavar="DAYS", help="Delete what is older than this.")],
    agent: Annotated[str | None, typer.Option(help="Only this agent's results.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Delete old runs, calls and recordings."""
    pruned = with_client(workspace, lambda client: client.prune(older_than, agent, dry_run))
    if json_output:
        print_result(pruned, as_json=True)
    else:
        say(f"{'Would delete' if dry_run else 'Deleted'} {pruned.runs:,} runs and {pruned.calls:,} calls.")
