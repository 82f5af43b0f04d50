"""One HTML file that holds a run, its conversations and their sound."""

import base64
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.versions import DRAFT, resolve
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.reports.advice import assessed
from agenttest_runtime.reports.assessment import Assessment
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.changes import Comparison
from agenttest_runtime.reports.pages.site import Page, Site
from agenttest_runtime.reports.shown import Shown, shown, shown_calls
from agenttest_runtime.store import calls, results
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.results import Tried

MOST_CALLS = 500
MOST_MINUTES = 45


class Standalone(Site):
    served = False

    def __init__(self, database: Database, workspace: Workspace, unmasked: bool = False) -> None:
        super().__init__(database, workspace, unmasked)
        self._links: dict[tuple[str, str | None], str] = {}
        self._pages: dict[str, Page] = {}
        self._sound_ms = 0
        self.left_out = 0

    def link(self, kind: str, name: str | None) -> str | None:
        return self._links.get((kind, name))

    def sound(self, shown: Shown) -> str:
        from agenttest_runtime.reports.sound import playable

        length = shown.call.duration_ms or 0
        if self._sound_ms + length > MOST_MINUTES * 60_000:
            raise AgentTestError(f"A report holds {MOST_MINUTES} minutes of sound. Hear this call in agenttest view.")
        content = playable(self.workspace, shown, "mp3")
        self._sound_ms += length
        return f"data:audio/mpeg;base64,{base64.b64encode(content).decode()}"

    def of_run(self, run_id: str, comparison: Comparison | None) -> str:
        report, assessment = RunReport(self.database, run_id, self.unmasked), None
        row = report.row
        self._links["run", run_id] = "#"
        if row.kind == "tests" and row.agent_hash:
            with suppress(AgentTestError):  # a run outlives its agent's files
                version = row.version or DRAFT, Bundle.model_validate(self.database.snapshot(row.agent_hash))
                assessment = assessed(self.database, self.workspace, row.agent, version)[0]
                self._links["agent", row.agent] = "#go-live"
        self.left_out = max(0, len(report.call_ids) - MOST_CALLS)
        first = [*(cause.call_id for cause in report.causes), *self._risky(assessment)]
        self._add_calls([*first, *report.call_ids], results.of_run(self.database, run_id))
        if assessment:
            self._pages["go-live"] = self.assessment(assessment)
        if comparison:
            self._pages["comparison"] = self.comparison(comparison)
        return self._file(self.run(report, comparison=comparison, assessment=assessment))

    def of_agent(self, agent: str, version: str | None) -> str:
        assessment = assessed(self.database, self.workspace, agent, resolve(self.workspace, agent, version))[0]
        self._links["agent", agent] = "#"
        self._add_calls(self._risky(assessment), [])
        return self._file(self.assessment(assessment))

    def of_call(self, call_id: str) -> str:
        return self._file(self.call(shown(calls.get(self.database, call_id), self.unmasked), []))

    def _risky(self, assessment: Assessment | None) -> list[str | None]:
        return [risk.call_id for risk in assessment.risks] if assessment else []

    def _add_calls(self, wanted: Iterable[str | None], attempts: list[Tried]) -> None:
        ids = list(dict.fromkeys(filter(None, wanted)))[:MOST_CALLS]
        self._links |= {("call", call_id): f"#{call_id}" for call_id in ids}
        by_case: dict[tuple[str, str], list[Tried]] = defaultdict(list)
        for each in attempts:
            by_case[each.test, each.variant].append(each)
        siblings = {each.id: group for group in by_case.values() for each in group}
        for group in by_case.values():
            if len(group) > 1 and (held := [each.id for each in group if self.link("call", each.id)]):
                self._links |= {("attempts", call_id): f"#attempts-{held[0]}" for call_id in held}
                self._pages[f"attempts-{held[0]}"] = self.attempts(group)
        for one in shown_calls(self.database, ids, self.unmasked):
            self._pages[one.call.id] = self.call(one, siblings.get(one.call.id, []))

    def _file(self, home: Page) -> str:
        return str(self.draw("layout", page=home, pages=self._pages, pulse=None, section=None))
