"""From a name and a format to a report."""

from pathlib import Path
from typing import Literal

from agenttest_runtime.definitions.versions import resolve
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.reports import markdown, sides
from agenttest_runtime.reports.advice import assessed
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.changes import Comparison
from agenttest_runtime.reports.comparing import compare
from agenttest_runtime.reports.junit import junit
from agenttest_runtime.reports.plain import is_id
from agenttest_runtime.reports.spreadsheet import as_csv
from agenttest_runtime.store.database import Database


def compared(
    database: Database,
    workspace: Workspace,
    after: str,
    before: str | Path,
    agent: str | None = None,
    unmasked: bool = False,
) -> Comparison:
    new = sides.named(database, workspace, after, agent)
    if before == "previous" and not new.run:  # the last run is among its own results
        raise DefinitionError(f"'previous' goes with a run's id. Give {new.label} another baseline with `before`.")
    return compare(database, sides.named(database, workspace, before, new.agent, new.run), new, unmasked)


def render(
    database: Database,
    workspace: Workspace,
    subject: str,
    form: Literal["html", "markdown", "junit", "csv"],
    *,
    baseline: str | Path | None = None,
    version: str | None = None,
    unmasked: bool = False,
) -> str:
    """`subject` is a run's id, a call's id, or an agent's name."""
    kind = subject.partition("_")[0] if is_id(subject) else "agent"
    if baseline and kind != "run":
        raise DefinitionError("A baseline goes with a run. Give a run's id, or compare versions with compare_runs.")
    if version and kind != "agent":
        raise DefinitionError("A version goes with an agent's name. A run or a call has its own.")
    comparison = compared(database, workspace, subject, baseline, None, unmasked) if baseline else None
    if form == "html":
        from agenttest_runtime.reports.pages.standalone import Standalone

        file = Standalone(database, workspace, unmasked)
        if kind == "agent":
            return file.of_agent(subject, version)
        return file.of_call(subject) if kind == "call" else file.of_run(subject, comparison)
    if (kind, form) == ("agent", "markdown"):
        return markdown.of_assessment(assessed(database, workspace, subject, resolve(workspace, subject, version))[0])
    if kind != "run":
        raise DefinitionError(f"There is no {form} report of {subject}. Ask for html, or give a run's id.")
    report = RunReport(database, subject, unmasked)
    return markdown.of_run(report, comparison) if form == "markdown" else {"junit": junit, "csv": as_csv}[form](report)
