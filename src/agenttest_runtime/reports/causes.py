"""A run with its failures grouped by cause, which every form of report starts from."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from agenttest_runtime.errors import Blame
from agenttest_runtime.grading.results import WORST_FIRST, Status
from agenttest_runtime.perf.result import PerfResult
from agenttest_runtime.reports.shown import Shown, shown_calls, shown_text
from agenttest_runtime.runs.summary import RunSummary, Summariser, TestSummary
from agenttest_runtime.store import calls, runs
from agenttest_runtime.store.database import Database

CAUSES_SHOWN = 30
MOST_CALLS = 100_000

# What differs between two failures of one rule. An HTTP status, or the text that a check wants, is not among it.
_PARTICULARS = re.compile(
    r"""(?<="\ was\ not\ met):.*                              # a judge's reasoning
    | \ is\ [^,]{1,80},\ and\ should\ be\ .*                  # a metric's value
    | (?:\ The\ last\ was|which\ none\ may:|Its\ calls\ were:).*  # what the agent said or did
    | (?<=^The\ agent\ stated\ )".*"(?=\ for\ )
    | \ with\ \{.*(?=,\ not\ \{)
    | (?<=took\ )\d+ | \bcall_[0-9a-f]+ | \b[0-9a-f-]{16,}""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class Cause:
    status: Status
    blame: Blame | None
    reason: str
    """That of its first attempt."""
    call_id: str | None
    attempts: int = 0
    tests: dict[tuple[str, str | None], str | None] = field(default_factory=dict)
    """A call of each test and variant."""
    example: Shown | None = None


class RunReport:
    def __init__(self, database: Database, run_id: str, unmasked: bool = False) -> None:
        self.database, self.unmasked = database, unmasked
        self.row, planned, attempts = runs.with_attempts(database, run_id)
        self._summariser = Summariser(self.row, planned.get("entries", []), attempts)
        self.run: RunSummary = self._summariser.header()
        self.run.note = self.run.note and shown_text(self.run.note, unmasked)
        self.load = PerfResult.model_validate(self.row.data) if self.row.kind == "perf" and self.row.data else None

    @cached_property
    def tests(self) -> list[TestSummary]:
        return list(self._summariser.tests())

    @cached_property
    def call_ids(self) -> list[str]:
        """The worst attempt of each test first, then the second worst of each, and so on."""
        if self.row.kind != "tests":
            return [row.id for row in calls.find(self.database, MOST_CALLS, run_id=self.row.id)]
        ranked = [
            (test.status == "passed", rank, attempt.call_id)
            for test in self.tests
            for rank, attempt in enumerate(test.attempts)
            if attempt.call_id
        ]
        return [call_id for *_, call_id in sorted(ranked, key=lambda each: each[:2])]

    @cached_property
    def _causes(self) -> list[Cause]:
        found: dict[tuple[str, str | None, str], Cause] = {}
        for test in self.tests:
            for attempt in test.attempts if test.status not in ("passed", "cancelled") else ():
                if attempt.status != "passed":
                    key = attempt.status, attempt.blame, _PARTICULARS.sub("#", attempt.reason)
                    cause = found.setdefault(key, Cause(attempt.status, attempt.blame, attempt.reason, attempt.call_id))
                    cause.attempts += 1
                    cause.tests.setdefault((test.test, test.variant), attempt.call_id)
        return sorted(found.values(), key=lambda cause: (WORST_FIRST.index(cause.status), -cause.attempts))

    @property
    def more_causes(self) -> int:
        return max(0, len(self._causes) - CAUSES_SHOWN)

    @cached_property
    def causes(self) -> list[Cause]:
        """The largest ones, each with a call as its example."""
        causes = self._causes[:CAUSES_SHOWN]
        ids = [cause.call_id for cause in causes if cause.call_id]
        examples = {each.call.id: each for each in shown_calls(self.database, ids, self.unmasked)}
        for cause in causes:
            cause.example = examples.get(cause.call_id or "")
            cause.reason = cause.example.grade.reason if cause.example else shown_text(cause.reason, self.unmasked)
        return causes
