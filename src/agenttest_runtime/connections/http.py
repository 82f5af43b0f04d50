"""The `http` connection: a deployed agent behind an HTTP endpoint."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from agenttest_runtime.connections.base import CONNECTIONS, Abilities, Connection
from agenttest_runtime.definitions.base import Json
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.endpoints.profile import Extract, Logins, Retry, Sessions, Stream, Upload, ValueName
from agenttest_runtime.endpoints.replies import ReplyPaths
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.jsonpath import JsonPath
from agenttest_runtime.templates import names_in

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope

_OPENAI = {"body": {"messages": "{{history}}"}, "reply": "$.choices[0].message.content"}
_OURS = {"message", "keypad", "history", "turn", "conversation_id", "caller_number", "files", "file_ids"}


@CONNECTIONS.register("http")
class HttpSpec(ReplyPaths, HttpRequest):
    """A deployed agent behind an HTTP endpoint that answers in JSON, in text or as a stream of events."""

    body: Json = Field(
        {"message": "{{message}}", "conversation_id": "{{conversation_id}}"},
        description="Takes {{message}}, {{keypad}}, {{conversation_id}}, {{history}}, {{vars.name}} and more.",
    )
    format: Literal["json", "text", "openai"] = Field("json", description="A stream is told by its content type.")
    stream: Stream | None = None
    values: dict[ValueName, Json] = Field({}, description="Placeholders of your own, filled once a conversation.")
    login: Logins = Field([], max_length=10, description="Requests made once a run, and again when they expire.")
    renew_on: list[int] = Field([401], description="Statuses with which the server refuses an expired login.")
    session: Sessions = Field([], max_length=10, description="Requests made before each conversation.")
    extract: Extract = {}
    retry: Retry | None = None
    upload: Upload | None = None
    files: JsonPath | None = Field(None, description="The files in a reply, as URLs or base64. They are downloaded.")

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        return _OPENAI | data if isinstance(data, dict) and data.get("format") == "openai" else data

    @model_validator(mode="after")
    def _usable(self) -> Self:
        kept = [*self.values, *self.extract, *(name for step in (*self.login, *self.session) for name in step.extract)]
        if taken := _OURS.intersection(kept):
            raise ValueError(f"{{{{{taken.pop()}}}}} is filled by agenttest. Give your own value another name")
        if any(name.startswith("secret.") for name in names_in(self.values)):
            raise ValueError("A secret cannot go through `values`. Write {{secret.NAME}} in the request itself")
        if self.upload and not self.upload.request and (self.method == "GET" or not isinstance(self.body, dict)):
            raise ValueError("Files go as parts beside the body's fields. Use POST with fields, or an upload `request`")
        return self

    @cached_property
    def named(self) -> set[str]:
        return self.placeholders

    @cached_property
    def setup_secrets(self) -> set[str]:
        steps = (*self.login, *self.session)
        return {name for step in steps for name in step.placeholders if name.startswith("secret.")}

    @cached_property
    def plain(self) -> bool:
        """Whether one request for each message is all that it needs."""
        more = self.values or self.login or self.session or self.extract or self.retry or self.upload or self.files
        return not more and "files" not in self.named

    def abilities(self, case: Case) -> Abilities:
        can = super().abilities(case)
        return replace(can, takes_files=True) if self.upload or "files" in self.named else can

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        if self.named.isdisjoint(("message", "history")):
            place = "URL" if self.method == "GET" else "body"
            return [f"The connection '{case.via}' never sends the caller's words. Put {{{{message}}}} in its {place}."]
        if not self.plain:
            from agenttest_runtime.endpoints.files import upload_path

            try:
                for name in (name for step in case.test.caller.script for name in step.files):
                    upload_path(scope.runtime.workspace, case.agent_name, name)
            except AgentTestError as error:
                return [str(error)]
        return []

    def connect(self, attempt: Attempt) -> Connection:
        if self.plain:
            from agenttest_runtime.endpoints.chat import HttpConnection

            return HttpConnection(self, attempt)
        from agenttest_runtime.endpoints.phases import ProfileConnection

        return ProfileConnection(self, attempt)

    def destination(self) -> str:
        return self.url
