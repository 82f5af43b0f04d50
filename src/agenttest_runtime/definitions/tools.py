"""An agent's tools, and the stubs that stand in for them in a test."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from agenttest_runtime.definitions.base import Json, JsonObject, Model, matching
from agenttest_runtime.definitions.request import HttpRequest, Url

ToolName = Annotated[str, matching(r"[A-Za-z0-9_-]{1,64}", "is not a tool name. Use up to 64 letters, digits, _ and -")]


class Tool(Model):
    name: ToolName
    description: str = ""
    parameters: JsonObject = Field({"type": "object", "properties": {}}, description="A JSON Schema.")
    http: HttpRequest | None = Field(None, description="The real request. Used only with call_for_real.")
    agent: str | None = Field(None, description="Consult this agent of the workspace, and return its answer.")
    workflow: str | None = Field(None, description="Hand the caller off to this workflow, which ends the test.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.http, self.agent, self.workflow)) > 1:
            raise ValueError("A tool takes only one of http, agent and workflow")
        return self


class McpServer(Model):
    """A server whose tools the agent has. They are stubbed like any other."""

    command: list[str] | None = Field(None, min_length=1, description="Must be listed in [allow] commands.")
    url: Url | None = None
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("An MCP server takes either a command or a url")
        return self


class Answer(Model):
    """What a stubbed tool does when it is called."""

    response: Json = None
    responses: list[Json] | None = Field(None, min_length=1, description="One for each call. The last repeats.")
    error: str | None = Field(None, min_length=1, description="Fail with this message.")
    delay: float = Field(0, ge=0, le=300, description="Seconds before it answers.")

    @property
    def given(self) -> list[str]:
        """Which ways of answering were written."""
        ways = {"response": "response" in self.model_fields_set, "responses": self.responses, "error": self.error}
        return [way for way, written in ways.items() if written]

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if len(self.given) > 1:
            raise ValueError(f"Keep only one of {' and '.join(self.given)}")
        return self


class When(Answer):
    arguments: JsonObject = Field(description="Applies when the call's arguments include these.")


class Stub(Answer):
    when: list[When] = Field([], description="The first that matches answers. Otherwise the stub's own answer does.")
    call_for_real: bool = False

    @property
    def answers(self) -> bool:
        return bool(self.given or self.when)

    @model_validator(mode="after")
    def _real_or_stubbed(self) -> Self:
        if self.call_for_real and (self.answers or self.delay):
            raise ValueError("A tool with call_for_real gives its own answer. Remove the stubbed one")
        return self
