"""From a request for a load test to the cases that it will call with, or a refusal."""

from dataclasses import dataclass, field
from math import ceil

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.errors import DefinitionError, NotAllowedError
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.perf.settings import Settings
from agenttest_runtime.reports.plain import counted
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import Plan, RunRequest, make_plan
from agenttest_runtime.runs.validity import case_problems
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.safety.approvals import Need

MOST_CASES = 10_000
_USUAL_CHAT_SECONDS = 10


@dataclass
class LoadPlan:
    tests: Plan
    settings: Settings
    cases: list[Case]
    left_out: dict[str, str] = field(default_factory=dict)
    per_second: float | None = None
    """The fastest that the connection places calls, where it has such a limit."""

    @property
    def fingerprint(self) -> str:
        return content_hash([self.tests.fingerprint, self.settings.model_dump()])

    def needs(self) -> list[Need]:
        settings, case = self.settings, self.cases[0]
        where, calls = case.connection.destination(), counted(settings.target, "call")
        minutes = settings.target * (settings.hold_seconds + settings.target / settings.ramp / 2) / 60
        cost = "" if settings.cost_per_minute is None else f" (${minutes * settings.cost_per_minute:,.2f})"
        limits = [f" It stops at {settings.max_minutes:g} call minutes."] if settings.max_minutes else []
        limits += [f" It stops at ${settings.max_cost:g}."] if settings.max_cost else []
        size = f"{calls} at once to {where} for {settings.hold_seconds:g} s, after a "
        size += f"{'stepped ' * settings.stepped}ramp: {ceil(minutes):,} call minutes{cost} or more.{''.join(limits)}"
        needs = [Need("load", f"Hold {size}")]
        if case.abilities.dials:
            needs.append(Need("dial", f"Place real calls, replacing each as it ends: {size}"))
        return needs + [need for need in self.tests.needs() if need.kind != "dial"]

    def expected_tokens(self, runtime: Runtime) -> int:
        writing = 600 * len({case.test_id for case in self.cases if case.test.caller.goal})
        if self.cases[0].connection.type != "prompt":
            return writing
        chats = self.settings.target * max(1, self.settings.hold_seconds / _USUAL_CHAT_SECONDS)
        return writing + round(chats * self.tests.expected_tokens(runtime) / len(self.cases))


async def plan_load(request: RunRequest, settings: Settings, scope: Scope) -> LoadPlan:
    tests = await make_plan(request, scope)
    if len(tests.entries) > MOST_CASES:
        raise DefinitionError(f"A load test takes at most {MOST_CASES:,} tests and variants. Give a smaller suite.")
    plan = LoadPlan(tests, settings, [])
    for entry in tests.entries:
        if entry.case and entry.problem:
            entry.problem = await _problem_without_grading(entry.case, scope)
        if entry.case and not entry.problem:
            plan.cases.append(entry.case)
        else:
            plan.left_out[entry.test] = entry.problem or ""
    if not plan.cases:
        test, problem = next(iter(plan.left_out.items()))
        raise DefinitionError(f"No test of {request.agent} can run on '{tests.via}'. {test}: {problem}")
    _fit_to_connection(plan, scope)
    return plan


async def _problem_without_grading(case: Case, scope: Scope) -> str | None:
    """Nothing is graded under load, so what a test checks cannot keep it out."""
    ungraded = case.changed(test=case.test.changed(checks=[], criteria=["The call ends normally."]))
    return " ".join((case_problems(ungraded) or await case.connection.problems(case, scope))[:3]) or None


def _fit_to_connection(plan: LoadPlan, scope: Scope) -> None:
    settings, case, config = plan.settings, plan.cases[0], scope.runtime.workspace.config
    spec, cap = case.connection, config.limits.concurrent_calls
    if getattr(spec, "direction", None) == "outbound":
        raise DefinitionError(f"A load test calls the agent, and on '{case.via}' it calls us. Use another connection.")
    if settings.target > cap:
        raise NotAllowedError(
            f"At most {cap} calls may be up at once. Ask for fewer, or raise [limits] concurrent_calls."
        )
    if spec.type == "prompt" and settings.target > config.models.concurrency:
        raise NotAllowedError(
            f"We send at most {config.models.concurrency} requests at once to a model, so more chats would wait for "
            "us. Ask for fewer, or raise [models] concurrency."
        )
    if settings.max_cost and settings.cost_per_minute is None and spec.type != "prompt":
        raise DefinitionError("max_cost needs a price. Give cost_per_minute too, or use max_minutes.")
    if any(each.test.caller.goal for each in plan.cases):
        scope.model("caller", Usage())
    settings.max_tokens = config.limits.tokens
    if case.abilities.audio and config.limits.call_minutes:
        settings.max_minutes = min(config.limits.call_minutes, settings.max_minutes or config.limits.call_minutes)
    if limit := getattr(spec, "calls_per_second", None):
        asked = "ramp" in settings.model_fields_set and "calls_per_second" not in spec.model_fields_set
        plan.per_second = max(limit, settings.ramp) if asked else limit
        settings.ramp = min(settings.ramp, plan.per_second)
