"""A suite: a named selection of tests, and the variants to run them in."""

from typing import Self

from pydantic import Field, model_validator

from agenttest_runtime.definitions.base import KINDS, Definition
from agenttest_runtime.definitions.kinds.test import Names


@KINDS.register("suite")
class Suite(Definition):
    """The tests that it lists and those with any of its tags. With neither, every test."""

    folder = "suites"

    name: str | None = Field(None, max_length=120)
    description: str | None = Field(None, max_length=1000)
    tests: Names = []
    tags: Names = []
    voices: Names = []
    noises: Names = []
    personas: Names = []
    profile: str | None = None
    validation: str | None = None
    metrics: Names = Field([], description="Metrics to report beside the default ones, custom metrics included.")
    gate: Names = Field([], description="Metrics that count toward the verdict, or 'default'.")
    metric_set: str | None = Field(None, description="The named set of metric settings to use.")

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.model_fields_set & {"tests", "tags"} and not (self.tests or self.tags):
            raise ValueError("The suite lists nothing. Name tests or tags, or leave both keys out to run every test")
        return self
