"""What `run` and `report` write to files, and what they print of a comparison or an assessment."""

import asyncio
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from agenttest_cli.showing import show_call, show_run
from agenttest_cli.terminal import echo, say, styled
from agenttest_runtime.definitions.writing import write_atomically
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotFoundError
from agenttest_runtime.folders import expanded
from agenttest_runtime.reports.assessment import Assessment
from agenttest_runtime.reports.changes import KINDS, VERDICTS, Comparison
from agenttest_runtime.reports.plain import case_name, counted, number
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.call_view import CallView, view_of
from agenttest_sdk.client import AsyncAgentTest
from agenttest_sdk.operations.reports import Format

if TYPE_CHECKING:
    from agenttest_runtime.store.database import Database

CHANGES_SHOWN = 30
_STATUS_OF = {"green": "passed", "yellow": "incomplete", "red": "failed"}

_COLOURS = {"newly_failing": "failed", "worse": "failed", "high": "failed", "fixed": "passed", "better": "passed"}

_PRINTED = Path("-")


class Output:
    """Each `of_` method writes the files, prints the result, and returns the status to exit with."""

    def __init__(self, files: dict[Format, Path | None], baseline: str | None, unmasked: bool, as_json: bool) -> None:
        self._files = {form: path for form, path in files.items() if path}
        self._baseline, self._unmasked, self._as_json = baseline, unmasked, as_json
        self._from_file = bool(baseline and not baseline.startswith("build:") and set(baseline) & set("./\\"))
        for form, path in self._files.items():
            if path.is_dir() or any(each.is_file() for each in path.parents):
                raise DefinitionError(f"--{form} cannot write {path}. Name a file in a folder.")
        places = [*self._files.values(), *([_PRINTED] if as_json else [])]
        if len(set(places)) < len(places):
            raise DefinitionError("Two outputs would go to the same place. Give each a file of its own.")

    async def newest_run(self, client: AsyncAgentTest) -> str:
        for run in (await client.list_runs(limit=1)).runs:
            return run.run_id
        raise NotFoundError("There is no run to report on yet. Start one with agenttest run AGENT.")

    async def require_baseline(self, client: AsyncAgentTest, agent: str) -> None:
        """A mistyped baseline is refused before any call is made."""
        if self._baseline:
            from agenttest_runtime.reports.sides import named

            name = expanded(self._baseline) if self._from_file else self._baseline
            if (side := await client.runtime.stored(named, client.workspace, name, agent)).agent != agent:
                raise DefinitionError(f"The baseline holds results of {side.agent}. Give one of {agent}.")

    async def of_run(self, client: AsyncAgentTest, run: RunSummary) -> str:
        comparison = None
        try:
            if self._baseline:
                path = self._baseline if self._from_file else None
                comparison = await client.compare_runs(run.run_id, self._baseline, path=path, unmasked=self._unmasked)
        except AgentTestError:  # the run is still reported
            self._baseline = None
            if await self._write(client, run.run_id):
                await self._show_run(client, run)
            raise
        if await self._write(client, run.run_id):
            await self._show_run(client, run)
            if comparison:
                show_comparison(comparison)
        self._finish(run, **({"comparison": comparison.model_dump(mode="json")} if comparison else {}))
        return comparison.status if comparison else run.status

    async def of_agent(self, client: AsyncAgentTest, agent: str, version: str | None) -> str:
        self._refuse_baseline()
        assessment = await client.assess_agent(agent, version)
        if await self._write(client, agent, version):
            show_assessment(assessment)
        self._finish(assessment)
        return _STATUS_OF[assessment.verdict]

    async def of_call(self, client: AsyncAgentTest, call_id: str) -> str | None:
        self._refuse_baseline()
        call = await client.get_call(call_id)
        if await self._write(client, call_id):
            from agenttest_runtime.reports.shown import shown
            from agenttest_runtime.store import calls

            stored = await client.runtime.stored(calls.get, call_id)
            await asyncio.to_thread(shown, stored, self._unmasked)
            show_call(view_of(stored))
        self._finish(call)
        return call.status

    async def _show_run(self, client: AsyncAgentTest, run: RunSummary) -> None:
        """What is printed ends up in CI's logs, so it is masked like a report."""
        worst = {each.call_id: each for test in run.tests for each in test.attempts[:1] if each.call_id and each.blame}
        views: dict[str, CallView] = {}

        def load(database: Database) -> None:
            from agenttest_runtime.reports.shown import shown_calls
            from agenttest_runtime.store.calls import Finished

            for each in shown_calls(database, worst, self._unmasked):
                worst[each.call.id].reason = each.grade.reason
                views[each.call.id] = view_of(Finished(each.call, each.grade, each.place))

        async def get_call(call_id: str) -> CallView:
            return views[call_id]

        if worst:
            await client.runtime.stored(load)
        await show_run(client, run, get_call)

    def _refuse_baseline(self) -> None:
        if self._baseline:
            raise DefinitionError("--baseline goes with a run's id. Compare versions with agenttest compare-runs.")

    async def _write(self, client: AsyncAgentTest, subject: str, version: str | None = None) -> bool:
        """Returns whether the terminal is still free for a person."""
        for form, path in self._files.items():
            baseline = self._baseline if form in ("html", "markdown") else None
            file = baseline if self._from_file else None
            report = await client.make_report(subject, form, baseline, file, version, self._unmasked)
            content = (report.content or "").encode()
            if path == _PRINTED:
                sys.stdout.buffer.write(content)
            elif path.is_symlink() or (path.exists() and not path.is_file()):  # /dev/stdout must not be replaced
                path.write_bytes(content)
            else:
                write_atomically(path, content)
        return not self._as_json and _PRINTED not in self._files.values()

    def _finish(self, result: BaseModel, **more: Any) -> None:
        if self._as_json:
            print(json.dumps({**result.model_dump(mode="json"), **more}))
        elif _PRINTED not in self._files.values():
            for path in self._files.values():
                say(f"Wrote {path}")


