"""agenttest calibrate"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.terminal import echo, print_result, say, styled

if TYPE_CHECKING:
    from agenttest_runtime.runs.summary import RunSummary
    from agenttest_sdk.client import AsyncAgentTest


def command(
    paths: Annotated[list[str], typer.Argument(help="JSON lines of labelled calls, or folders of them.")],
    agent: Annotated[str | None, typer.Option(help="Take the prompt, custom metrics and targets from it.")] = None,
    metric: Annotated[str | None, typer.Option(help="The metric that a bare `label` is about.")] = None,
    sample: Annotated[int | None, typer.Option(help="At most this many calls for each metric.")] = None,
    least_agreement: Annotated[float, typer.Option(help="The judge fails below this share.")] = 0.8,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Score the judge against labelled calls: its agreement and its false passes."""
    from agenttest_cli.following import follow

    async def run(client: AsyncAgentTest) -> RunSummary:
        started = await client.calibrate(paths, agent, metric, sample, least_agreement, 0)
        return await follow(client, started, lambda run: run.data.get("stage", ""))

    result = with_client(workspace, run)
    if json_output:
        print_result(result, True)
    else:
        _show(result.data)
        echo(styled(result.status, result.status, bold=True), styled(f" {result.note or result.run_id}", dim=True))
    exit_with(result.status)


def _show(data: dict[str, Any]) -> None:
    say(f"{data.get('judge')} on {data.get('calls')} of {data.get('of_labelled_calls')} labelled calls")
    for name, each in data.get("metrics", {}).items():
        (low, high), examples = each["interval"], " ".join(each["false_pass_examples"])
        echo("\n", styled(name, bold=True))
        say(
            f"  agreed        {each['agreed']} of {each['labelled']}: {each['agreement']:.0%} ({low:.0%} to {high:.0%})"
        )
        say(f"  always guess  {each['by_always_guessing']:.0%}")
        say(f"  false passes  {each['false_passes']} of {each['labelled_fail']}  {examples}")
        say(f"  false fails   {each['false_fails']} of {each['labelled'] - each['labelled_fail']}")
        say(f"  not graded    {each['labelled'] - each['graded']}  {''.join(each['not_graded_examples'][:1])}")
    say("\n".join(["", *data.get("notes", ())]))
