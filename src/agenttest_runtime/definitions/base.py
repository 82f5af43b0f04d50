"""What every definition model is built from."""

import hashlib
import json
import math
import re
from functools import cache
from typing import Annotated, Any, ClassVar, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    StringConstraints,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from agenttest_runtime.errors import DefinitionError, nearest, shorten
from agenttest_runtime.registry import Registry

JSON_SCALAR = re.compile(r"(?:true|false|null|-?(?:0|[1-9][0-9]{0,400})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)\Z")


class Plain(str):
    """An unquoted YAML scalar. The field that receives it decides whether it is text, a number or a boolean."""

    __slots__ = ()


def as_json(value: Any) -> Any:
    """A free-form value, in which only what JSON would read as a number, boolean or null is one."""
    if isinstance(value, Plain):
        parsed = json.loads(value) if JSON_SCALAR.match(value) else str(value)
        return str(value) if isinstance(parsed, float) and math.isinf(parsed) else parsed
    if isinstance(value, dict):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    return value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("This is blank. Write some text")
    return text


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, OSError, ValueError:
        raise ValueError(f"'{shorten(name, 60)}' is not a time zone. Write it like Europe/London") from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]
Json = Annotated[Any, BeforeValidator(as_json)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(as_json)]
NotBlank = AfterValidator(_not_blank)
Name = Annotated[str, StringConstraints(min_length=1, max_length=64)]


def matching(pattern: str, advice: str) -> AfterValidator:
    """Text that must match a pattern, with words for the user in place of the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"'{shorten(text, 60)}' {advice}")
        return text

    return AfterValidator(check)


class Model(BaseModel):
    """Something users write. An unknown key is an error, and a key left empty takes its default."""

    __test__: ClassVar[bool] = False  # keeps pytest from collecting models whose names start with Test

    model_config = ConfigDict(
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=False,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        data = cls.from_shorthand(data)
        if not isinstance(data, dict):
            return data
        keys, never_null = _keys(cls)
        for key in data:
            if key not in keys:
                advice = _belongs_under(cls, key) or nearest(str(key), keys)
                if len(data) == 1 and (" " in str(key) or not str(key).islower()):
                    advice = f"Put text that holds a colon in quotes. {advice}"
                message = f"Unknown key '{shorten(str(key), 60)}'. {advice}"
                raise PydanticCustomError("unknown_key", "{message}", {"key": key, "message": message})
        return {key: value for key, value in data.items() if value is not None or key not in never_null}

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        """Turn a shorter way of writing this model into its keys."""
        return data

    def dump(self) -> dict[str, Any]:
        """The keys that were written, as JSON values."""
        return self.model_dump(mode="json", exclude_unset=True)

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


@cache
def _keys(model: type[Model]) -> tuple[frozenset[str], frozenset[str]]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    return frozenset(fields), frozenset(key for key, field in fields.items() if field.default is not None)


def _belongs_under(model: type[Model], key: Any) -> str | None:
    for name, field in model.model_fields.items():
        if isinstance(inner := field.annotation, type) and issubclass(inner, Model) and key in _keys(inner)[0]:
            return f"It belongs under '{name}': indent it there."
    return None


def canonical(data: Any) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"))


def content_hash(data: Any) -> str:
    """Names a JSON value by its content."""
    return hashlib.sha256(canonical(data).encode()).hexdigest()[:24]


class ByType:
    """Annotates a field whose model is chosen from a registry by the value's `type` key."""

    def __init__(self, registry: Registry[Any]) -> None:
        self._registry = registry

    def _validate(self, data: Any) -> Any:
        if isinstance(data, Model):
            return data
        if not isinstance(data, dict) or not isinstance(data.get("type"), str):
            raise ValueError(f"This needs a 'type' key, one of: {', '.join(sorted(self._registry.all()))}")
        try:
            model = self._registry.get(data["type"])
        except DefinitionError as error:
            raise PydanticCustomError("unknown_key", "{message}", {"key": "type", "message": str(error)}) from None
        return model.model_validate(data)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(Model.dump)
        return core_schema.no_info_plain_validator_function(self._validate, serialization=dump)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        choices = []
        for name, model in sorted(self._registry.all().items()):
            model.model_rebuild()
            choices.append(
                {"allOf": [handler(model.__pydantic_core_schema__), {"properties": {"type": {"const": name}}}]}
            )
        return {"anyOf": choices}


class Definition(Model):
    """A whole file. `folder` is where files of its kind live, under the agent's folder."""

    folder: ClassVar[str]
    most: ClassVar[int] = 10_000

    def before_saving(self, workspace: Any, agent: str, name: str, by_assistant: bool) -> Self:
        """The definition as it should be saved. Raise `DefinitionError` to refuse it."""
        return self

    def warning(self, workspace: Any, agent: str) -> str | None:
        """What whoever saves it should know."""
        return None


KINDS: Registry[type[Definition]] = Registry("kind of definition", "agenttest_runtime.definitions.kinds")
