"""The `agenttest` command. A subcommand's module is imported only when it is needed, so `--help` stays quick."""

import atexit
import gc
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agenttest_cli import commands
from agenttest_runtime import __version__
from agenttest_runtime.errors import AgentTestError


class Commands(TyperGroup):
    """A module in commands/ is a subcommand: its `command` is a function or a Typer. Operations are the rest."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [module.name.rstrip("_").replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        module = cmd_name.replace("-", "_")
        if cmd_name in self.list_commands(ctx):
            command = import_module(f"{commands.__name__}.{module}{'_' * (module == 'import')}").command
        elif (command := import_module("agenttest_cli.generated").command_for(module)) is None:
            return None
        if not isinstance(command, typer.Typer):
            function, command = command, typer.Typer(add_completion=False, rich_markup_mode=None)
            command.command(cmd_name)(function)
        built = typer.main.get_command(command)
        built.name = cmd_name
        return built


app = typer.Typer(cls=Commands, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True, no_args_is_help=True)
def agenttest(
    workspace: Annotated[Path | None, typer.Option(help="The folder that holds agenttest.toml.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Test chat and phone agents. Exit status: 0 all passed, 1 something failed, 2 anything else."""
    if version:
        print(__version__)
    if workspace:
        os.environ["AGENTTEST_WORKSPACE"] = str(workspace)


def main() -> None:
    gc.set_threshold(20_000, 10, 100)  # most of what we allocate lives on, in modules and definitions
    atexit.register(gc.freeze)  # the last collection would only delay the exit
    if debug := os.environ.get("AGENTTEST_DEBUG"):
        import logging

        logging.basicConfig()
        logging.getLogger("agenttest").setLevel(logging.DEBUG)
    try:
        app(prog_name="agenttest")
    except Exception as error:
        from agenttest_cli.terminal import report_error

        if debug:
            raise
        ours = isinstance(error, AgentTestError | OSError)
        report_error(str(error) if ours else f"agenttest itself broke ({error!r}). Set AGENTTEST_DEBUG=1 to see where.")
        sys.exit(2)
    except SystemExit as leaving:
        sys.exit(2 if leaving.code == 130 else leaving.code)
