"""Schedules and pruning."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from agenttest_runtime.definitions.kinds.schedule import Schedule
from agenttest_runtime.record import Record, now
from agenttest_runtime.team.firing import Firing
from agenttest_sdk.operation import ADDS, CHANGES, REACHES_OUT, READS, Operations, operation
from agenttest_sdk.surface import Cursor, offset_of, one_page


class ScheduleInfo(Record):
    id: str
    cron: str | None = None
    timezone: str | None = None
    paused: bool = False
    next_run: datetime | None = None
    problem: str | None = None
    history: list[Firing] = Field(default=[], description="The newest first.")


class ScheduleList(Record):
    schedules: list[ScheduleInfo]
    next_cursor: str | None = None


class Pruned(Record):
    runs: int
    calls: int
    dry_run: bool


class TeamOperations(Operations):
    @operation(READS, "team")
    async def list_schedules(
        self,
        agent: str,
        history: Annotated[int, Field(ge=0, le=1000, description="Firings to show.")] = 5,
        cursor: Cursor = None,
    ) -> ScheduleList:
        """List an agent's schedules, when each fires next, and how its last runs ended. A worker fires them."""
        start = offset_of(cursor)
        names = self.workspace.names(Schedule, agent)[start:]
        page, more = one_page([await self._schedule_info(agent, name, history) for name in names])
        return ScheduleList(schedules=page, next_cursor=str(start + len(page)) if more else None)

    @operation(ADDS, "team")
    async def pause_schedule(self, agent: str, id: str) -> ScheduleInfo:
        """Stop a schedule from firing. A run that it has started goes on."""
        self.workspace.write(self.workspace.read(Schedule, agent, id).changed(paused=True), agent, id, overwrite=True)
        return await self._schedule_info(agent, id)

    @operation(REACHES_OUT, "team")
    async def resume_schedule(self, agent: str, id: str) -> ScheduleInfo:
        """Let a schedule fire, and approve what its run does. One that an assistant wrote starts paused."""
        from agenttest_runtime.team import scheduler

        schedule = self.workspace.read(Schedule, agent, id)
        async with self.runtime.scope() as scope:
            plan = await scheduler.plan_of(agent, schedule, scope)
        title, identity = f"Run the tests of {agent} at each '{schedule.cron}'", [plan.fingerprint, schedule.dump()]
        await self._require_approval(title, plan.needs(), identity, plan.expected_tokens(self.runtime))
        await self.runtime.stored(scheduler.approve, agent, id, scheduler.to_approve(plan, self.runtime))
        self.workspace.write(schedule.changed(paused=False), agent, id, overwrite=True)
        return await self._schedule_info(agent, id)

    async def _schedule_info(self, agent: str, name: str, firings: int = 5) -> ScheduleInfo:
        from agenttest_runtime.team.scheduler import history

        loaded = self.workspace.read_all(Schedule, agent, {name})[name]
        shown: dict[str, Any] = {"problem": loaded.problem}
        if schedule := loaded.value:
            shown = schedule.model_dump(include={"cron", "timezone", "paused"})
            shown["next_run"] = None if schedule.paused else schedule.next_after(now())
        return ScheduleInfo(id=name, history=await self.runtime.stored(history, agent, name, firings), **shown)

    @operation(CHANGES, None)
    async def prune(
        self,
        older_than: Annotated[float, Field(ge=0, le=36_500, description="Days.")],
        agent: str | None = None,
        dry_run: Annotated[bool, Field(description="Only count.")] = False,
    ) -> Pruned:
        """Delete the runs that ended, and the calls that were imported, over this many days ago."""
        from agenttest_runtime.store import pruning

        runs, calls = await self.runtime.stored(pruning.prune, older_than, agent, dry_run)
        return Pruned(runs=runs, calls=calls, dry_run=dry_run)
