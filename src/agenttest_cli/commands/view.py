"""agenttest view"""

from typing import Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption
from agenttest_cli.terminal import say
from agenttest_cli.viewer.options import Unmasked
from agenttest_runtime.errors import AgentTestError

PORT = 7878


def command(
    id: Annotated[str | None, typer.Argument(help="A run's id, a call's id or an agent's name to start at.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"By default {PORT}, or any free one if that is taken.")
    ] = None,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open a browser, if this is a terminal.")] = True,
    unmasked: Unmasked = False,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Browse agents, runs and calls. The viewer listens on loopback only, until Ctrl-C."""
    import json
    import sys
    import webbrowser
    from contextlib import ExitStack, suppress
    from threading import Event
    from urllib.parse import quote

    from agenttest_cli.demo.server import serving
    from agenttest_cli.viewer.app import make_app
    from agenttest_runtime.definitions.workspace import Workspace
    from agenttest_runtime.reports.plain import is_id
    from agenttest_runtime.runtime import Runtime

    app = make_app(Runtime(Workspace.find(workspace)), unmasked)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            bound = stack.enter_context(serving(app, PORT if port is None else port))
        except OSError:
            if port is not None:
                raise AgentTestError(f"Port {port} is taken, or not yours to use. Choose another.") from None
            bound = stack.enter_context(serving(app))
        kind = f"{id.partition('_')[0]}s" if id and is_id(id) else "agents"
        url = f"http://127.0.0.1:{bound}/" + (f"{kind}/{quote(id, safe='')}" if id else "")
        say(json.dumps({"url": url}) if json_output else f"The viewer is at {url}\nCtrl-C stops it.")
        if browser and not json_output and sys.stdout.isatty():
            webbrowser.open(url)
        Event().wait()
