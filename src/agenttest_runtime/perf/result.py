"""What a load test measured. It is the `data` of a run whose kind is "perf", and is saved while the run goes on.

Times are milliseconds unless a name ends in `_s`, and rates are percentages. What was not measured is None.
"""

from typing import Literal

from pydantic import Field

from agenttest_runtime.errors import Blame
from agenttest_runtime.grading.results import Status
from agenttest_runtime.record import Record

PhaseName = Literal["preparing", "ramp_up", "hold", "drain", "finalizing"]


class Phase(Record):
    name: PhaseName
    start_s: float = Field(description="From the first call.")
    end_s: float | None = Field(default=None, description="None while it lasts.")


class Timeline(Record):
    """The whole test, as columns with one value for each second from the first call."""

    step_s: int = Field(default=1, description="More than 1 only in a reply that was shortened for an assistant.")
    target: list[int] = []
    connected: list[int] = []
    ringing: list[int] = []

    @property
    def in_flight(self) -> list[int]:
        return [connected + ringing for connected, ringing in zip(self.connected, self.ringing, strict=True)]


class Percentiles(Record):
    p50: float | None = None
    p90: float | None = None
    p95: float | None = None
    p99: float | None = None
    samples: int = 0


class Hold(Record):
    """The hold, which is the only phase that is scored. Its calls count even if they end in the drain."""

    average_concurrency: float | None = None
    seconds_below_target: float = 0
    capacity_rejections: int = 0
    connection_reliability: float | None = Field(default=None, description="Of calls that connected or did not.")
    conversation_reliability: float | None = Field(default=None, description="Of connected calls that have ended.")
    calls: int = Field(default=0, description="The calls that the latency samples came from.")
    calls_without_response: int = 0
    succeeded: int = 0
    failed: int = Field(default=0, description="Calls that did not connect or ended abnormally, unless through us.")
    timed_out: int = Field(default=0, description="Of those that failed, the calls that waited in vain for a reply.")
    failed_on_our_side: int = 0
    stalled: float | None = Field(default=None, description="The share of call time from a last reply to a failure.")


class Outcomes(Record):
    """Every call of the whole test. `submitted` and `connected` are totals, and a call has one of the others."""

    submitted: int = 0
    dispatch_failed: int = 0
    not_connected: int = 0
    connected: int = 0
    ended_normally: int = 0
    ended_abnormally: int = 0
    ended_by_test: int = 0
    still_active: int = 0


class Group(Record):
    """The calls that started while between `low` and `high` calls were active."""

    low: int
    high: int
    calls: int = 0
    completed: int = Field(default=0, description="The calls that the rates are of: not those that we ended or broke.")
    success_rate: float | None = None
    drop_rate: float | None = None
    connect_ms: float | None = None
    first_response_ms: float | None = None
    latency_ms: Percentiles = Field(default_factory=Percentiles)
    least_p95_ms: float | None = Field(default=None, description="P95, less all that may be our own lateness.")
    outgrown: bool = Field(default=False, description="Its latency includes replies from after the load had risen.")
    duration_ms: float | None = None
    errors: dict[str, int] = Field(default={}, description="How many calls ended badly, by reason.")
    cost_usd: float | None = Field(default=None, description="The average for a call.")
    low_confidence: bool = Field(default=False, description="Too few calls or samples to count toward findings.")

    @property
    def label(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low}-{self.high}"


class Finding(Record):
    kind: Literal["breaking_point", "latency_degradation", "drop_rate_alert", "safe_operating_capacity"]
    text: str
    group: str | None = Field(default=None, description="The label of the group that it names.")
    value: float | None = None
    blame: Blame | None = Field(default=None, description="Whose trouble it is. None for a finding that is no fault.")


class Lateness(Record):
    """How far behind its own schedule our side ran."""

    late_ms: Percentiles = Field(default_factory=Percentiles)
    bottleneck: bool = Field(default=False, description="We were the bottleneck, so no latency is the agent's fault.")
    note: str | None = None


class PassMark(Record):
    name: str
    passed: bool
    reason: str
    blame: Blame | None = None

    @property
    def status(self) -> Status:
        """A mark that was missed through no fault of the agent's proves nothing about it."""
        return "passed" if self.passed else "failed" if self.blame in (None, "agent") else "incomplete"


class PerfResult(Record):
    status: Status | None = Field(default=None, description="The verdict, once the test has ended.")
    target: int
    hold_seconds: float
    phase: PhaseName = "preparing"
    phases: list[Phase] = []
    stage: str = Field(default="", description="Where the test stands, or how it ended, in a sentence.")
    stopped: str | None = Field(default=None, description="Why it stopped early.")
    ramp_timed_out: bool = False
    peak: int = Field(default=0, description="The most calls that were in flight at once.")
    load_achieved: float | None = Field(default=None, description="The share of the hold at 90% of the target or more.")
    latency_ms: Percentiles = Field(default_factory=Percentiles, description="The agent's replies during the hold.")
    hold: Hold = Field(default_factory=Hold)
    outcomes: Outcomes = Field(default_factory=Outcomes)
    reasons: dict[str, int] = Field(default={}, description="How many calls failed or ended abnormally, by reason.")
    details: dict[str, str] = Field(default={}, description="For each reason, what the first such call reported.")
    left_out: dict[str, str] = Field(default={}, description="Tests that cannot run on this connection, and why.")
    call_minutes: float = 0
    cost_usd: float | None = None
    groups: list[Group] = []
    findings: list[Finding] = []
    pass_marks: list[PassMark] = []
    lateness: Lateness = Field(default_factory=Lateness)
    timeline: Timeline = Field(default_factory=Timeline)
