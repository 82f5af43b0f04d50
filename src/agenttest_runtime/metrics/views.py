"""What operations on metrics return. Every client imports this, so it imports little."""

from typing import Any

from pydantic import Field

from agenttest_runtime.record import Record


class MetricInfo(Record):
    id: str
    family: str = "Custom"
    description: str = ""
    unit: str | None = None
    judged: bool = False
    needs: list[str] | None = None
    target: str | None = None
    bands: dict[str, str] | None = None
    parameters: dict[str, str] | None = Field(default=None, description="Each with its default, as JSON.")
    not_applicable: str | None = None
    groups: list[str] | None = None
    version: str | None = None
    tests: int | None = Field(default=None, description="For a custom metric: how many tests name it.")
    warnings: list[str] | None = None


class SuggestedMetrics(Record):
    metrics: list[dict[str, Any]] = Field(description="Each as write_definition takes it, with kind `metric`.")
    outdated: bool = Field(default=False, description="The prompt or profiles have changed since. Pass refresh.")
