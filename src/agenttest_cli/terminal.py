"""Printing. Whatever an agent or a file said stays text: it can neither move the cursor nor set a colour."""

import io
import json
import sys
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING

import typer

from agenttest_runtime.reports.plain import inert as inert

if TYPE_CHECKING:
    from pydantic import BaseModel

_COLOURS = {"passed": "green", "failed": "red", "error": "red", "invalid": "yellow", "incomplete": "yellow"}


def styled(text: str, status: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Inert text in the colour of a status. `echo` drops the colour where the output is not a terminal."""
    return typer.style(inert(text), fg=_COLOURS.get(status or ""), bold=bold or None, dim=dim or None)


def echo(*styled_parts: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no code for most characters
    typer.echo("".join(styled_parts))


def agents_output_aside() -> AbstractContextManager[object]:
    """What an agent in this process prints must not mix with the result."""
    return redirect_stdout(sys.stderr)


def say(text: str = "") -> None:
    echo(inert(text))


def print_result(result: BaseModel, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))
    else:
        from agenttest_runtime.definitions.writing import to_yaml

        say(to_yaml(result.model_dump(mode="json", exclude_none=True)).rstrip())


def report_error(message: str) -> None:
    typer.echo(inert(message), err=True)
    if "--json" in sys.argv:
        print(json.dumps({"status": "error", "error": message}))
