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
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Test a small clinic receptionist. It needs no key and no network."""
    from threading import Event

    from agenttest_cli.demo.server import make_app, serving
    from agenttest_cli.demo.tour import tour, write_workspace

    place = folder or workspace or Path("agenttest-demo")
    with serving(make_app()) as port:
        write_workspace(place, port)
        result = with_client(place, lambda client: tour(client, quiet=json_output))
        if json_output:
            print_result(result, as_json=True)
        else:
            say(f"\nThese results are {'' if result.as_expected else 'NOT '}as expected. The workspace is {place}.")
            hint = f"agenttest run clinic --workspace {place}"
            say(
                f"The receptionist stays up until Ctrl-C. Try: {hint}"
                if serve
                else "Add --serve to run tests of your own on it."
            )
        if serve:
            Event().wait()
    raise typer.Exit(0 if result.as_expected else 1)
