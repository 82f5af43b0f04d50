"""A run as people and assistants read it: failures first, each with its cause and the next step."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from agenttest_runtime.errors import Blame
from agenttest_runtime.grading.results import WORST_FIRST, Status, pass_hat_k, roll_up
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import Record

if TYPE_CHECKING:
    from agenttest_runtime.store.database import Database
    from agenttest_runtime.store.runs import Attempted, RunRow

RunStatus = Status | Literal["running", "cancelled"]

_ORDER = {status: rank for rank, status in enumerate((*WORST_FIRST[:-1], "running", "cancelled", "passed"))}
_NEXT_STEP = {
    "agent": "Read the call with get_call, then fix the agent, or the test if it expects the wrong thing.",
    "caller": "Run it again, or make the caller's goal clearer.",
    "judge": "Read the call with get_call and grade it with submit_grades, or configure a judge.",
    "line": "Check the connection with check_setup, then run it again.",
    "test": "Correct the test or the set-up as the reason says, then run it again.",
}


class AttemptSummary(Record):
    call_id: str | None = Field(default=None, description="None for an attempt that the run never reached.")
    status: Status
    blame: Blame | None = None
    reason: str


class TestSummary(Record):
    __test__ = False

    test: str
    variant: str | None = None
    status: RunStatus
    passed: int
    repeat: int
    next_step: str | None = None
    attempts: list[AttemptSummary] = Field(description="Those that did not pass come first.")


class RunInfo(Record):
    run_id: str
    kind: str = "tests"
    status: RunStatus
    agent: str
    suite: str | None = None
    via: str | None = None
    version: str | None = None
    build: str | None = None
    started_at: datetime
    ended_at: datetime | None = None
    attempts_finished: int
    attempts_passed: int
    attempts_total: int
    note: str | None = None


class RunSummary(RunInfo):
    summary: str = ""
    counts: dict[str, int] = Field(default={}, description="How many tests have each status.")
    pass_k: dict[str, float] = Field(default={}, description="By k: the chance that k attempts at a test all pass.")
    usage: Usage = Field(default_factory=Usage)
    data: dict[str, Any] = Field(default={}, description="Calls in progress, or the results of another kind of run.")
    tests: list[TestSummary] = []
    next_cursor: str | None = None


def info_of(row: RunRow) -> dict[str, Any]:
    fields = {name: getattr(row, name) for name in RunInfo.model_fields if hasattr(row, name)}
    counts = {"attempts_finished": row.finished, "attempts_passed": row.passed, "attempts_total": row.total}
    return {**fields, **counts, "run_id": row.id}


@dataclass
class _Row:
    test: str
    variant: str
    repeat: int
    attempts: list[Attempted]
    status: RunStatus
    passed: int


def summarise(database: Database, run_id: str) -> Summariser:
    from agenttest_runtime.store import runs

    def work_out() -> Summariser:
        row, planned, attempts = runs.with_attempts(database, run_id)
        return Summariser(row, planned.get("entries", []), attempts)

    row = runs.get(database, run_id)
    return work_out() if row.status == "running" else database.until_results_change((run_id, row.ended_at), work_out)


class Summariser:
    """Builds models only for the tests that are asked for, since a run may have 10,000."""

    def __init__(self, run: RunRow, entries: list[tuple[str, str, int]], attempted: list[Attempted]) -> None:
        self._run = run
        by_case = defaultdict(list)
        for attempt in attempted:
            by_case[attempt[0], attempt[1]].append(attempt)
        self._rows = [
            self._row(test, variant, repeat, by_case.get((test, variant), [])) for test, variant, repeat in entries
        ]
        self._rows.sort(key=lambda row: _ORDER[row.status])

    def _row(self, test: str, variant: str, repeat: int, attempts: list[Attempted]) -> _Row:
        statuses = [attempt[4] for attempt in attempts if not (attempt[7] and self._run.status == "cancelled")]
        status: RunStatus = roll_up(statuses)
        if len(statuses) < repeat and status not in ("failed", "error"):
            status = self._run.status if self._run.status in ("running", "cancelled") else "error"  # type: ignore[assignment]
        return _Row(test, variant, repeat, attempts, status, statuses.count("passed"))

    def header(self) -> RunSummary:
        run, rows = self._run, self._rows
        counts = Counter(row.status for row in rows)
        data = dict(run.data or {})
        usage = Usage(**data.pop("usage", {}))
        if run.kind == "tests" and run.status != "running":
            data = {}
        words = ", ".join(f"{count} {status}" for status, count in counts.items())
        summary = run.note or str(data.get("stage", ""))
        if rows:
            summary = f"{len(rows)} test{'' if len(rows) == 1 else 's'}: {words}."
        if run.status == "running":
            summary = f"{run.finished} of {run.total} finished. Call get_run with wait_seconds for the rest."
        return RunSummary(
            **info_of(run), summary=summary, counts=dict(counts), pass_k=self._pass_k(), usage=usage, data=data
        )

    def _pass_k(self) -> dict[str, float]:
        """Over the tests that were repeated and have finished, up to the fewest repeats among them."""
        finished = (row for row in self._rows if sum(not attempt[7] for attempt in row.attempts) == row.repeat)
        tallies = Counter((row.passed, row.repeat) for row in finished if row.repeat > 1)
        most = min((repeat for _, repeat in tallies), default=0)
        return {
            str(k): round(sum(count * pass_hat_k(*tally, k) for tally, count in tallies.items()) / tallies.total(), 4)
            for k in range(1, most + 1)
            if k <= 5 or k % 10 == 0 or k == most
        }

    def not_passed(self) -> list[str]:
        return list(dict.fromkeys(row.test for row in self._rows if row.status != "passed"))

    def tests(self, start: int = 0, most_attempts: int | None = None) -> Iterator[TestSummary]:
        for row in self._rows[start:]:
            ordered = sorted(row.attempts, key=lambda attempt: (_ORDER[attempt[4]], attempt[2]))[:most_attempts]
            attempts = [AttemptSummary(call_id=a[3], status=a[4], blame=a[5], reason=a[6] or "") for a in ordered]
            if row.status == "error" and len(row.attempts) < row.repeat and self._run.status != "running":
                reason = self._run.note or "The run ended before this attempt."
                attempts.insert(0, AttemptSummary(call_id=None, status="error", blame="line", reason=reason))
            blame = attempts[0].blame if attempts and row.status != "cancelled" else None
            yield TestSummary(
                test=row.test,
                variant=row.variant or None,
                status=row.status,
                passed=row.passed,
                repeat=row.repeat,
                next_step=_NEXT_STEP[blame] if blame else None,
                attempts=attempts,
            )
