"""An HTTP request as a definition describes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from agenttest_runtime.definitions.base import Json, Model, matching
from agenttest_runtime.templates import names_in

Method = Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda text: str(text).upper())]
Url = Annotated[str, matching(r"(?i)https?://\S+", "is not a URL. Start it with http:// or https://")]


class HttpRequest(Model):
    """The URL, headers and body may hold `{{placeholders}}` and `{{secret.NAME}}`."""

    method: Method = "POST"
    url: Url
    headers: dict[str, str] = {}
    body: Json = Field(None, description="Sent as JSON, unless `encoding` says otherwise.")
    encoding: Literal["json", "form", "multipart", "text"] = "json"
    basic_auth: str | None = Field(None, description="user:password, sent as the Authorization header.")
    timeout: float = Field(30, gt=0, le=600, description="Seconds until the whole response must have arrived.")

    @model_validator(mode="after")
    def _body_suits_encoding(self) -> Self:
        if self.encoding in ("form", "multipart") and not isinstance(self.body, dict | None):
            raise ValueError(f"A {self.encoding} body is a set of fields. Write it like {{name: value}}")
        return self

    @property
    def placeholders(self) -> set[str]:
        """The names in all that is sent."""
        return names_in(self.templates)

    @property
    def templates(self) -> list[Any]:
        return [self.url, self.headers, self.basic_auth, None if self.method == "GET" else self.body]
