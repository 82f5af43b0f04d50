"""What is known about one version of an agent: the newest result of each of its tests, on each connection."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.metrics.base import METRICS
from agenttest_runtime.reports.sides import Key, Tally, tallied
from agenttest_runtime.runs.stamps import Stamps, split
from agenttest_runtime.store import results, runs, standing
from agenttest_runtime.store.database import Database


@dataclass
class Findings:
    agent: str
    version: str
    tests: dict[str, list[str]]
    """Each test's tags."""
    tools: list[str]
    connections: list[str]
    tallies: dict[Key, Tally]
    marks: defaultdict[str, Counter[bool]] = field(default_factory=lambda: defaultdict(Counter))
    """By family of metrics, how many results met their target and how many did not."""
    unsafe: dict[str, str] = field(default_factory=dict)
    """A call for each safety metric that failed."""
    contradicted: dict[str, str] = field(default_factory=dict)
    """A call for each fact that the agent got wrong."""
    load_test: runs.RunRow | None = None
    partial: set[str] = field(default_factory=set)
    """The tests with a variant that has no result, or with a failure whose calls were pruned."""


def gather(database: Database, workspace: Workspace, agent: str, version: str, bundle: Bundle) -> Findings:
    """A result counts only while its test and what that uses are unchanged, and for its connection's newest build."""
    tests, stamps = workspace.read_all(Test, agent), Stamps(workspace, agent)
    attempts = results.newest(database, agent, agent_hash=bundle.hash)
    builds = results.builds(database, agent)
    deployed = {each.via: builds.get(each.run_id) for each in sorted(attempts, key=lambda each: each.run_id)}

    def current(test: str, stamp: str) -> bool:
        test_hash, others = split(stamp)
        return test in tests and tests[test].hash == test_hash and stamps.hold(others)

    attempts = [
        each
        for each in attempts
        if current(each.test, each.test_hash) and builds.get(each.run_id) == deployed[each.via]
    ]
    partial = standing.partly_run(database, {(each.test, each.via, each.variant, each.run_id) for each in attempts})
    partial |= {test for test, stamp in standing.pruned_failures(database, agent, bundle.hash) if current(test, stamp)}
    # A test that cannot run on a connection is no gap there. One of whose variants cannot, while others do, is.
    ran = {(each.run_id, each.test) for each in attempts if each.status != "invalid"}
    loads = runs.find(database, 20, agent=agent, kind="perf", agent_hash=bundle.hash)
    found = Findings(
        agent,
        version,
        {name: loaded.value.tags if loaded.value else [] for name, loaded in tests.items()},
        [tool.name for tool in bundle.agent.tools],
        list(bundle.agent.connections) or bundle.agent.vias,
        tallied(each for each in attempts if (each.run_id, each.test) in ran),
        load_test=next((run for run in loads if run.status in ("passed", "failed")), None),
        partial=partial,
    )
    for call_id, grade in results.grades(database, (each.id for each in attempts)):
        _mark(found, call_id, grade)
    return found


def _mark(found: Findings, call_id: str, grade: Grade) -> None:
    known = METRICS.all()
    for name, result in grade.metrics.items():
        metric = known.get(name)
        if result.status in ("passed", "failed") and not (metric and metric.taste):
            family = metric.family if metric else "Custom"
            found.marks[family][result.status == "passed"] += 1
            if (family, result.status) == ("Safety", "failed"):
                found.unsafe.setdefault(name, call_id)
    for outcome in grade.outcomes:
        if outcome.kind == "fact" and outcome.status in ("passed", "failed"):
            found.marks["Accuracy"][outcome.status == "passed"] += 1
            if outcome.status == "failed":
                found.contradicted.setdefault(outcome.name, call_id)
