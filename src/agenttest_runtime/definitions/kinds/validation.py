"""A data validation: the facts that an agent may state, and where the true values are."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from agenttest_runtime.definitions.base import KINDS, Definition, Json, Model, Name, matching
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.jsonpath import JsonPath
from agenttest_runtime.templates import PLACEHOLDER, as_text

MAX_FACTS = 100

Word = Annotated[str, matching(r"[\w-]{1,64}", "is not a name. Use letters, digits, _ and -")]


class Variable(Model):
    """Fills {{name}} in the endpoints."""

    name: Word
    source: Literal["static", "secret", "test_profile", "test_variable"]
    value: Json = Field(None, description="For `static`.")
    secret: Word | None = Field(None, description="For `secret`: its name. By default the variable's, in capitals.")
    profile_field: str | None = Field(None, description="For `test_profile`. By default the variable's name.")
    description: str | None = None

    @model_validator(mode="after")
    def _value_if_static(self) -> Self:
        if self.source == "static" and self.value is None:
            raise ValueError("A static variable needs a `value`")
        if self.source != "static" and self.value is not None:
            raise ValueError("Only a static variable has a `value`. A secret is set as AGENTTEST_SECRET_<NAME>")
        return self


class Mapping(Model):
    """One fact, and the path to its true value."""

    label: Name
    json_path: JsonPath
    description: str | None = Field(None, max_length=1000, description="What the value means.")
    called: list[Name] = Field([], max_length=20, description="Other words that the agent uses for this fact.")
    options: list[Name] = Field([], max_length=50, description="The values that a status can have.")


Mappings = Annotated[list[Mapping], Field(min_length=1)]


class Endpoint(HttpRequest):
    """A read-only lookup."""

    name: Name
    method: Annotated[Literal["GET", "POST"], BeforeValidator(lambda text: str(text).upper())] = "GET"
    expected_status: list[int] = Field([200], min_length=1)
    validation_mappings: Mappings


class ToolResult(Model):
    """Facts whose true values are in what a tool returned during the call."""

    tool: str
    validation_mappings: Mappings


@KINDS.register("validation")
class Validation(Definition):
    """Checks what the agent states against read-only lookups, or against the call's own tool results."""

    folder = "validations"

    name: str | None = Field(None, max_length=120)
    description: str | None = Field(None, max_length=1000)
    default: bool = Field(False, description="The one that a dry run takes when none is named.")
    variables: list[Variable] = Field([], max_length=50)
    endpoints: list[Endpoint] = Field([], max_length=20)
    tool_results: list[ToolResult] = Field([], max_length=20)
    fetch_budget_seconds: float = Field(60, gt=0, le=600, description="For all the lookups of one call together.")

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        """A URL may start with a static variable, which is then its base and is not escaped."""
        if not isinstance(data, dict) or not all(isinstance(data.get(k), list) for k in ("variables", "endpoints")):
            return data
        bases = {
            each.get("name"): as_text(each.get("value"))
            for each in data["variables"]
            if isinstance(each, dict) and each.get("source") == "static" and isinstance(each.get("name"), str)
        }

        def with_base(endpoint: Any) -> Any:
            start = PLACEHOLDER.match(str(endpoint.get("url"))) if isinstance(endpoint, dict) else None
            if start is None or start[1] not in bases:
                return endpoint
            return endpoint | {"url": bases[start[1]].rstrip("/") + endpoint["url"][start.end() :]}

        return data | {"endpoints": [with_base(endpoint) for endpoint in data["endpoints"]]}

    @model_validator(mode="after")
    def _usable(self) -> Self:
        sources: list[Endpoint | ToolResult] = [*self.endpoints, *self.tool_results]
        labels = [mapping.label for source in sources for mapping in source.validation_mappings]
        if not labels:
            raise ValueError("A validation needs `endpoints` or `tool_results`")
        if len(labels) > MAX_FACTS:
            raise ValueError(f"A validation holds at most {MAX_FACTS} facts. Split it")
        for what, names in (("facts", labels), ("variables", [variable.name for variable in self.variables])):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"Two {what} are named '{name}'. Rename one")
        return self
