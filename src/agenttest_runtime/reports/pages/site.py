"""The pages that the viewer and the self-contained report share. They differ only in where links lead."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from markupsafe import Markup

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.metrics.rollup import roll_up_metrics
from agenttest_runtime.perf.result import PerfResult
from agenttest_runtime.reports.assessment import Assessment
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.changes import Comparison
from agenttest_runtime.reports.pages.drawing import by_family, draw
from agenttest_runtime.reports.pages.timeline import chart_of
from agenttest_runtime.reports.shown import Shown, shown_calls, shown_text
from agenttest_runtime.store import results
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.results import Tried

SIDE_BY_SIDE = 6
CALLS_LISTED = 200


@dataclass
class Page:
    title: str
    body: Markup
    live: bool = False
    """It changes as runs go on."""


class Site(ABC):
    served: ClassVar[bool]

    def __init__(self, database: Database, workspace: Workspace, unmasked: bool = False) -> None:
        self.database, self.workspace, self.unmasked = database, workspace, unmasked

    @abstractmethod
    def link(self, kind: str, name: str | None) -> str | None:
        """The address of a `run`, a `call`, a call's `attempts` or an `agent`, or None where there is no such page."""

    @abstractmethod
    def sound(self, shown: Shown) -> str:
        """The address of a call's recording. Raises `AgentTestError` to say why there is none."""

    def draw(self, template: str, /, **values: Any) -> Markup:
        return draw(template, site=self, link=self.link, **values)

    def text(self, text: str) -> str:
        return shown_text(text, self.unmasked)

    def run(self, report: RunReport, **more: Any) -> Page:
        run = report.run
        if report.load:
            return self._load(report, report.load)
        others = [] if run.kind == "tests" else report.call_ids
        calls = list(shown_calls(self.database, others[:CALLS_LISTED], self.unmasked))
        metrics = None if self.served else self.metrics(report.call_ids)
        more = {"earlier": [], "comparison": None, "assessment": None} | more
        body = self.draw("run", report=report, run=run, calls=calls, metrics=metrics, **more)
        return Page(f"{run.agent}: {run.status}", body, run.status == "running")

    def _load(self, report: RunReport, load: PerfResult) -> Page:
        body = self.draw("load", run=report.run, load=load, chart=chart_of(load))
        return Page(f"{report.run.agent}: load test", body, report.run.status == "running")

    def metrics(self, call_ids: Iterable[str]) -> Markup:
        graded = ((call_id, grade.metrics) for call_id, grade in results.grades(self.database, call_ids))
        rolled = {name: each for name, each in roll_up_metrics(graded).items() if each.measured or each.not_graded}
        return self.draw("metrics", metrics=sorted(by_family(rolled), key=lambda pair: not pair[1].failed))

    def call(self, shown: Shown, siblings: list[Tried]) -> Page:
        sound = silence = None
        if shown.call.recording:
            try:
                sound = self.sound(shown)
            except AgentTestError as error:
                silence = self.text(str(error))
        body = self.draw("call", shown=shown, siblings=siblings, sound=sound, silence=silence)
        return Page(shown.place.test or shown.call.source, body)

    def attempts(self, siblings: list[Tried]) -> Page:
        """The first that failed and the first that passed are always among those shown."""
        firsts = {each.status: each.id for each in reversed(siblings)}.values()
        chosen = sorted(siblings, key=lambda each: each.id not in firsts)[:SIDE_BY_SIDE]
        ids = [each.id for each in siblings if each in chosen]
        attempts = list(shown_calls(self.database, ids, self.unmasked))
        return Page(siblings[0].test, self.draw("attempts", attempts=attempts, siblings=siblings))

    def comparison(self, comparison: Comparison) -> Page:
        return Page(f"{comparison.agent}: {comparison.headline}", self.draw("comparison", comparison=comparison))

    def assessment(self, assessment: Assessment, **more: Any) -> Page:
        body = self.draw("agent", assessment=assessment, **{"runs": [], "versions": [], "tests": None} | more)
        return Page(f"{assessment.agent}: {assessment.headline}", body, live=True)
