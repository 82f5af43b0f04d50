"""The metric catalogue, roll-ups, grading again, profiles, trace files and calibration."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.kinds.profile import FieldType
from agenttest_runtime.definitions.workspace import slug
from agenttest_runtime.errors import DefinitionError, NotFoundError, nearest
from agenttest_runtime.metrics.rollup import RollUp, roll_up_metrics
from agenttest_runtime.metrics.views import MetricInfo, SuggestedMetrics
from agenttest_runtime.record import Record
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.operation import ADDS, CHANGES, REACHES_OUT, READS, operation
from agenttest_sdk.operations.definitions import Written, save
from agenttest_sdk.operations.runs import RunOperations
from agenttest_sdk.surface import Cursor, Wait, offset_of, one_page, patience

MOST_CALLS = 100_000
CallIds = Annotated[list[str] | None, Field(max_length=MOST_CALLS)]
ImportedOf = Annotated[str | None, Field(description="An agent: all of its imported calls.")]


class MetricList(Record):
    metrics: list[MetricInfo]
    next_cursor: str | None = None


class MetricRollUp(RollUp):
    metric: str


class MetricSummary(Record):
    calls: int
    mean_score: float | None = Field(default=None, description="Of the calls that have an overall score.")
    metrics: list[MetricRollUp] = Field(default=[], description="Those that failed most come first.")
    next_cursor: str | None = None


class ImportedProfile(Written):
    fields: dict[str, str] = Field(description="Each field's type. `json` is typed as it was written.")
    rows: int = Field(description="How many times a test with this profile runs.")


class MetricOperations(RunOperations):
    @operation(READS, "metrics")
    async def list_metrics(
        self, agent: str | None = None, family: str | None = None, cursor: Cursor = None
    ) -> MetricList:
        """List the metrics with their targets and parameters. With an agent, its custom metrics come first."""
        from agenttest_runtime.metrics.catalogue import built_in, own

        found = [*(await asyncio.to_thread(lambda: list(own(self.workspace, agent))) if agent else ()), *built_in()]
        families = {info.family for info in found} | {"Custom"}
        if family and family.title() not in families:
            raise DefinitionError(f"There is no family '{family[:60]}'. {nearest(family, families)}")
        start = offset_of(cursor)
        page, more = one_page([info for info in found if not family or info.family == family.title()][start:])
        return MetricList(metrics=page, next_cursor=str(start + len(page)) if more else None)

    @operation(READS, "metrics")
    async def summarise_metrics(
        self, run_id: str | None = None, call_ids: CallIds = None, agent: ImportedOf = None, cursor: Cursor = None
    ) -> MetricSummary:
        """Each metric over a run or some calls: pass rate, mean, median, 90th percentile, and the calls left out."""
        from agenttest_runtime.store.results import grades

        ids, scores = await self._call_ids(run_id, call_ids, agent), []

        def measured(database: Any) -> Any:
            for call_id, grade in grades(database, ids):
                scores.extend([] if grade.score is None else [grade.score])
                yield call_id, grade.metrics

        rolled = await self.runtime.stored(lambda database: roll_up_metrics(measured(database)))
        rows = [MetricRollUp(metric=name, **dict(each)) for name, each in rolled.items()]
        rows.sort(key=lambda row: (-row.failed, -row.not_graded, not row.measured, row.metric))
        summary = MetricSummary(calls=len(ids), mean_score=round(sum(scores) / len(scores), 1) if scores else None)
        start = offset_of(cursor)
        summary.metrics, more = one_page(rows[start:], beside=summary)
        summary.next_cursor = str(start + len(summary.metrics)) if more else None
        return summary

    async def _call_ids(self, run_id: str | None, call_ids: list[str] | None, agent: str | None) -> list[str]:
        from agenttest_runtime.store.choosing import chosen_calls

        if sum(map(bool, (run_id, call_ids, agent))) != 1:
            raise DefinitionError("Say which calls: pass exactly one of run_id, call_ids and agent.")
        return await self.runtime.stored(chosen_calls, run_id, call_ids, agent)

    @operation(REACHES_OUT, "metrics")
    async def grade_again(
        self,
        run_id: str | None = None,
        call_ids: CallIds = None,
        agent: ImportedOf = None,
        metrics: Annotated[list[str] | None, Field(description="More metrics or groups to report.")] = None,
        gate: Annotated[list[str] | None, Field(description="More metrics or groups that count.")] = None,
        current: Annotated[bool, Field(description="Use today's checks, criteria and metrics, not the run's.")] = False,
        wait_seconds: Wait = None,
    ) -> RunSummary:
        """Grade stored calls again without repeating them. The new grades stand, and the old ones are kept."""
        ids = await self._call_ids(run_id, call_ids, agent)
        return await self._grade_again(ids, metrics or [], gate or [], current, wait_seconds)

    async def _grade_again(
        self, ids: list[str], metrics: list[str], gate: list[str], current: bool, wait_seconds: float | None
    ) -> RunSummary:
        from agenttest_runtime.metrics.regrading import Batch, Regrading
        from agenttest_runtime.store import calls

        batch = Batch(Regrading(self.runtime.scope(), metrics, gate, current), ids)
        tokens = await asyncio.to_thread(batch.expected_tokens) * bool(self.runtime.models.name_for("judge"))
        same = content_hash(["grade", ids, metrics, gate, current])
        await self._require_approval(f"Grade {len(ids)} calls again", [], same, tokens)
        agent = (await self.runtime.stored(calls.get, ids[0])).place.agent
        return await self._work(batch, wait_seconds, kind="grading", agent=agent, total=len(ids), fingerprint=same)

    async def _work(self, work: Any, wait_seconds: float | None, **columns: Any) -> RunSummary:
        from agenttest_runtime.authoring.work import start_work

        run = await self._follow(
            await start_work(self.runtime, work.run, work.progress, **columns), patience(wait_seconds)
        )
        run.summary = run.summary or run.note or run.data.get("stage", "")
        return run

    @operation(REACHES_OUT, "metrics")
    async def add_traces(
        self,
        paths: Annotated[
            Sequence[str | Path], Field(min_length=1, description="OTLP files, protobuf or JSON, or folders.")
        ],
        call_id: Annotated[str | None, Field(description="The call, for a trace that does not name it.")] = None,
        wait_seconds: Wait = None,
    ) -> RunSummary:
        """Add trace files to the stored calls that they belong to, and grade those calls again."""
        from agenttest_runtime.traces.late import add_files

        files = self._files_in(paths, (".bin", ".pb", ".binpb", ".otlp", ".gz", ".otlp.json", ".jsonl"), ".json")
        ids, unmatched = await self.runtime.stored(add_files, files, call_id)
        run = await self._grade_again(ids, [], [], False, wait_seconds)
        run.summary += f" {unmatched} traces named no stored call." if unmatched else ""
        return run

    def _files_in(self, paths: Sequence[str | Path], suffixes: tuple[str, ...], otherwise: str) -> list[Path]:
        """The files that are named, and a folder's files with these suffixes, or if it has none, with the other."""
        files = []
        for path in map(self._path, paths):
            inside = sorted(path.iterdir()) if path.is_dir() else []
            wanted = [each for each in inside if each.name.lower().endswith(suffixes)]
            wanted = wanted or [each for each in inside if each.name.lower().endswith(otherwise)]
            if path.is_dir() and not wanted:
                raise NotFoundError(f"{path} has no file that ends in {suffixes[0]} or {otherwise}. Name the files.")
            files += [self._path(each) for each in wanted or [path]]
        return list(dict.fromkeys(files))

    @operation(ADDS, "metrics")
    async def suggest_metrics(self, agent: str, refresh: bool = False) -> SuggestedMetrics:
        """Propose 4 to 6 custom metrics from the agent's prompt. Save those you want with write_definition."""
        from agenttest_runtime.metrics.suggesting import suggest

        return await suggest(self.runtime, agent, refresh)

    @operation(CHANGES, "metrics")
    async def import_profile(
        self,
        agent: str,
        path: Annotated[str | Path, Field(description="A CSV file with a header row, or JSON: an object or a list.")],
        id: Annotated[str | None, Field(description="By default the file's name.")] = None,
        fields: Annotated[dict[str, FieldType] | None, Field(description="Types, in place of those found.")] = None,
        default: bool = False,
        overwrite: bool = False,
    ) -> ImportedProfile:
        """Save a file of test data as a profile. A test that names it runs once for each row."""
        from agenttest_runtime.profiles.importing import read_profile

        file = self._path(path)
        data = await asyncio.to_thread(read_profile, file, fields or {})
        if default:
            data["default"] = True
        written = await asyncio.to_thread(
            save, self.workspace, "profile", agent, id or slug(file.stem), data, overwrite
        )
        rows = data.get("rows", [])
        keys = dict.fromkeys((key for values in [data.get("values", {}), *rows] for key in values), "json")
        return ImportedProfile(**dict(written), fields=keys | data.get("fields", {}), rows=len(rows) or 1)

    @operation(REACHES_OUT, "metrics")
    async def calibrate(
        self,
        paths: Annotated[
            Sequence[str | Path], Field(min_length=1, description="JSON lines of labelled calls, or folders.")
        ],
        agent: Annotated[str | None, Field(description="Gives the prompt, custom metrics and targets.")] = None,
        metric: Annotated[str | None, Field(description="The metric that a bare `label` is about.")] = None,
        sample: Annotated[int | None, Field(ge=1, description="At most this many calls for each metric.")] = None,
        least_agreement: Annotated[float, Field(ge=0, le=1)] = 0.8,
        wait_seconds: Wait = None,
    ) -> RunSummary:
        """Score the configured judge against labelled calls: its agreement, and the calls that it wrongly passes."""
        from agenttest_runtime.calibration.calibrating import Calibration
        from agenttest_runtime.calibration.labels import read_labels

        if (judge := self.runtime.models.name_for("judge")) is None:
            raise DefinitionError("There is no judge to measure. Set ANTHROPIC_API_KEY, or [models] judge.")
        self.runtime.models.require(judge)
        labels = await asyncio.to_thread(read_labels, self._files_in(paths, (".jsonl", ".yaml"), ".json"), metric)
        work = await asyncio.to_thread(Calibration, self.runtime.scope(), labels, agent, sample, least_agreement)
        same, count = (
            content_hash(["calibrate", judge, [*map(str, paths)], agent, metric, sample, least_agreement]),
            len(work.chosen),
        )
        await self._require_approval(f"Have {judge} grade {count} labelled calls", [], same, work.expected_tokens)
        return await self._work(
            work, wait_seconds, kind="calibration", agent=agent or "", total=count, fingerprint=same
        )
