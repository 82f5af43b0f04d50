"""agenttest import"""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import print_result, say

CALLS_SHOWN = 20

command = typer.Typer(
    help="Import finished conversations, an agent's setup, or a connection.",
    add_completion=False,
    rich_markup_mode=None,
    no_args_is_help=True,
)

Files = Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help="Files or folders.", show_default=False)]
AgentOption = Annotated[str, typer.Option("--agent", help="The agent's name in the workspace.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]


@command.command()
def calls(
    agent: AgentOption,
    files: Files = None,
    since: Annotated[datetime | None, typer.Option(help="From the platform: no earlier calls (UTC).")] = None,
    limit: Annotated[int, typer.Option(help="From the platform: the newest this many.")] = 100,
    agent_speaker: Annotated[str | None, typer.Option(help="The agent's label in a transcript.")] = None,
    agent_channel: Annotated[int | None, typer.Option(help="The agent's channel in a recording.")] = None,
    transcribe: Annotated[bool, typer.Option(help="Transcribe recordings that have no transcript.")] = True,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Import exports, message lists, traces, transcripts and recordings; with no file, the platform's calls."""
    result = with_client(
        workspace,
        lambda client: client.import_calls(
            agent, files or None, since, limit, agent_speaker, agent_channel, transcribe
        ),
    )
    if json_output:
        print_result(result, as_json=True)
    else:
        for call in result.calls[:CALLS_SHOWN]:
            say(f"{call.call_id}  {call.source}{'' if call.new else '  (already there)'}")
        if len(result.calls) > CALLS_SHOWN:
            say(f"… and {len(result.calls) - CALLS_SHOWN:,} more: agenttest list-calls --agent {agent}")
        for line in filter(None, [*result.problems, result.next_step]):
            say(line)
        say(f"{result.imported:,} imported, {result.already_there:,} already there, {result.skipped:,} skipped.")
    if result.skipped:
        raise typer.Exit(2)


@command.command("agent")
def agent_setup(
    agent: AgentOption,
    files: Files = None,
    platform: Annotated[str | None, typer.Option(help="vapi, retell, elevenlabs or agentforce.")] = None,
    agent_id: Annotated[str | None, typer.Option(help="Its id on the platform. With no file, it is fetched.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The API's URL, where it is not the usual one.")] = None,
    secret: Annotated[str | None, typer.Option(help="The name of the secret that holds the API key.")] = None,
    overwrite: Overwrite = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Import an agent's prompt, greeting and tools from Vapi, Retell, ElevenLabs or Agentforce."""
    home: Any = platform
    result = with_client(
        workspace, lambda client: client.import_agent(agent, files or None, home, agent_id, base_url, secret, overwrite)
    )
    print_result(result, json_output)


@command.command()
def endpoint(
    agent: AgentOption,
    files: Files = None,
    curl: Annotated[str | None, typer.Option(help="A cURL command.")] = None,
    via: Annotated[str, typer.Option(help="The connection's name.")] = "http",
    request: Annotated[str | None, typer.Option(help="Which request of the collection sends a message.")] = None,
    overwrite: Overwrite = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Make an http connection from a Postman collection (and environment), a cURL command or an exported profile."""
    paths = [str(file) for file in files] if files else None
    result = with_client(
        workspace,
        lambda client: client.import_endpoint(
            agent, paths=paths, curl=curl, via=via, request=request, overwrite=overwrite
        ),
    )
    print_result(result, json_output)
