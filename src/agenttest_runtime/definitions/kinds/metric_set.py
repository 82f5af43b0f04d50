"""A metric set: named settings for metrics, which an agent or a suite uses."""

from typing import Any, Literal, Self

from pydantic import Field

from agenttest_runtime.definitions.base import KINDS, Definition
from agenttest_runtime.metrics.settings import Setting


@KINDS.register("metric_set")
class MetricSet(Definition):
    """Which metrics count, and their targets, ratings and parameters. Name it as an agent's or suite's `metric_set`."""

    folder = "metric_sets"
    most = 500

    name: str | None = Field(None, max_length=120)
    description: str | None = Field(None, max_length=1000)
    basis: Literal["metrics", "mean_opinion_score", "both"] | None = Field(
        None, description="What the verdict rests on: the other metrics that are on, the mean opinion score, or both."
    )
    metrics: dict[str, Setting] = Field({}, description="By metric, or by group such as `default`.")

    def before_saving(self, workspace: Any, agent: str, name: str, by_assistant: bool) -> Self:
        from agenttest_runtime.metrics.selecting import Selector

        Selector(workspace, agent).select([], [], self)
        return self
