"""A comparison, as it is returned."""

from typing import Literal

from pydantic import Field

from agenttest_runtime.record import Record
from agenttest_runtime.reports.plain import number

Kind = Literal["newly_failing", "unchecked", "flaky", "still_failing", "fixed", "added", "not_run"]

KINDS: dict[Kind, str] = {
    "newly_failing": "newly failing",
    "unchecked": "not checked",
    "flaky": "flaky",
    "still_failing": "still failing",
    "fixed": "fixed",
    "added": "new and passing",
    "not_run": "only in the baseline",
}
VERDICTS = {
    "worse": "worse",
    "better": "better",
    "changed": "changed",
    "small": "too small to matter",
    "noise": "within noise",
    "too_few": "too few to say",
}


class Change(Record):
    test: str
    via: str | None = Field(default=None, description="Given where more than one connection is compared.")
    variant: str | None = None
    change: Kind
    before: str | None = Field(default=None, description="Attempts passed, of those judged, as 2/3.")
    after: str | None = None
    note: str | None = None
    call_id: str | None = Field(default=None, description="The worst of the later attempts.")
    reason: str | None = None


class MetricChange(Record):
    metric: str
    unit: str | None = None
    before: float
    after: float
    change: float
    low: float | None = Field(default=None, description="All the intervals of a comparison hold together at 95%.")
    high: float | None = None
    verdict: Literal["worse", "better", "changed", "small", "noise", "too_few"]

    @property
    def described(self) -> str:
        interval = "" if self.low is None else f" ({number(self.low, sign='+')} to {number(self.high, sign='+')})"
        return number(self.change, "points" if self.unit == "%" else self.unit, "+") + interval


class Comparison(Record):
    status: Literal["passed", "failed", "incomplete"] = Field(description="Failed only by a regression.")
    agent: str
    before: str
    after: str
    summary: str
    counts: dict[str, int]
    metrics: list[MetricChange] = []
    tests: list[Change] = Field(default=[], description="Worst first. Those that pass on both sides are left out.")
    next_cursor: str | None = None

    @property
    def headline(self) -> str:
        return {"passed": "no regression", "failed": "regression", "incomplete": "not fully checked"}[self.status]
