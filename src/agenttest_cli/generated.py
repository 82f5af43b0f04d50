"""A subcommand for each operation, made from its signature."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from agenttest_cli.following import follow
from agenttest_cli.options import JsonOption, WorkspaceOption, exit_with, with_client
from agenttest_cli.terminal import agents_output_aside, print_result
from agenttest_runtime.definitions.base import as_json
from agenttest_runtime.definitions.reading import MAX_BYTES, read_yaml
from agenttest_runtime.runs.summary import RunInfo
from agenttest_sdk.client import AsyncAgentTest
from agenttest_sdk.operation import OPERATIONS

_STRUCTURED = "JSON, a YAML or JSON file, or - for standard input."


def command_for(name: str) -> Callable[..., None] | None:
    if (operation := OPERATIONS.get(name)) is None:
        return None
    fields = operation.arguments.model_fields
    simple = {name: _simple_type(field.annotation) for name, field in fields.items()}

    def command(workspace: Path | None, json_output: bool, **given: Any) -> None:
        arguments = {k: v if simple[k] else structured(v) for k, v in given.items() if v is not None}

        async def run(client: AsyncAgentTest) -> Any:
            result = await getattr(client, name)(**arguments)
            if isinstance(result, RunInfo) and result.run_id in client.runtime.background:
                return await follow(client, result, lambda run: run.data.get("stage", ""))  # or it would end with us
            return result

        with agents_output_aside():
            result = with_client(workspace, run)
        print_result(result, json_output)
        if isinstance(result, RunInfo) and operation.effects.open_world:
            exit_with(result.status)
        if getattr(result, "ok", True) is False:
            exit_with("error")

    parameters = []
    for key, field in fields.items():
        words = (field.description or "") if simple[key] else _STRUCTURED
        if field.is_required():
            parameters.append(_parameter(key, Annotated[simple[key] or str, typer.Argument(help=words)]))
        else:
            flag = f"--{key.replace('_', '-')}"
            option = typer.Option(f"{flag}/--no-{flag[2:]}" if simple[key] is bool else flag, help=words)
            parameters.append(_parameter(key, Annotated[(simple[key] or str) | None, option], None))
    parameters += [_parameter("workspace", WorkspaceOption, None), _parameter("json_output", JsonOption, False)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = operation.description
    return command


def _parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _simple_type(annotation: Any) -> Any:
    """The type that the command line reads, or None for a value that is given as JSON or in a file."""
    origin, inside = get_origin(annotation), [each for each in get_args(annotation) if each is not NoneType]
    if origin is Annotated or (origin is UnionType and len(inside) == 1):
        return _simple_type(inside[0])
    if origin is UnionType:
        return str if all(map(_simple_type, inside)) else None
    if origin is Literal or annotation is Path:
        return str
    if origin is not None and origin.__name__ in ("list", "Sequence"):
        return list[str] if _simple_type(inside[0]) else None
    return annotation if annotation in (str, int, float, bool) else None


def structured(given: str) -> Any:
    if given.lstrip().startswith(("{", "[")):
        return as_json(read_yaml(given, "the argument"))
    with sys.stdin.buffer if given == "-" else Path(given).open("rb") as file:
        return read_yaml(file.read(MAX_BYTES + 1), given)
