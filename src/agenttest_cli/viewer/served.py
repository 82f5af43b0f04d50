"""The viewer's pages, each read from the store when it is asked for."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from agenttest_runtime.definitions import versions
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.errors import AgentTestError, NotFoundError
from agenttest_runtime.reports.advice import assessed
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.making import compared
from agenttest_runtime.reports.pages.site import Page, Site
from agenttest_runtime.reports.shown import Shown, shown, shown_calls
from agenttest_runtime.runs.badges import standing
from agenttest_runtime.store import calls, results, runs

ROWS = 50
TREND = 30

Query = Mapping[str, str]
_PATHS = {"run": "/runs/{}", "call": "/calls/{}", "attempts": "/calls/{}/attempts", "agent": "/agents/{}"}


class Served(Site):
    served = True

    def link(self, kind: str, name: str | None) -> str | None:
        return _PATHS[kind].format(quote(name, safe="") if kind == "agent" else name) if name else None

    def sound(self, shown: Shown) -> str:
        from agenttest_runtime.reports.sound import playable_file

        playable_file(self.workspace, shown)
        return f"/calls/{shown.call.id}/recording"

    def stored_call(self, call_id: str) -> Shown:
        return shown(calls.get(self.database, call_id), self.unmasked)

    def agents_page(self, query: Query) -> Page:
        cards = []
        for name in self.workspace.agents():
            card: dict[str, object] = {"name": name, "problem": None, "runs": self._trend(name)}
            try:
                live = versions.published(self.workspace, name)[-1:]
                card["agent"] = self.workspace.read(Agent, name)
                card["standings"] = [standing(self.database, self.workspace, name, v) for v in [None, *map(str, live)]]
            except AgentTestError as error:
                card["problem"] = str(error)
            cards.append(card)
        return Page("Agents", self.draw("agents", cards=cards), live=True)

    def _trend(self, agent: str) -> list[runs.RunRow]:
        return runs.find(self.database, TREND, agent=agent, kind="tests")

    def agent_page(self, query: Query, name: str) -> Page:
        version = query.get("version") or None
        assessment, found = assessed(
            self.database, self.workspace, name, versions.resolve(self.workspace, name, version)
        )
        labels = [versions.DRAFT, *map(str, reversed(versions.published(self.workspace, name)))]
        tallies = sorted(found.tallies.items(), key=lambda pair: (not pair[1].failures, pair[1].checked, pair[0]))
        return self.assessment(assessment, runs=self._trend(name), versions=labels, tests=tallies)

    def runs_page(self, query: Query) -> Page:
        chosen = {
            name: query.get(name) or None for name in ("agent", "status", "kind", "suite", "via", "version", "build")
        }
        rows = runs.find(self.database, ROWS + 1, query.get("before"), **chosen)
        older = _older(query, [row.id for row in rows])
        body = self.draw("runs", runs=rows[:ROWS], query=query, agents=self.workspace.agents(), older=older)
        return Page("Runs", body, live=True)

    def calls_page(self, query: Query) -> Page:
        names = "agent", "status", "test", "run_id", "text", "tool", "failed_metric"
        chosen = {name: query.get(name) or None for name in names}
        ids = [row.id for row in calls.find(self.database, ROWS + 1, query.get("before"), **chosen)]
        found = list(shown_calls(self.database, ids[:ROWS], self.unmasked))
        body = self.draw("calls", calls=found, query=query, agents=self.workspace.agents(), older=_older(query, ids))
        return Page("Calls", body, live=True)

    def run_page(self, query: Query, name: str) -> Page:
        report = RunReport(self.database, name, self.unmasked)
        return self.run(report, earlier=runs.find(self.database, 20, name, agent=report.run.agent, kind="tests"))

    def _siblings(self, place: calls.Place) -> list[results.Tried]:
        attempts = results.of_run(self.database, place.run_id, place.test) if place.run_id and place.test else []
        return [each for each in attempts if each.variant == place.variant]

    def call_page(self, query: Query, name: str) -> Page:
        found = self.stored_call(name)
        return self.call(found, self._siblings(found.place))

    def attempts_page(self, query: Query, name: str) -> Page:
        if not (siblings := self._siblings(calls.get(self.database, name).place)):
            raise NotFoundError("This call is not an attempt at a test, so there are no others to put beside it.")
        return self.attempts(siblings)

    def comparison_page(self, query: Query) -> Page:
        after, before, agent = query.get("after", ""), query.get("before", "previous"), query.get("agent")
        return self.comparison(compared(self.database, self.workspace, after, before, agent, self.unmasked))


def _older(query: Query, ids: list[str]) -> str | None:
    return f"?{urlencode({**query, 'before': ids[ROWS - 1]})}" if len(ids) > ROWS else None
