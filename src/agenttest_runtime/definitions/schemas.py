"""JSON Schemas of the definition files, for editors and assistants."""

from typing import Any

from agenttest_runtime.definitions.base import KINDS


def schema_of(kind: str) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **KINDS.get(kind).model_json_schema()}
