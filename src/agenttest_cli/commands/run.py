"""agenttest run"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.viewer.options import Baseline, Csv, Html, Junit, Markdown, Unmasked

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    agent: str,
    suite: Annotated[str | None, typer.Option(help="Run this suite.")] = None,
    test: Annotated[list[str] | None, typer.Option(help="Run this test. May be repeated.")] = None,
    via: Annotated[str | None, typer.Option(help="A connection's name, or prompt. By default the first.")] = None,
    version: Annotated[str | None, typer.Option(help="draft (the default), published, or a number.")] = None,
    build: Annotated[str | None, typer.Option(help="A label for the deployment under test.")] = None,
    repeat: Annotated[int | None, typer.Option(help="Attempts at each test.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Conversations at once. By default 25.")] = None,
    rerun: Annotated[str | None, typer.Option(help="A run id: run only its tests that did not pass.")] = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    csv: Csv = None,
    baseline: Baseline = None,
    unmasked: Unmasked = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Run an agent's tests."""
    from agenttest_cli.following import follow
    from agenttest_cli.terminal import agents_output_aside
    from agenttest_cli.viewer.output import Output

    output = Output({"html": html, "junit": junit, "markdown": markdown, "csv": csv}, baseline, unmasked, json_output)

    async def run(client: AsyncAgentTest) -> str:
        await output.require_baseline(client, agent)
        with agents_output_aside():
            started = await client.run_suite(
                agent, suite, test or None, via, version, build, 0, repeat, concurrency, rerun
            )
            ended = await follow(client, started)
        return await output.of_run(client, ended)

    exit_with(with_client(workspace, run))
