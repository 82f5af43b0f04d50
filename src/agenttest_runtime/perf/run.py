"""A load test as a run: it prepares the lines, conducts the shares, and keeps its result up to date in the store."""

import asyncio
from functools import partial
from time import monotonic
from typing import Any

from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.perf.conductor import Conductor
from agenttest_runtime.perf.events import Merger, Orders, Report
from agenttest_runtime.perf.lines import prepare
from agenttest_runtime.perf.plan import LoadPlan
from agenttest_runtime.perf.remote import on_worker
from agenttest_runtime.perf.result import PerfResult
from agenttest_runtime.perf.share import HANGING_UP, TICK, Share, run_share
from agenttest_runtime.record import new_id
from agenttest_runtime.runs.lease import hold_lease, reserve_calls
from agenttest_runtime.runtime import Scope
from agenttest_runtime.store import runs
from agenttest_runtime.team.dispatch import count_workers

CHATS_A_PROCESS = 10
CALLS_A_PROCESS = 100  # so many streams take a fifth of a core, and LiveKit's threads use every core from one process
STARTING = 90
UNHEARD = 30
LEFT_OUT_SHOWN = 10


async def start_load(plan: LoadPlan, scope: Scope) -> str:
    """Start the test in the background, which then owns `scope`. If the same test is going, return that one."""
    runtime, tests, request = scope.runtime, plan.tests, plan.tests.request
    # The agent's tools point at one stub server, which must know every call.
    workers = 0 if plan.cases[0].connection.stub_server else await count_workers(runtime)
    row = runs.RunRow(
        id=new_id("run"),
        kind="perf",
        agent=request.agent,
        suite=request.suite,
        via=tests.via,
        version=tests.version,
        build=request.build,
        agent_hash=tests.bundle.hash,
        fingerprint=plan.fingerprint,
    )
    test = _LoadTest(row.id, plan, scope, workers)
    row.data = test.progress()
    asked = {"request": request.model_dump(), "settings": plan.settings.model_dump()}
    if (run_id := await runtime.stored(runs.begin, row, asked, tests.bundle.dump())) != row.id:
        await scope.shared.aclose()
        return run_id
    try:
        await reserve_calls(runtime, run_id, plan.settings.target, all_or_nothing=True)
    except BaseException as error:
        await runtime.stored(runs.close, run_id, "interrupted", str(error) or None)
        raise
    runtime.start(run_id, hold_lease(runtime, run_id, test.execute(), test.progress))
    return run_id


class _LoadTest:
    def __init__(self, run_id: str, plan: LoadPlan, scope: Scope, workers: int) -> None:
        self._run_id, self._plan, self._scope = run_id, plan, scope
        self._workers = min(workers, plan.settings.target)
        self._conductor = Conductor(plan.settings)
        self._merger = Merger(self._workers or 1)
        self._zero = monotonic()
        self._heard_at = 0.0
        self._writing = Usage()
        self._final: PerfResult | None = None

    def _now(self) -> float:
        return monotonic() - self._zero

    def progress(self) -> dict[str, Any]:
        result, usage = self._final or self._conductor.result(self._now()), self._writing.model_copy()
        result.left_out = dict(list(self._plan.left_out.items())[:LEFT_OUT_SHOWN])
        usage.add(self._conductor.tally.usage)
        return {**result.model_dump(mode="json"), "usage": usage.model_dump()}

    async def execute(self) -> None:
        shares: list[asyncio.Task[None]] = []
        try:
            parts = (await self._share()).split(self._workers or 1)
            shares = [asyncio.create_task(self._hold(part)) for part in parts]
            await self._conduct()
        except Exception as error:
            self._fail(trouble_from(error).reason)
        finally:  # also when cancelled: hang up first, then keep what was measured
            self._conductor.stop(self._now(), "It was stopped before its end.", "incomplete")
            await self._wind_up(shares)

    async def _share(self) -> Share:
        plan, spec = self._plan, self._plan.cases[0].connection
        scripts, sounds = await prepare(plan.cases, self._scope, self._writing)
        bundle = plan.tests.bundle.dump()
        if plan.per_second:  # we set the pace for all processes together, so no line may add a wait of its own
            bundle["agent"]["connections"][plan.tests.via]["calls_per_second"] = min(100, 2 * plan.per_second)
        fewest = CALLS_A_PROCESS if plan.cases[0].abilities.audio else CHATS_A_PROCESS
        return Share(
            run_id=self._run_id,
            bundle=bundle,
            scripts=scripts,
            sounds=sounds,
            target=plan.settings.target,
            calls_a_process=plan.settings.target if spec.stub_server else fewest,
            per_second=plan.per_second,
            zero=self._zero,
        )

    async def _hold(self, share: Share) -> None:
        exchange = partial(self._exchange, share.part)
        try:
            if self._workers:
                await on_worker(share, self._scope, exchange)
            else:
                await run_share(share, self._scope.runtime.workspace.root, exchange)
        except Exception as error:
            self._fail(trouble_from(error).reason)
        finally:
            self._merger.close(share.part)

    async def _exchange(self, source: int, report: Report | None) -> Orders:
        if report:
            self._merger.add(source, report)
            self._take()
        return self._conductor.orders(self._now())

    def _take(self) -> None:
        if merged := self._merger.take():
            self._heard_at = merged.until
            self._conductor.take(merged, self._now())

    async def _conduct(self) -> None:
        conductor, began = self._conductor, self._now()
        while not conductor.orders(now := self._now()).hang_up:
            if conductor.phase == "preparing" and now - began > STARTING:
                self._fail(f"The callers had not started after {STARTING} s. Another load test may have the workers.")
            elif conductor.phase != "preparing" and now - self._heard_at > UNHEARD:
                self._fail(
                    f"Some of the calls were not heard of for {UNHEARD} s. Check the workers and their database."
                )
            await asyncio.sleep(TICK)

    def _fail(self, why: str) -> None:
        self._conductor.stop(self._now(), self._scope.runtime.secrets.mask(why), "error")

    async def _wind_up(self, shares: list[asyncio.Task[None]]) -> None:
        try:
            if shares:
                await asyncio.wait(shares, timeout=HANGING_UP + 2)
        finally:
            for share in shares:
                share.cancel()
            await asyncio.gather(*shares, return_exceptions=True)
            self._take()
            self._final = self._conductor.finish(self._now())
            await self._scope.shared.aclose()
