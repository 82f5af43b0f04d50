"""agenttest perf"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.viewer.options import Csv, Html, Junit, Markdown

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(
    agent: str,
    target: Annotated[int, typer.Option(help="The calls to hold at once.")],
    hold: Annotated[float, typer.Option(help="Seconds to hold them.")] = 300,
    via: Annotated[str | None, typer.Option(help="A connection's name, or prompt. By default the first.")] = None,
    suite: Annotated[str | None, typer.Option(help="Call with this suite's tests, voices and noises.")] = None,
    test: Annotated[list[str] | None, typer.Option(help="Call with this test. May be repeated.")] = None,
    ramp: Annotated[float | None, typer.Option(help="New calls a second. By default 5, or 1 through LiveKit.")] = None,
    stepped: Annotated[bool, typer.Option("--stepped", help="Measure each lower load on the way up.")] = False,
    max_minutes: Annotated[float | None, typer.Option(help="Stop at this many call minutes.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="Stop at this many US dollars.")] = None,
    cost_per_minute: Annotated[float | None, typer.Option(help="What a call minute costs, in US dollars.")] = None,
    min_load: Annotated[float | None, typer.Option(help="Pass mark: load achieved. By default 90.")] = None,
    min_success: Annotated[float | None, typer.Option(help="Pass mark: % of calls. By default 95.")] = None,
    max_p95_ms: Annotated[float | None, typer.Option(help="Pass mark: P95 latency during the hold.")] = None,
    build: Annotated[str | None, typer.Option(help="A label for the deployment under test.")] = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    csv: Csv = None,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Hold many calls at once, and find where an agent slows or breaks."""
    from agenttest_cli.following import follow
    from agenttest_cli.showing_load import in_progress
    from agenttest_cli.viewer.output import Output

    output = Output({"html": html, "junit": junit, "markdown": markdown, "csv": csv}, None, False, json_output)

    async def run(client: AsyncAgentTest) -> str:
        caps, marks = (max_minutes, max_cost, cost_per_minute), (min_load, min_success, max_p95_ms)
        started = await client.start_perf_test(
            agent, target, hold, via, suite, test or None, ramp, stepped, *caps, *marks, build, 0
        )
        return await output.of_run(client, await follow(client, started, in_progress))

    exit_with(with_client(workspace, run))
