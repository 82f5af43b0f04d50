"""Firing schedules. Every worker watches them, and the store lets one of them have each firing."""

import asyncio
import logging
from datetime import datetime

from agenttest_runtime.definitions.kinds.schedule import Schedule
from agenttest_runtime.errors import AgentTestError, NotAllowedError
from agenttest_runtime.record import now
from agenttest_runtime.runs.lease import wait_for_run
from agenttest_runtime.runs.plan import Plan, RunRequest, make_plan
from agenttest_runtime.runs.runner import start_run
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.safety.approvals import unwaived
from agenttest_runtime.store import items, pruning, runs
from agenttest_runtime.store.database import Database
from agenttest_runtime.team.firing import Firing

TICK = 0.5
UNSENT = "The webhook failed:"

logger = logging.getLogger("agenttest")


async def plan_of(agent: str, schedule: Schedule, scope: Scope) -> Plan:
    return await make_plan(
        RunRequest(agent=agent, **schedule.model_dump(include={"suite", "tests", "via", "version"})), scope
    )


def to_approve(plan: Plan, runtime: Runtime) -> list[str]:
    """What the user must have agreed to, in words that stay the same while the risk does."""
    needs = unwaived(plan.needs(), plan.expected_tokens(runtime), runtime.workspace.config.approve)
    return [need.kind if need.kind == "tokens" else need.what for need in needs]


def approve(database: Database, agent: str, name: str, agreed: list[str]) -> None:
    items.put(
        database, items.Item(kind="schedule_approval", id=f"{agent}/{name}", agent=agent, body={"agreed": agreed})
    )


def history(database: Database, agent: str, name: str, limit: int) -> list[Firing]:
    """The newest firings first, each with its run's status as it is now."""
    firings = [Firing(**item.body) for item in items.newest(database, "firing", agent, name, limit)]
    for firing in firings:
        if firing.run_id and firing.status == "running":
            firing.status = runs.get(database, firing.run_id).status
    return firings


class Scheduler:
    """Times that pass while no worker is running are not made up for."""

    def __init__(self, runtime: Runtime, since: datetime | None = None) -> None:
        self._runtime = runtime
        self._seen_until = since or now()
        self._warned: set[str] = set()

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            try:
                await self.tick(now())
                await pruning.apply_retention(self._runtime)
            except AgentTestError as error:
                self._warn(str(error))

    async def tick(self, moment: datetime) -> None:
        """Start what has come due since the last tick."""
        runtime = self._runtime
        for agent, name, schedule, due in await asyncio.to_thread(self._due, moment):
            firing = Firing(due=due)
            item = items.Item(
                kind="firing",
                id=f"{agent}/{name}/{due.isoformat()}",
                agent=agent,
                state=name,
                body=firing.model_dump(mode="json"),
            )
            if await runtime.stored(items.add, item):
                runtime.start(item.id, self._fire(schedule, item, firing))
        self._seen_until = max(moment, self._seen_until)

    def _due(self, moment: datetime) -> list[tuple[str, str, Schedule, datetime]]:
        workspace, found = self._runtime.workspace, []
        workspace.reload()
        for agent in workspace.agents():
            for name, loaded in workspace.read_all(Schedule, agent).items():
                if (schedule := loaded.value) is None:
                    self._warn(loaded.problem)
                elif not schedule.paused and (due := schedule.next_after(self._seen_until)) and due <= moment:
                    found.append((agent, name, schedule, due))
        return found

    async def _fire(self, schedule: Schedule, item: items.Item, firing: Firing) -> None:
        runtime, agent, name = self._runtime, item.agent, item.state

        async def save() -> None:
            item.body = firing.model_dump(mode="json")
            await runtime.patiently(items.put, item)

        try:
            firing.run_id = await self._start(agent, name, schedule)
            await save()
            await wait_for_run(runtime, firing.run_id, None)
            firing.status = (await runtime.patiently(runs.get, firing.run_id)).status
        except AgentTestError as error:
            firing.status, firing.note = "error", str(error)
        stored = (Firing(**each.body) for each in await runtime.patiently(items.newest, "firing", agent, name, 100))
        earlier = [each for each in stored if each.due < firing.due]
        # Nobody has heard the verdict of a firing whose request failed, or whose worker stopped first.
        heard = (e.status for e in earlier if e.status not in ("running", "cancelled") and UNSENT not in (e.note or ""))
        before = next(heard, None)
        joined = firing.run_id and firing.run_id in {each.run_id for each in earlier}  # that firing tells of the run
        if schedule.webhook and not joined and firing.status not in (before or "passed", "cancelled"):
            await self._notify(schedule, firing, {"agent": agent, "schedule": name, "previous_status": before})
        elif joined:
            firing.status = "running"  # `history` fills it in
        await save()

    async def _start(self, agent: str, name: str, schedule: Schedule) -> str:
        runtime, scope = self._runtime, self._runtime.scope()
        try:
            plan = await plan_of(agent, schedule, scope)
            given = await runtime.stored(items.find, "schedule_approval", id=f"{agent}/{name}")
            if set(to_approve(plan, runtime)) - set(given[0].body["agreed"] if given else ()):
                raise NotAllowedError(
                    "The run would dial, call real tools or use many tokens in a way that nobody has approved. "
                    f"Approve it with `agenttest resume-schedule {agent} {name}`."
                )
            return await start_run(plan, scope)
        except BaseException:
            await scope.shared.aclose()
            raise

    async def _notify(self, schedule: Schedule, firing: Firing, about: dict[str, str | None]) -> None:
        news = {**about, **firing.model_dump(mode="json")}
        client = self._runtime.network.client()
        try:
            if webhook := schedule.webhook:
                response = await client.send(webhook, news, **({"json": news} if webhook.body is None else {}))
                response.require_success()
        except AgentTestError as error:
            firing.note = f"{firing.note or ''} {UNSENT} {error}".strip()
        finally:
            await client.aclose()

    def _warn(self, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            logger.warning("%s", problem)
