"""Waiting for a run, with live progress on a terminal. Ctrl-C cancels the run and keeps what has finished."""

import asyncio
import sys
from collections.abc import Callable

from agenttest_runtime.reports.plain import inert
from agenttest_runtime.runs.summary import RunInfo, RunSummary
from agenttest_sdk.client import AsyncAgentTest

REFRESH = 0.3


def _calls_in_progress(run: RunSummary) -> str:
    lines = [f"{run.attempts_passed} passed, {run.data.get('active', 0)} going"]
    return "\n".join(
        lines + [f"  {call['seconds']:>4} s  {call['turns'][-1]}" for call in run.data.get("live", ()) if call["turns"]]
    )


async def follow(
    client: AsyncAgentTest, run: RunInfo, detail: Callable[[RunSummary], str] = _calls_in_progress
) -> RunSummary:
    """The run once it has ended. `detail` is the text under the progress bar."""
    try:
        if sys.stderr.isatty():
            await _display(client, await client.get_run(run.run_id, limit=1), detail)
        return await client.get_run(run.run_id, None)
    except asyncio.CancelledError:
        if task := asyncio.current_task():
            task.uncancel()
        return await client.cancel_run(run.run_id)


async def _display(client: AsyncAgentTest, run: RunSummary, detail: Callable[[RunSummary], str]) -> None:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
    from rich.text import Text

    bar = Progress(BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    task = bar.add_task("", total=run.attempts_total or None)
    with Live(console=Console(stderr=True), transient=True, auto_refresh=False) as live:
        while run.status == "running":
            bar.update(task, completed=run.attempts_finished)
            live.update(Group(bar, Text(inert(detail(run)), no_wrap=True, overflow="ellipsis")), refresh=True)
            run = await client.get_run(run.run_id, REFRESH, limit=1)
