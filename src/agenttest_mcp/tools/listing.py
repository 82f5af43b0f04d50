"""Which operations the server offers, and how each is described."""

from functools import cache
from typing import Any

from mcp.types import Tool, ToolAnnotations

from agenttest_runtime.errors import DefinitionError, nearest
from agenttest_sdk.operation import OPERATIONS, Operation


def offered(toolsets: list[str]) -> dict[str, Operation[..., Any]]:
    """The default toolset and those named, or `all`."""
    known = {operation.toolset for operation in OPERATIONS.values() if operation.toolset}
    for name in set(toolsets) - known - {"all"}:
        raise DefinitionError(f"There is no toolset '{name}'. {nearest(name, [*known, 'all'])}")
    chosen = known if "all" in toolsets else {"default", *toolsets}
    return {name: operation for name, operation in OPERATIONS.items() if operation.toolset in chosen}


@cache
def as_tool(operation: Operation[..., Any]) -> Tool:
    effects = operation.effects
    schema = operation.arguments.model_json_schema()
    return Tool(
        name=operation.name,
        description=" ".join(operation.description.split()),
        input_schema=_compact(schema, schema.pop("$defs", {})),
        annotations=ToolAnnotations(
            read_only_hint=effects.read_only, destructive_hint=effects.destructive, open_world_hint=effects.open_world
        ),
    )


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without titles, references and "or null", which cost tokens and which some providers refuse."""
    schema = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if reference := schema.pop("$ref", None):
        return _compact(definitions[reference.rpartition("/")[2]] | schema, definitions)
    if choices := [_compact(each, definitions) for each in schema.pop("anyOf", ()) if each.get("type") != "null"]:
        return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | schema
    if "properties" in schema:
        schema["properties"] = {name: _compact(each, definitions) for name, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _compact(schema["items"], definitions)
    return schema
