"""A test: one conversation to hold, and what must be true of it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from agenttest_runtime.definitions.base import KINDS, ByType, Definition, Name, NotBlank
from agenttest_runtime.definitions.caller import CallerSpec
from agenttest_runtime.definitions.tools import Stub
from agenttest_runtime.grading.check import CHECKS, Check

MAX_CHECKS = 100

Names = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value, str | list[str])
]


@KINDS.register("test")
class Test(Definition):
    """A conversation to hold with the agent, and what must be true of it."""

    folder = "tests"

    name: Annotated[str, Field(max_length=120), NotBlank]
    description: str | None = Field(None, max_length=1000)
    tags: Names = []
    caller: CallerSpec
    variables: dict[Name, Annotated[str, Field(max_length=512)]] = Field(
        {}, max_length=20, description="Values that a workflow passed in, read as {{vars.name}}."
    )
    tools: dict[str, Stub] = Field({}, description="How each tool answers. Any other answers with an empty result.")
    checks: list[Annotated[Check, ByType(CHECKS)]] = Field([], max_length=MAX_CHECKS)
    criteria: list[Annotated[str, Field(max_length=500), NotBlank]] = Field(
        [], max_length=20, description="Plain-language expectations, graded by the judge."
    )
    repeat: int | None = Field(None, ge=1, le=100, description="Attempts to make. Every one must pass.")
    profile: str | None = Field(None, description="The test profile that fills {{profile.key}}.")
    validation: str | None = Field(None, description="The data validation to run after the conversation.")
    metrics: Names = Field([], description="Metrics to report beside the default ones, custom metrics included.")
    gate: Names = Field([], description="Metrics that count toward the verdict, or 'default'.")
    expects_transfer: bool = False
    steps: list[str] = Field([], max_length=50, description="The steps that the call should follow, in order.")
    covers: str | None = Field(None, max_length=1000, description="The requirement that this test covers.")
    made_by: Literal["person", "assistant", "suggestion"] = "person"

    def before_saving(self, workspace: Any, agent: str, name: str, by_assistant: bool) -> Self:
        from agenttest_runtime.runs.validity import refuse_unusable

        refuse_unusable(self, workspace.bundle(agent))
        return self.changed(made_by="assistant") if by_assistant and self.made_by == "person" else self

    def warning(self, workspace: Any, agent: str) -> str | None:
        from agenttest_runtime.definitions.catalogue import only_reads

        real = [name for name, stub in self.tools.items() if stub.call_for_real]
        if writing := [name for name in real if not only_reads(workspace.bundle(agent), name)]:
            return f"Each attempt may change real data through {', '.join(writing)}. Remove call_for_real to stub it."
        return None

    def has_tag(self, tag: str) -> bool:
        return tag.casefold() in map(str.casefold, self.tags)
