"""agenttest doctor"""

from typing import Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.terminal import echo, inert, print_result, styled


def command(
    check_delay: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Call ourselves at LiveKit's SIP address, to check the line's delay."),
    ] = None,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Say what is missing for models and for each kind of call."""
    diagnosis = with_client(workspace, lambda client: client.doctor(check_delay))
    if json_output:
        print_result(diagnosis, as_json=True)
    else:
        width = max(len(check.name) for check in diagnosis.checks)
        for check in diagnosis.checks:
            word, status = ("ready", "passed") if check.ready else ("missing", "failed" if check.needed else "invalid")
            echo(styled(f"{word:9}", status), styled(check.name.ljust(width + 2), bold=True), inert(check.detail))
    exit_with(diagnosis.status)
