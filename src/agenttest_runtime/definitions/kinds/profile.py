"""A test profile: the data that a test runs with."""

import json
import re
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from agenttest_runtime.definitions.base import JSON_SCALAR, KINDS, Definition, as_json, matching
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.templates import as_text

MAX_ROWS = 10_000
MAX_FIELDS = 200

FieldType = Literal["text", "number", "boolean", "date", "email", "phone", "url", "json"]
Key = Annotated[str, matching(r"[\w.-]{1,64}", "is not a field's name. Use letters, digits, _ and -")]
Values = Annotated[dict[Key, Any], Field(max_length=MAX_FIELDS)]


def _number(text: str) -> Any:
    if not (JSON_SCALAR.match(text) and text[-1].isdecimal()):
        raise ValueError
    return json.loads(text)


def _like(pattern: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError
        return text

    return read


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "text": (str, "text"),
    "number": (_number, "a number, like 1250.5"),
    "boolean": (lambda text: ("false", "no", "true", "yes").index(text.lower()) > 1, "true or false"),
    "date": (lambda text: date.fromisoformat(text).isoformat(), "a date, like 2027-03-21"),
    "email": (_like(r"[^@\s]+@[^@\s.]+\.[^@\s]+"), "an email address"),
    "phone": (_like(r"\+?[0-9(][0-9 ().-]{2,24}"), "a phone number"),
    "url": (_like(r"https?://\S+"), "a URL that starts with http:// or https://"),
}


@KINDS.register("profile")
class Profile(Definition):
    """Values for {{profile.key}}. With rows, a test runs once for each row."""

    folder = "profiles"

    name: str | None = Field(None, max_length=120)
    description: str | None = Field(None, max_length=1000)
    default: bool = Field(False, description="Tests that name no profile use this one.")
    fields: dict[Key, FieldType] = Field({}, description="Types. Any other value is typed as it is written.")
    values: Values = Field({}, description="The values, or with rows those that a row need not give.")
    rows: list[Values] = Field([], max_length=MAX_ROWS)

    @model_validator(mode="after")
    def _typed(self) -> Self:
        if not self.values and not self.rows:
            raise ValueError("A profile needs values or rows. Add some")
        if self.values:
            self.values = self._read(self.values, "values")
        if self.rows:
            self.rows = [self._read(row, f"row {number}") for number, row in enumerate(self.rows, 1)]
        return self

    def _read(self, values: dict[str, Any], where: str) -> dict[str, Any]:
        typed = {}
        for key, value in values.items():
            if value is None:
                continue
            read, wanted = _READERS.get(self.fields.get(key, "json"), (None, ""))
            try:
                typed[key] = read(as_text(value)) if read else as_json(value)
            except ValueError:
                raise ValueError(f"In {where}, {key} is '{shorten(as_text(value), 60)}'. Write {wanted}") from None
        return typed

    @property
    def keys(self) -> set[str]:
        return set(self.values).union(*self.rows)

    def before_saving(self, workspace: Any, agent: str, name: str, by_assistant: bool) -> Self:
        for other, loaded in workspace.read_all(Profile, agent).items() if self.default else ():
            if other != name and loaded.value and loaded.value.default:
                raise DefinitionError(f"The profile '{other}' is the default already. Remove its `default` first.")
        return self
