"""agenttest demo"""

from pathlib import Path
from typing import Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import print_result, say


def command(
    folder: Annotated[
        Path | None, typer.Argument(help="Where to put the workspace. By default agenttest-demo.")
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Keep the receptionist up, to run tests of your own.")] = False,
    voice: Annotated[bool, typer.Option("--voice", help="Add spoken calls. Fetches speech models once.")] = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Test a small clinic receptionist. It needs no key."""
    from contextlib import ExitStack
    from threading import Event

    from agenttest_cli.demo.server import make_app, serving
    from agenttest_cli.demo.tour import tour, write_workspace
    from agenttest_runtime.errors import needs_extra

    place = folder or workspace or Path("agenttest-demo")
    with serving(make_app()) as port, ExitStack() as stack:
        stream_port = None
        if voice:
            with needs_extra("voice"):
                from agenttest_cli.demo.sockets import serving_sockets
                from agenttest_cli.demo.spoken import make_spoken_app

                stream_port = stack.enter_context(serving_sockets(make_spoken_app()))
        write_workspace(place, port, stream_port)
        result = with_client(place, lambda client: tour(client, quiet=json_output, voice=voice))
        if json_output:
            print_result(result, as_json=True)
        else:
            say(f"\nThese results are {'' if result.as_expected else 'NOT '}as expected. The workspace is {place}.")
            say(f"Open the report{', and listen to the call' if voice else ''}: {result.report}")
            hint = f"agenttest run clinic --workspace {place}"
            say(
                f"The receptionist stays up until Ctrl-C. Try: {hint}"
                if serve
                else "Add --serve to run tests of your own on it."
            )
        if serve:
            Event().wait()
    raise typer.Exit(0 if result.as_expected else 1)