def show_comparison(comparison: Comparison) -> None:
    say()
    for each in [each for each in comparison.tests if each.change != "not_run"][:CHANGES_SHOWN]:
        tallies = f"  {each.before or 'none'} -> {each.after or 'none'} passed. {each.note or ''}".rstrip()
        name = case_name(each.test, each.via, each.variant)
        echo(styled(f"{KINDS[each.change]:<16}", _COLOURS.get(each.change)), styled(name), styled(tallies, dim=True))
    for moved in comparison.metrics:
        if moved.verdict in ("worse", "better", "changed"):
            verdict = styled(f"{VERDICTS[moved.verdict]:<16}", _COLOURS.get(moved.verdict))
            echo(verdict, styled(f"{moved.metric}  {moved.described}"))
    headline = f"Against {comparison.before}: {comparison.headline}. "
    echo(styled(headline, comparison.status, bold=True), styled(comparison.summary))


def show_assessment(result: Assessment) -> None:
    echo(
        styled(f"{result.verdict}: {result.headline}. ", _STATUS_OF[result.verdict], bold=True), styled(result.summary)
    )
    say(f"Score {number(result.score)}, {result.confidence} confidence, from {counted(result.attempts, 'attempt')}.\n")
    for dimension in result.dimensions:
        say(f"  {dimension.name:<14}{'not measured' if dimension.score is None else number(dimension.score)}")
    say("\nCovered: " + ", ".join(f"{each.covered} of {each.total} {each.name.lower()}" for each in result.coverage))
    for risk in result.risks:
        step = styled(f" {risk.next_step}", dim=True)
        echo(styled(f"  {risk.severity:<8}", _COLOURS.get(risk.severity)), styled(risk.text), step)
    for title, points in (("Strengths", result.strengths), ("Recommendations", result.recommendations)):
        if points:
            say("\n  - ".join([f"\n{title}, from {result.advised_by}:", *points]))
    if result.note:
        say(result.note)
