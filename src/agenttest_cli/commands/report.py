"""agenttest report"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.viewer.options import Baseline, Csv, Html, Junit, Markdown, Unmasked

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    subject: Annotated[
        str | None, typer.Argument(help="A run's id (by default the newest), a call's id, or an agent's name.")
    ] = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    csv: Csv = None,
    baseline: Baseline = None,
    version: Annotated[str | None, typer.Option(help="Of an agent: draft (the default), published, a number.")] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Exit 0 only for a run that passed or a green agent.")] = False,
    unmasked: Unmasked = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Report on a run, or on whether an agent can go live."""
    from agenttest_cli.viewer.output import Output
    from agenttest_runtime.errors import DefinitionError
    from agenttest_runtime.reports.plain import is_id

    output = Output({"html": html, "junit": junit, "markdown": markdown, "csv": csv}, baseline, unmasked, json_output)

    async def report(client: AsyncAgentTest) -> str | None:
        name = subject or await output.newest_run(client)
        if not is_id(name):
            return await output.of_agent(client, name, version)
        if version:
            raise DefinitionError("--version goes with an agent's name. A run or a call has its own.")
        if name.startswith("call_"):
            return await output.of_call(client, name)
        return await output.of_run(client, await client.get_run(name))

    status = with_client(workspace, report)
    if gate or baseline:
        exit_with(status)
