"""The parts of an `http` connection beyond one request for each message."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agenttest_runtime.definitions.base import Model, as_json, matching
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.jsonpath import JsonPath, checked

ValueName = Annotated[
    str, matching(r"(?!secret\.)[\w.-]{1,64}", "cannot name a value. Use letters, digits, _ and -, without `secret.`")
]


def _source(where: str) -> str:
    return where if where.startswith(("header:", "cookie:")) else checked(where)


Extract = Annotated[
    dict[ValueName, Annotated[str, AfterValidator(_source)]],
    Field(description="Values to keep for later requests: a JSONPath, header:NAME or cookie:NAME for each."),
]


class SetupRequest(HttpRequest):
    extract: Extract = {}


class LoginRequest(SetupRequest):
    expires_in: Annotated[Annotated[float, Field(gt=0)] | JsonPath | None, BeforeValidator(as_json)] = Field(
        None, description="Seconds that the login lasts, or the path to them. By default $.expires_in, if it is there."
    )


class SessionRequest(SetupRequest):
    greeting: JsonPath | None = Field(None, description="What the agent says as the session opens.")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


Logins = Annotated[list[LoginRequest], BeforeValidator(_listed, LoginRequest | list[LoginRequest])]
Sessions = Annotated[list[SessionRequest], BeforeValidator(_listed, SessionRequest | list[SessionRequest])]


class Retry(Model):
    """A caller's message is sent again only if it never left, or with `resend`."""

    times: int = Field(2, ge=0, le=10)
    wait: float = Field(0.5, ge=0, le=60, description="Seconds before the first retry. It doubles each time.")
    statuses: list[int] = [429, 502, 503, 504]
    resend: bool = Field(False, description="The agent may get a message twice, say because it has an idempotency key.")


class Stream(Model):
    """How the events of a streamed answer make one reply."""

    event: str | None = Field(None, description="Take text only from events of this name.")
    pieces: Literal["append", "replace"] = Field("append", description="`replace` if each holds all the text so far.")
    until: str | None = Field(None, description="The name or data of the last event. A stream that lacks it broke.")


class Upload(Model):
    """How the files of a caller's step are sent: as parts of the chat request, or each in a request before it."""

    field: str = "file"
    request: HttpRequest | None = None
    id: JsonPath | None = Field(None, description="In that request's answer, the value for the list {{file_ids}}.")

    @model_validator(mode="after")
    def _id_of_a_request(self) -> Self:
        if self.id and not self.request:
            raise ValueError("id is read from the answer to an upload request. Add `request`, or remove `id`")
        return self
