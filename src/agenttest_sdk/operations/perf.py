"""Load tests."""

from typing import Annotated

from pydantic import Field

from agenttest_runtime.perf.summary import LoadSummary
from agenttest_sdk.operation import REACHES_OUT, operation
from agenttest_sdk.operations.runs import RunOperations
from agenttest_sdk.surface import Wait, patience, surface

Positive = Annotated[float | None, Field(gt=0)]
Percent = Annotated[float | None, Field(ge=0, le=100)]


class PerfOperations(RunOperations):
    @operation(REACHES_OUT)
    async def start_perf_test(
        self,
        agent: str,
        target: Annotated[int, Field(ge=1, le=10_000)],
        hold_seconds: Annotated[float, Field(ge=1, le=7200)] = 300,
        via: str | None = None,
        suite: str | None = None,
        tests: list[str] | None = None,
        ramp: Annotated[float | None, Field(ge=0.01, le=1000, description="New calls a second.")] = None,
        stepped: Annotated[bool, Field(description="Measure each lower load on the way up.")] = False,
        max_minutes: Positive = None,
        max_cost: Positive = None,
        cost_per_minute: Annotated[float | None, Field(ge=0)] = None,
        min_load: Percent = None,
        min_success: Percent = None,
        max_p95_ms: Positive = None,
        build: Annotated[str | None, Field(max_length=200)] = None,
        wait_seconds: Wait = None,
    ) -> LoadSummary:
        """Hold `target` calls at once, and find where the agent slows or breaks. Follow it with get_run."""
        from agenttest_runtime.perf.plan import plan_load
        from agenttest_runtime.perf.run import start_load
        from agenttest_runtime.perf.settings import Settings
        from agenttest_runtime.runs.plan import RunRequest

        caps = {"max_minutes": max_minutes, "max_cost": max_cost, "cost_per_minute": cost_per_minute}
        marks = {"min_load": min_load, "min_success": min_success, "max_p95_ms": max_p95_ms}
        given = {"target": target, "hold_seconds": hold_seconds, "ramp": ramp, "stepped": stepped, **caps, **marks}
        settings = Settings.model_validate({name: value for name, value in given.items() if value is not None})
        request = RunRequest(agent=agent, suite=suite, tests=tests, via=via, build=build, repeat=1)
        scope = self.runtime.scope()
        try:
            plan = await plan_load(request, settings, scope)
            if surface().assistant:
                tokens = plan.expected_tokens(self.runtime)
                await self._require_approval(f"Load test {agent}", plan.needs(), plan.fingerprint, tokens)
            run_id = await start_load(plan, scope)
        except BaseException:
            await scope.shared.aclose()
            raise
        summary = await self._follow(run_id, patience(wait_seconds))
        assert isinstance(summary, LoadSummary)
        return summary
