"""How a version of an agent stands with its tests."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.versions import DRAFT, resolve
from agenttest_runtime.definitions.workspace import Loaded, Workspace
from agenttest_runtime.record import Record
from agenttest_runtime.runs.stamps import Stamps

if TYPE_CHECKING:
    from agenttest_runtime.store.database import Database
    from agenttest_runtime.store.standing import Latest


class Badge(Record):
    state: Literal["passing", "failing", "running", "not_run", "stale", "no_tests"]
    text: str
    passed: int
    total: int


@dataclass
class Standing:
    """Each test's status on one version, over every connection and variant that it has run in."""

    version: str
    tests: dict[str, Loaded[Test]]
    statuses: dict[str, str]
    results: dict[str, list[Latest]]
    badge: Badge


def standing(database: Database, workspace: Workspace, agent: str, version: str | None = None) -> Standing:
    from agenttest_runtime.store import standing as stored

    label, bundle = resolve(workspace, agent, version)
    tests = workspace.read_all(Test, agent)
    latest, outdated = stored.latest(database, agent, bundle.hash, Stamps(workspace, agent))
    earlier = stored.on_other_drafts(database, agent, bundle.hash) if label == DRAFT else set()
    statuses: dict[str, str] = {}
    results: dict[str, list[Latest]] = {}
    for name, loaded in tests.items():
        if found := latest.get(key := (name, loaded.hash)):  # editing a test clears its results
            statuses[name], results[name] = found
        else:
            stale = key in earlier or key in outdated
            statuses[name] = "invalid" if loaded.value is None else "stale" if stale else "not_run"
    return Standing(label, tests, statuses, results, _badge(statuses, stored.progress(database, agent, bundle.hash)))


def _badge(statuses: dict[str, str], running: tuple[int, int] | None) -> Badge:
    counts = Counter(statuses.values())
    passed, failing, total = counts["passed"], counts["failed"] + counts["error"], len(statuses)
    if not total:
        return Badge(state="no_tests", text="No tests", passed=0, total=0)
    if running:
        return Badge(state="running", text=f"Running {running[0]}/{running[1]}", passed=passed, total=total)
    if failing:
        return Badge(state="failing", text=f"{failing} failing", passed=passed, total=total)
    if passed:
        return Badge(state="passing", text=f"Passing {passed}/{total}", passed=passed, total=total)
    if counts["stale"]:
        return Badge(state="stale", text="Stale", passed=0, total=total)
    unsettled = ", ".join(f"{counts[status]} {status}" for status in ("invalid", "incomplete") if counts[status])
    return Badge(state="not_run", text=f"Not run ({unsettled})" if unsettled else "Not run", passed=0, total=total)
