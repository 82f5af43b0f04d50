"""The results that a name stands for: a run, a version, a build, or a file that a run printed."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from agenttest_runtime.definitions import versions
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, NotFoundError, shorten
from agenttest_runtime.runs.summary import RunSummary
from agenttest_runtime.store import results, runs
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.results import Tried

MAX_FILE_BYTES = 200_000_000

Key = tuple[str, str, str]
"""Test, connection and variant."""


@dataclass
class Tally:
    """One test's attempts on one connection, in one variant."""

    repeat: int = 1
    attempts: list[Tried] = field(default_factory=list)

    @property
    def passed(self) -> int:
        return sum(each.status == "passed" for each in self.attempts)

    @property
    def failures(self) -> list[Tried]:
        """The attempts that count against the agent. A broken line, caller or judge says nothing about it."""
        return [
            each for each in self.attempts if each.status == "failed" or (each.status, each.blame) == ("error", "agent")
        ]

    @property
    def judged(self) -> int:
        return self.passed + len(self.failures)

    @property
    def mixed(self) -> bool:
        return 0 < self.passed < self.judged

    @property
    def marks(self) -> list[float]:
        """100 for each attempt that passed, and 0 for each that failed."""
        return [100.0] * self.passed + [0.0] * len(self.failures)

    @property
    def checked(self) -> bool:
        return self.judged >= self.repeat

    @property
    def worst(self) -> Tried | None:
        return next(iter(self.failures or sorted(self.attempts, key=lambda each: each.status == "passed")), None)


@dataclass
class Side:
    label: str
    agent: str
    tallies: dict[Key, Tally]
    run: runs.RunRow | None = None


def tallied(attempts: Iterable[Tried]) -> dict[Key, Tally]:
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for each in attempts:
        tally = tallies[each.test, each.via, each.variant]
        tally.repeat = each.repeat
        tally.attempts.append(each)
    return dict(tallies)


def of_run(database: Database, run_id: str) -> Side:
    run = runs.get(database, run_id)
    if run.kind != "tests" or not run.plan_hash:
        raise DefinitionError(f"{run_id} is not a run of tests, so it cannot be compared. list_runs shows the others.")
    planned = database.snapshot(run.plan_hash)["entries"]
    tallies = {(test, run.via or "", variant): Tally(repeat) for test, variant, repeat in planned}
    return Side(run_id, run.agent, tallies | tallied(results.of_run(database, run_id)), run)


def named(
    database: Database, workspace: Workspace, name: str | Path, agent: str | None, like: runs.RunRow | None = None
) -> Side:
    """`like` is the run to be compared with. Only what came before it, on its connection, is taken."""
    if isinstance(name, Path):
        return _from_file(name)
    if name.startswith("run_"):
        return of_run(database, name)
    if agent is None:
        raise DefinitionError(f"'{shorten(name, 60)}' is not a run's id. For a version or a build, name the agent too.")
    before, via = (like.id, like.via) if like else (None, None)
    if name == "previous":
        return of_run(database, _previous(database, agent, like))
    if name.startswith("build:"):
        label, found = f"build {name[6:]}", results.newest(database, agent, before, via=via, build=name[6:])
    elif name in (versions.DRAFT, "published") or name.removeprefix("v").isdecimal():
        version, bundle = versions.resolve(workspace, agent, name)
        label, found = version_label(version), results.newest(database, agent, before, via=via, agent_hash=bundle.hash)
    else:
        raise NotFoundError(
            f"'{shorten(name, 60)}' names no results. Give a run's id, previous, draft, published, a version's number, "
            "build:LABEL, or a file from agenttest run --json."
        )
    if not found:
        raise NotFoundError(f"{agent} has no results for {label}{f' over {via}' if via else ''}. Run its tests first.")
    return Side(label, agent, tallied(found))


def _previous(database: Database, agent: str, like: runs.RunRow | None) -> str:
    """A run that stopped early is passed over, and so is one of chosen tests that leaves out some of `like`'s."""
    before, via = (like.id, like.via) if like else (None, None)
    wanted = {entry[0] for entry in database.snapshot(like.plan_hash)["entries"]} if like and like.plan_hash else set()
    while earlier := runs.find(database, 200, before, agent=agent, via=via, kind="tests"):
        for run in earlier:
            whole = run.finished == run.total and run.status not in ("running", "cancelled") and not run.note
            if whole and run.plan_hash and (not like or run.suite == like.suite):
                chosen = database.snapshot(run.plan_hash)["request"].get("tests")
                if chosen is None or wanted <= set(chosen):
                    return run.id
        before = earlier[-1].id
    raise NotFoundError(
        f"{agent} has no earlier run of all these tests, in this suite and on this connection. Run them once first."
    )


def version_label(version: str) -> str:
    return "the draft" if version == versions.DRAFT else f"version {version}"


def _from_file(path: Path) -> Side:
    """What `agenttest run --json` printed."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DefinitionError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Give the run's id in its place.")
        run = RunSummary.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise NotFoundError(f"Could not read {path}: {error.strerror}. Check the path.") from None
    except ValueError, RecursionError:
        raise DefinitionError(f"{path} is not the JSON of a run. Save it with: agenttest run AGENT --json") from None
    if run.next_cursor or not run.tests:
        raise DefinitionError(f"{path} does not list all of a run's tests. Save it with: agenttest run AGENT --json")
    tallies = {}
    for test in run.tests:
        key = test.test, run.via or "", test.variant or ""
        attempts = [Tried(*key, each.call_id or "", each.status, each.blame) for each in test.attempts]
        tallies[key] = Tally(test.repeat, attempts)
    return Side(path.name, run.agent, tallies)
