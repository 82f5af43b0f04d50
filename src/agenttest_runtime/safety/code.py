"""The Python modules that a definition may import, and the programs that it may start."""

import asyncio
import shlex
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, DefinitionError, Fault, NotAllowedError, shorten


def permit_command(workspace: Workspace, command: list[str]) -> None:
    """The whole command line must be listed: a bare `python` would allow any program at all."""
    if not any(shlex.split(entry) == command for entry in workspace.config.allow.commands):
        raise NotAllowedError(
            f'"{shlex.join(command)}" may not be started. Add it to [allow] commands in agenttest.toml.'
        )


def module_listed(workspace: Workspace, module: str) -> bool:
    return any(module == entry or module.startswith(f"{entry}.") for entry in workspace.config.allow.python)


def import_allowed(workspace: Workspace, target: str) -> Any:
    """The object that `module:name` names, provided that [allow] python lists the module or its package."""
    module, _, name = target.partition(":")
    if not name.isidentifier():
        raise DefinitionError(f"'{target}' does not name a Python object. Write it like my_package.agent:make_agent.")
    if not module_listed(workspace, module):
        raise NotAllowedError(f"The module {module} may not be imported. Add it to [allow] python in agenttest.toml.")
    if str(workspace.root) not in sys.path:
        sys.path.append(str(workspace.root))
    try:
        found = getattr(import_module(module), name)
    except (Exception, SystemExit) as error:
        raise DefinitionError(f"Could not load {target}: {shorten(f'{type(error).__name__}: {error}')}.") from None
    if not module_listed(
        workspace, origin := getattr(found, "__module__", None) or module
    ):  # such as an imported `os.system`
        raise NotAllowedError(f"{target} comes from {origin}. Add that to [allow] python in agenttest.toml.")
    return found


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """An exception from the agent's own code is the agent's trouble."""
    try:
        yield
    except AgentTestError:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
            raise  # we are stopping it
        frame = traceback.extract_tb(error.__traceback__)[-1]
        said = shorten(f"{type(error).__name__}: {error}").rstrip(".:")
        raise Fault("agent", f"{what} raised {said} ({Path(frame.filename).name}, line {frame.lineno}).") from None
