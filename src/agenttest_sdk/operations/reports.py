"""Reports, comparisons and the go-live assessment."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from agenttest_runtime.definitions.writing import write_atomically
from agenttest_runtime.record import Record
from agenttest_runtime.reports.assessment import Assessment
from agenttest_runtime.reports.changes import Comparison
from agenttest_sdk.operation import ADDS, REACHES_OUT, READS, Operations, operation
from agenttest_sdk.operations.tests import Version
from agenttest_sdk.surface import Cursor, Limit, offset_of, one_page, size_of, surface

RESULTS = "A run's id, previous, draft, published, a version's number, or build:LABEL."
METRICS_SHOWN = 15

Format = Literal["html", "markdown", "junit", "csv"]
BaselineFile = Annotated[str | Path | None, Field(description="A baseline in a file, from agenttest run --json.")]
Unmasked = Annotated[bool, Field(description="Show card numbers, PINs and other sensitive values.")]

_SUFFIXES = {"html": "html", "markdown": "md", "junit": "xml", "csv": "csv"}


class Report(Record):
    subject: str
    format: Format
    file: str | None = Field(default=None, description="Where it was saved.")
    content: str | None = Field(default=None, description="Left out where it was saved.")


class ReportOperations(Operations):
    @operation(ADDS, "reports")
    async def make_report(
        self,
        subject: Annotated[str, Field(description="A run's id, a call's id, or an agent's name.")],
        format: Format = "html",
        baseline: Annotated[str | None, Field(description=RESULTS)] = None,
        path: BaselineFile = None,
        version: Version = None,
        unmasked: Unmasked = False,
        save: Annotated[bool, Field(description="Write it into .agenttest/reports/. A long reply always is.")] = False,
    ) -> Report:
        """Make a report for people or CI. An agent's is its go-live assessment. The HTML is one file, with audio."""
        from agenttest_runtime.reports.making import render

        options = {"baseline": self._path(path) if path else baseline, "version": version, "unmasked": unmasked}
        content = await self.runtime.stored(render, self.workspace, subject, format, **options)
        report, room = Report(subject=subject, format=format, content=content), surface().reply_bytes
        if save or (room and size_of(report) > room):
            name = f"{subject}{'-unmasked' if unmasked else ''}.{_SUFFIXES[format]}"
            file = self.workspace.data_folder / "reports" / name
            await asyncio.to_thread(write_atomically, file, content)
            report.file, report.content = str(file), None
        return report

    @operation(READS, "reports")
    async def compare_runs(
        self,
        after: Annotated[str, Field(description=RESULTS)],
        before: Annotated[str, Field(description="The baseline, named in the same way.")] = "previous",
        agent: Annotated[str | None, Field(description="Needed where `after` is not a run's id.")] = None,
        path: BaselineFile = None,
        unmasked: Unmasked = False,
        limit: Limit = None,
        cursor: Cursor = None,
    ) -> Comparison:
        """Compare two runs, versions or builds: what newly fails, is fixed or is flaky, and how metrics moved.

        The status is `failed` only for a change that chance does not explain.
        """
        from agenttest_runtime.reports.making import compared

        start, baseline = offset_of(cursor), self._path(path) if path else before
        comparison = await self.runtime.stored(compared, self.workspace, after, baseline, agent, unmasked)
        tests, comparison.tests = comparison.tests[start:], []
        if surface().reply_bytes and not limit:
            comparison.metrics = [] if start else comparison.metrics[:METRICS_SHOWN]
        comparison.tests, more = one_page(tests, limit, comparison)
        comparison.next_cursor = str(start + len(comparison.tests)) if more else None
        return comparison

    @operation(REACHES_OUT, "reports")
    async def assess_agent(
        self,
        agent: str,
        version: Version = None,
        advice: Annotated[bool, Field(description="Ask the model, if any, for strengths and recommendations.")] = True,
    ) -> Assessment:
        """Say whether an agent can go live: green, yellow or red, by fixed rules, from its tests' newest results."""
        from agenttest_runtime.reports.advice import advised

        return await advised(self.runtime, agent, version, advice)
