"""From a request to run, to the cases that will run and those that cannot."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import prod

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.catalogue import catalogue
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.versions import resolve
from agenttest_runtime.definitions.workspace import Loaded, Workspace
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotFoundError, nearest
from agenttest_runtime.record import Record
from agenttest_runtime.registry import Registry
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.stamps import Stamps, Used
from agenttest_runtime.runs.validity import case_problems
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.safety.approvals import Need

MAX_ATTEMPTS = 1_000_000

Resolver = Callable[[Case, Suite, Workspace], Iterable[Case]]

RESOLVERS: Registry[Resolver] = Registry("resolver", "agenttest_runtime.runs.resolvers")
"""They run in the order of their names, which start with a number. Raising `AgentTestError` makes the test invalid."""

MULTIPLIERS: Registry[Callable[[Case, Suite, Workspace], int]] = Registry(
    "multiplier", "agenttest_runtime.runs.resolvers"
)
"""How many cases a resolver will make of one, so that too large a run is refused before any is built."""


class RunRequest(Record):
    agent: str
    suite: str | None = None
    tests: list[str] | None = None
    via: str | None = None
    version: str | None = None
    build: str | None = None
    repeat: int | None = None
    concurrency: int | None = None


@dataclass
class Entry:
    """One row of a run: a case, or a test that cannot run and why."""

    test: str
    test_hash: str
    case: Case | None = None
    repeat: int = 1
    problem: str | None = None

    @property
    def variant(self) -> str:
        return self.case.label if self.case else ""

    @cached_property
    def case_hash(self) -> str:
        return content_hash(self.case.snapshot()) if self.case else ""


@dataclass
class Plan:
    request: RunRequest
    version: str
    bundle: Bundle
    via: str
    concurrency: int
    concurrency_was_set: bool = False
    entries: list[Entry] = field(default_factory=list)

    @property
    def runnable(self) -> list[tuple[Case, int]]:
        return [(entry.case, entry.repeat) for entry in self.entries if entry.case and not entry.problem]

    @cached_property
    def fingerprint(self) -> str:
        """The same for two requests only when they would do the same thing."""
        rows = [(entry.test, entry.case_hash, entry.repeat, entry.problem) for entry in self.entries]
        return content_hash([self.request.model_dump(), self.version, self.bundle.hash, rows])

    def needs(self) -> list[Need]:
        """What it would do that a user should agree to."""
        cases, tools = self.runnable, catalogue(self.bundle)
        needs = []
        if dialled := sum(repeat for case, repeat in cases if case.abilities.dials):
            needs.append(
                Need("dial", f"Place {dialled} real calls to {self.bundle.agent.connection(self.via).destination()}.")
            )
        real = {name for case, _ in cases for name, stub in case.test.tools.items() if stub.call_for_real}
        ours = self.bundle.agent.connection(self.via).type == "prompt"  # elsewhere a built-in's name is the user's code
        if real := {name for name in real if not ours or tools.get(name, "mcp") in ("declared", "mcp")}:
            urls = {
                tool.name: f" ({tool.http.method} {tool.http.url})" for tool in self.bundle.agent.tools if tool.http
            }
            needs.append(
                Need("real_tools", f"Call for real: {', '.join(name + urls.get(name, '') for name in sorted(real))}.")
            )
        return needs

    def expected_tokens(self, runtime: Runtime) -> int:
        """A rough count, at four characters a token."""
        from agenttest_runtime.metrics.selection import judging_tokens

        agent, judged = self.bundle.agent, runtime.models.name_for("judge") is not None
        ours = agent.connection(self.via).type == "prompt"
        setup = (len(agent.prompt or "") + sum(len(tool.model_dump_json()) for tool in agent.tools)) // 4 + 300
        total = 0
        for case, repeat in self.runnable:
            caller = case.test.caller
            simulated = min(caller.max_turns, 8) if caller.goal else 0
            turns = len(caller.script) + simulated
            history = 40 * turns
            judging = (800 + 2 * history + 150 * len(case.test.criteria)) if judged and case.test.criteria else 0
            judging += judging_tokens(case, history) if judged else 0
            total += repeat * (round(1.5 * turns * (setup + history)) * ours + simulated * (500 + history) + judging)
        return total


async def make_plan(request: RunRequest, scope: Scope) -> Plan:
    plan = await asyncio.to_thread(_resolve, request, scope.runtime.workspace)
    for entry in plan.entries:
        if entry.case and not entry.problem:
            entry.problem = " ".join((await entry.case.connection.problems(entry.case, scope))[:3]) or None
            entry.repeat = 1 if entry.problem else entry.repeat
    return plan


def _resolve(request: RunRequest, workspace: Workspace) -> Plan:
    version, bundle = resolve(workspace, request.agent, request.version)
    via = request.via or bundle.agent.vias[0]
    bundle.agent.connection(via)
    suite = workspace.read(Suite, request.agent, request.suite) if request.suite else Suite()
    defaults = workspace.config.defaults
    was_set = bool(request.concurrency) or "concurrency" in defaults.model_fields_set
    plan = Plan(request, version, bundle, via, request.concurrency or defaults.concurrency, was_set)
    tests = _select(request, suite, workspace)
    written = {
        name: Case(agent_name=request.agent, bundle=bundle, test_id=name, test=loaded.value, via=via)
        for name, loaded in tests.items()
        if loaded.value
    }
    repeats = {name: request.repeat or case.test.repeat or defaults.repeat for name, case in written.items()}
    _limit(repeats[name] * _count(case, suite, workspace) for name, case in written.items())
    stamps = Stamps(workspace, request.agent)
    for name, loaded in tests.items():
        if name not in written:
            plan.entries.append(Entry(name, "", problem=loaded.problem))
            continue
        try:
            cases = resolve_case(written[name], suite, workspace)
        except AgentTestError as error:
            plan.entries.append(Entry(name, loaded.hash, problem=str(error)))
            continue
        for case in cases:
            problem = " ".join(case_problems(case)[:3]) or None
            stamp = stamps.make(loaded.hash, _used_by(case, written[name].test, request.suite, suite))
            plan.entries.append(Entry(name, stamp, case, 1 if problem else repeats[name], problem))
    _limit(entry.repeat for entry in plan.entries)  # a custom metric can bring in a profile that was not counted
    return plan


def _used_by(case: Case, written: Test, suite_name: str | None, suite: Suite) -> list[Used]:
    persona = written.caller.persona or ""
    named = [
        ("suite", suite_name),
        ("profile", case.test.profile),
        ("validation", case.test.validation),
        ("metric_set", suite.metric_set or case.agent.metric_set),
        ("persona", persona if len(persona.split()) == 1 else None),
        ("persona", case.variant.get("persona")),
        *(("metric", name) for name in case.attached.get("metrics", {}).get("custom", ())),
    ]
    return [(kind, name) for kind, name in named if name]


def _limit(attempts: Iterable[int]) -> None:
    if any(so_far > MAX_ATTEMPTS for so_far in accumulate(attempts)):
        raise DefinitionError(f"This run would make over {MAX_ATTEMPTS:,} attempts. Run fewer tests or variants.")


def _count(case: Case, suite: Suite, workspace: Workspace) -> int:
    try:
        return prod(count(case, suite, workspace) for count in MULTIPLIERS.built_in().values())
    except AgentTestError:  # resolving it makes the test invalid
        return 0


def resolve_case(case: Case, suite: Suite, workspace: Workspace) -> list[Case]:
    """The case with its other definitions attached, once for each variant."""
    cases = [case]
    for _, resolver in sorted(RESOLVERS.built_in().items()):
        cases = [resolved for each in cases for resolved in resolver(each, suite, workspace)]
    if not cases:
        raise DefinitionError("The test has no variant to run. Check its profile and the suite.")
    return cases


def _select(request: RunRequest, suite: Suite, workspace: Workspace) -> dict[str, Loaded[Test]]:
    agent = request.agent
    names = set(workspace.names(Test, agent))
    for name in [*(request.tests or ()), *suite.tests]:
        if name not in names:
            raise NotFoundError(f"{agent} has no test '{name}'. {nearest(name, names)}")
    if request.tests is not None:
        found = workspace.read_all(Test, agent, set(request.tests))
    elif suite.tags:
        found = workspace.read_all(Test, agent)
        tests = [loaded.value for loaded in found.values() if loaded.value]
        if unused := [tag for tag in suite.tags if not any(test.has_tag(tag) for test in tests)]:
            tags = {tag for test in tests for tag in test.tags}
            raise NotFoundError(f"No readable test of {agent} has the tag '{unused[0]}'. {nearest(unused[0], tags)}")
        # A file that cannot be read may have one of the tags, so it stays in as invalid.
        found = {
            n: t for n, t in found.items() if n in suite.tests or not t.value or any(map(t.value.has_tag, suite.tags))
        }
    else:
        found = workspace.read_all(Test, agent, set(suite.tests) or None)
    if not found:
        raise NotFoundError(f"{agent} has no tests to run. Write one in agents/{agent}/tests/, or with write_test.")
    return found
