"""agenttest init"""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from agenttest_cli.options import JsonOption, WorkspaceOption
from agenttest_cli.terminal import say


def command(
    folder: Annotated[Path | None, typer.Argument(help="By default the current folder.")] = None,
    workspace: WorkspaceOption = None,
    json_output: JsonOption = False,
) -> None:
    """Make a folder a workspace."""
    from agenttest_runtime.definitions.workspace import Workspace

    made = Workspace(folder or workspace or Path(os.environ.get("AGENTTEST_WORKSPACE", ".")))
    made.create()
    if json_output:
        print(json.dumps({"workspace": str(made.root)}))
    else:
        say(f"{made.root} is a workspace. Describe an agent in agents/<name>/agent.yaml, or ask your assistant to.")
