"""agenttest analyze"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.terminal import echo, print_result, say, styled

if TYPE_CHECKING:
    from agenttest_runtime.analysis.results import AnalysedCall, Analysis
    from agenttest_sdk.client import AsyncAgentTest

REFRESH = 0.3


def command(
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.", readable=False)],
    agent: Annotated[str | None, typer.Option(help="Store the calls under this agent, and use its metrics.")] = None,
    agent_channel: Annotated[int | None, typer.Option(help="The agent's channel: 0 is left, 1 is right.")] = None,
    agent_speaker: Annotated[
        str | None, typer.Option(help="In mono: the first, second or only voice, or its name in the transcript.")
    ] = None,
    metrics: Annotated[str | None, typer.Option(help="Metric ids, with commas. By default all computed ones.")] = None,
    transcribe: Annotated[bool, typer.Option(help="Transcribe recordings that come with no transcript.")] = True,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Score call recordings. It needs no workspace."""
    named = [name.strip() for name in metrics.split(",") if name.strip()] if metrics else None

    async def run(client: AsyncAgentTest) -> Analysis:
        started = await client.analyze_calls([*paths], agent, agent_channel, agent_speaker, named, transcribe, None, 0)
        return await _follow(client, started)

    result = with_client(workspace, run)
    if json_output:
        print_result(result, as_json=True)
    else:
        _show(result)
    exit_with(result.status)


async def _follow(client: AsyncAgentTest, analysis: Analysis) -> Analysis:
    """Ctrl-C stops the work, and gives what has finished."""
    import asyncio

    try:
        if sys.stderr.isatty():
            await _show_progress(client, analysis)
        return await client.analyze_calls(run_id=analysis.run_id)
    except asyncio.CancelledError:
        if task := asyncio.current_task():
            task.uncancel()
        return await client.cancel_analysis(analysis.run_id)


async def _show_progress(client: AsyncAgentTest, analysis: Analysis) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=analysis.total)
        while analysis.status == "running":
            analysis = await client.analyze_calls(run_id=analysis.run_id, wait_seconds=REFRESH)
            bar.update(task, completed=analysis.finished)


def _show(analysis: Analysis) -> None:
    from agenttest_runtime.metrics.targets import shown

    for call in analysis.calls:
        _show_call(call, in_full=analysis.total == 1)
    if measured := {name: each for name, each in analysis.metrics.items() if each.mean is not None}:
        echo(styled(f"\n{'':28}{'calls':>6}{'passed':>8}{'mean':>10}{'median':>10}{'p90':>10}", dim=True))
        for name, each in measured.items():
            passed = "" if each.pass_rate is None else f"{each.pass_rate:.0%}"
            figures = "".join(f"{shown(round(value or 0, 1)):>10}" for value in (each.mean, each.median, each.p90))
            say(f"{name:28}{each.measured:>6}{passed:>8}{figures}  {each.unit or ''}")
    echo("\n", styled(analysis.summary, analysis.status, bold=True))
    if any(call.agent_side and "as given" not in call.agent_side for call in analysis.calls):
        say("If the wrong side was taken for the agent, pass --agent-channel, or for mono --agent-speaker.")


def _show_call(call: AnalysedCall, *, in_full: bool) -> None:
    from agenttest_runtime.metrics.targets import shown

    echo(
        styled(f"{call.status:11}", call.status, bold=True),
        styled(call.source),
        styled(f"  {call.call_id or ''}", dim=True),
    )
    lines = [f"Agent: {call.agent_side}"] if call.agent_side else []
    for line in dict.fromkeys([*lines, *call.notes, *([] if call.status in ("passed", "failed") else [call.reason])]):
        say(f"  {line}")
    for name, each in call.metrics.items():
        if each.status in ("failed", "not_graded") or (in_full and each.value is not None):
            value = "not graded" if each.value is None else shown(each.value, each.unit)
            against = f"{each.target}. " if each.target and each.status == "failed" else ""
            echo(
                styled(f"  {name:26}{value:<18} ", each.status),
                styled(f"{'Target: ' if against else ''}{against}{each.reason}", dim=True),
            )
