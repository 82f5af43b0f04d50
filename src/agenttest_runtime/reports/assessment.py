"""The go-live assessment, as it is returned."""

from typing import Literal

from pydantic import Field

from agenttest_runtime.record import Record

Level = Literal["high", "medium", "low"]


class Dimension(Record):
    name: str
    weight: int
    score: float | None = Field(default=None, description="From 0 to 100. None where nothing measured it.")
    passed: int = 0
    total: int = 0


class Coverage(Record):
    name: str
    covered: int
    total: int
    missing: list[str] = Field(description="The first few.")


class Risk(Record):
    severity: Level
    text: str
    next_step: str
    call_id: str | None = None
    run_id: str | None = None


class Advice(Record):
    strengths: list[str] = []
    recommendations: list[str] = []


class Assessment(Advice):
    agent: str
    version: str
    verdict: Literal["green", "yellow", "red"]
    summary: str
    score: float | None = Field(description="From 0 to 100. None where no attempt was judged.")
    confidence: Level
    tests: int = Field(description="The tests that have a judged attempt.")
    attempts: int
    pass_rate: float | None = Field(default=None, description="From 0 to 100, with each test counting equally.")
    pass_rate_interval: tuple[float, float] | None = None
    dimensions: list[Dimension]
    coverage: list[Coverage]
    risks: list[Risk]
    advised_by: str | None = Field(default=None, description="The model behind the strengths and recommendations.")
    note: str | None = None

    @property
    def headline(self) -> str:
        if self.verdict == "yellow":
            return "not enough evidence" if self.confidence == "low" else "not ready yet"
        return "ready to go live" if self.verdict == "green" else "do not go live"
