"""A load test as people and assistants read it."""

from math import ceil
from typing import Self

from pydantic import Field

from agenttest_runtime.perf.result import Finding, Outcomes, Percentiles, PerfResult
from agenttest_runtime.runs.summary import RunSummary

POINTS_SHOWN = 20


class LoadSummary(RunSummary):
    """The headline figures. `data` has the whole `PerfResult`."""

    phase: str = "preparing"
    load_achieved: float | None = None
    latency_ms: Percentiles = Field(default_factory=Percentiles)
    outcomes: Outcomes = Field(default_factory=Outcomes)
    findings: list[Finding] = []

    @classmethod
    def of(cls, run: RunSummary, most_bytes: int | None = None) -> Self:
        result = PerfResult.model_validate(run.data)
        headline = {name: getattr(result, name) for name in cls.model_fields.keys() - RunSummary.model_fields.keys()}
        summary = cls(**dict(run) | headline)
        if run.status == "running":
            summary.summary = f"{result.stage} Call get_run with wait_seconds for the rest."
        else:
            summary.summary = result.stage if result.status else "It was interrupted. This is what it had measured."
        if most_bytes:
            summary._shorten(result, {*headline, "stage", "status"}, most_bytes)
        return summary

    def _shorten(self, result: PerfResult, repeated: set[str], most_bytes: int) -> None:
        line = result.timeline
        line.step_s = step = max(1, ceil(len(line.target) / POINTS_SHOWN))
        line.target, line.connected, line.ringing = line.target[::step], line.connected[::step], line.ringing[::step]
        self.data = result.model_dump(mode="json", exclude=repeated, exclude_none=True)
        for name in ("left_out", "details", "timeline", "groups"):
            if len(self.model_dump_json(exclude_none=True).encode()) > most_bytes:
                del self.data[name]
                self.note = "Some of the data did not fit. The run's report, or a limit, gives all of it."
