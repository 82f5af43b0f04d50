"""What grading produces, and the rules that turn it into a verdict."""

from collections.abc import Iterable
from datetime import datetime
from math import comb
from typing import Any, Literal

from pydantic import Field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import Blame
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import Record, now

Status = Literal["failed", "error", "invalid", "incomplete", "passed"]
WORST_FIRST: tuple[Status, ...] = ("failed", "error", "invalid", "incomplete", "passed")


class Evidence(Record):
    turn: int | None = Field(default=None, description="An index into the call's turns.")
    tool_call: int | None = Field(default=None, description="An index into the call's tool calls.")
    quote: str | None = None
    at_ms: int | None = None
    end_ms: int | None = None


class Outcome(Record):
    """The result of one thing that counts toward the verdict."""

    kind: Literal["check", "criterion", "metric", "fact"] = "check"
    name: str = ""
    status: Literal["passed", "failed", "not_applicable", "incomplete"]
    reason: str
    blame: Blame | None = None
    evidence: list[Evidence] = []
    graded_by: str = "code"
    details: dict[str, Any] = {}


class MetricResult(Record):
    """A measurement. It counts toward the verdict only through an `Outcome`."""

    value: bool | int | float | str | None = None
    unit: str | None = None
    status: Literal["passed", "failed", "info", "not_applicable", "not_graded"]
    rating: str | None = None
    target: str | None = None
    score: float | None = Field(default=None, description="For a rated quality: from 0, the worst, to 1.")
    reason: str = ""
    method: str = ""
    version: str | None = Field(default=None, description="For a custom metric: the version that gave this.")
    evidence: list[Evidence] = []
    details: dict[str, Any] = {}


class Grade(Record):
    """One grading of a call. Grades are only ever added, and the newest stands."""

    status: Status = "incomplete"
    blame: Blame | None = None
    reason: str = ""
    outcomes: list[Outcome] = []
    metrics: dict[str, MetricResult] = {}
    score: float | None = Field(default=None, description="The call's overall score, from 0 to 100.")
    added_gates: tuple[str, ...] = Field(default=(), description="What was made to count when it was graded again.")
    usage: Usage = Field(default_factory=Usage)
    graded_at: datetime = Field(default_factory=now)

    def decide(self, call: Call) -> None:
        """Set the verdict from the outcomes."""
        first = {outcome.status: outcome for outcome in reversed(self.outcomes)}
        if call.trouble:
            self.status, self.blame, self.reason = "error", call.trouble.blame, call.trouble.reason
        elif failed := first.get("failed"):
            self.status, self.blame, self.reason = "failed", failed.blame or "agent", failed.reason
        elif waiting := first.get("incomplete"):
            self.status, self.blame, self.reason = "incomplete", waiting.blame or "judge", waiting.reason
        elif "passed" not in first:
            self.status, self.blame = "invalid", "test"
            self.reason = "Nothing that counts applied to this call. Add a check or a criterion."
        else:
            self.status, self.blame, self.reason = "passed", None, ""
        self.score = self._overall() if self.status in ("passed", "failed") and "incomplete" not in first else None

    def _overall(self) -> float:
        """The mean of all that counts and of the built-in rated qualities. What has no rating scores 1 or 0."""
        rated = {name: result for name, result in self.metrics.items() if result.score is not None}
        points = {name: result.score or 0.0 for name, result in rated.items() if result.version is None}
        for index, outcome in enumerate(self.outcomes):
            if outcome.kind == "metric" and outcome.name in rated:
                points[outcome.name] = rated[outcome.name].score or 0.0
            elif outcome.status != "not_applicable":
                points[f"#{index}"] = float(outcome.status == "passed")
        return round(100 * sum(points.values()) / len(points), 1)


def roll_up(statuses: Iterable[str]) -> Status:
    """The worst of several statuses. Nothing at all is not a pass."""
    present = set(statuses)
    return next((status for status in WORST_FIRST if status in present), "incomplete")


def pass_hat_k(passed: int, attempts: int, k: int) -> float:
    """The chance that k attempts, drawn from these without replacement, all pass."""
    return comb(passed, k) / comb(attempts, k)
