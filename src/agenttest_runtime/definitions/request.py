"""An HTTP request as a definition describes it."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from agenttest_runtime.definitions.base import Json, Model, matching

Method = Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda text: str(text).upper())]
Url = Annotated[str, matching(r"(?i)https?://\S+", "is not a URL. Start it with http:// or https://")]


class HttpRequest(Model):
    """The URL, headers and body may hold `{{placeholders}}` and `{{secret.NAME}}`."""

    method: Method = "POST"
    url: Url
    headers: dict[str, str] = {}
    body: Json = Field(None, description="Sent as JSON.")
    timeout: float = Field(30, gt=0, le=600, description="Seconds until the whole response must have arrived.")
