"""agenttest talk"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import echo, print_result, say, styled

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest
    from agenttest_sdk.operations.talk import TalkReply

_HELP = "Type to speak. /keys 123# presses keys, /save [ID] makes a test of it so far, and /end or Ctrl-D hangs up."


def command(
    agent: str,
    via: Annotated[str | None, typer.Option(help="A connection's name, or prompt. By default the first.")] = None,
    test: Annotated[str | None, typer.Option(help="Borrow this test's stubs and call inputs.")] = None,
    tools: Annotated[str | None, typer.Option(help="Stubs, as in a test: JSON, or a YAML or JSON file.")] = None,
    version: Annotated[str | None, typer.Option(help="draft (the default), published, or a number.")] = None,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Talk to an agent in the terminal, with its tools stubbed."""
    from agenttest_cli.generated import structured

    stubs = structured(tools) if tools else None

    async def run(client: AsyncAgentTest) -> bool:
        reply = await client.talk(agent, tools=stubs, test=test, via=via, version=version)
        if not json_output:
            stubbed = "Tools are stubbed." if reply.tools_stubbed else "This agent runs its own tools, for real."
            echo(styled(f"{agent} via {reply.via}. {stubbed}\n{_HELP}", dim=True))
        reply = await _converse(client, reply, json_output)
        if json_output:
            print_result(await client.get_call(reply.call_id), as_json=True)
        else:
            if reply.trouble:
                echo(styled(f"{reply.trouble.blame}: {reply.trouble.reason}", "error"))
            ending = ", ".join(filter(None, [reply.end_reason, reply.disposition]))
            echo(styled(f"(ended: {ending})  agenttest make-test-from-call {reply.call_id} --save", dim=True))
        return reply.trouble is None

    raise typer.Exit(0 if with_client(workspace, run) else 2)


async def _converse(client: AsyncAgentTest, reply: TalkReply, quiet: bool) -> TalkReply:
    from agenttest_cli.terminal import inert
    from agenttest_runtime.errors import AgentTestError

    while True:
        if not quiet:
            _show(reply)
        if reply.state == "ended":
            return reply
        reply.events = []
        line = await _read_line("" if quiet else "keys> " if reply.state == "wants_keys" else "you> ")
        word, _, rest = ("/end" if line is None else line).partition(" ")
        try:
            if word == "/end":
                reply = await client.talk(call_id=reply.call_id, end=True)
            elif word == "/keys" or (reply.state == "wants_keys" and word and not (line or "").strip("0123456789*#")):
                reply = await client.talk(call_id=reply.call_id, keypad=rest.strip() or word)
            elif word == "/save":
                saved = await client.make_test_from_call(reply.call_id, save=True, id=rest.strip() or None)
                typer.echo(inert("\n".join([*saved.notes, f"Saved {saved.path}"])), err=quiet)
            elif word.startswith("/"):
                typer.echo(_HELP, err=True)
            elif line:
                reply = await client.talk(call_id=reply.call_id, say=line)
        except AgentTestError as error:
            typer.echo(inert(str(error)), err=True)


def _show(reply: TalkReply) -> None:
    from agenttest_runtime.errors import shorten

    for event in reply.events:
        if event.by == "tool":
            echo(styled(f" tool: {shorten(event.text, 400)} [{event.mode}]", dim=True))
        elif event.by == "agent" or not sys.stdin.isatty():
            say(f"{event.by}: {event.text}")
    if reply.keys_prompt:
        echo(styled(f"(waiting for keys: {reply.keys_prompt})", dim=True))


async def _read_line(prompt: str) -> str | None:
    """A line, or None at the end of the input. A daemon thread reads it, so that Ctrl-C need not wait for Enter."""
    import asyncio
    import threading
    from concurrent.futures import Future

    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()
    if sys.stdin.isatty():
        typer.echo(prompt, nl=False)
    # Unbuffered, because a thread that holds the buffer's lock aborts the interpreter as it exits.
    raw = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
    threading.Thread(target=lambda: line.set_result(raw.readline()), daemon=True).start()
    read = await asyncio.wrap_future(line)
    return read.decode("utf-8-sig", errors="replace").strip() if read else None
