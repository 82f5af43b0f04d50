"""A schedule: tests that a worker runs at set times."""

from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from agenttest_runtime.definitions.base import KINDS, Definition, TimeZone
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.record import now


@KINDS.register("schedule")
class Schedule(Definition):
    """Runs an agent's tests, a suite or some tests at the times that `cron` names."""

    folder = "schedules"
    most = 100

    cron: str = Field(max_length=200, description="Minute, hour, day of the month, month and weekday.")
    timezone: TimeZone = "UTC"
    suite: str | None = None
    tests: list[str] | None = None
    via: str | None = None
    version: str | None = None
    paused: bool = False
    webhook: HttpRequest | None = Field(None, description="Requested when the verdict changes.")

    @field_validator("cron")
    @classmethod
    def _readable(cls, cron: str) -> str:
        from cronsim import CronSim, CronSimError

        try:
            CronSim(cron, now())
        except CronSimError as error:
            raise ValueError(f'This is not a cron expression ({error}). Write it like "30 6 * * MON-FRI"') from None
        if len(fields := cron.split()) == 6 and fields[2] != "*":  # cronsim would fire it twice as the clocks go back
            raise ValueError("Seconds go only with * for the hour. Leave them out")
        for field, (unit, span) in zip(fields[-5:], (("minutes", 60), ("hours", 24)), strict=False):
            if (step := field.partition("/")[2]).isdecimal() and int(step) > span:
                raise ValueError(f"Cron starts again every {span} {unit}, so this is not every {step}. List the times")
        return cron

    def next_after(self, moment: datetime) -> datetime | None:
        """When the clocks change, a time of day that comes twice fires once, and one that is skipped fires next."""
        from cronsim import CronSim

        for local in CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))):
            if (due := local.astimezone(moment.tzinfo)) > moment:
                return due
        return None

    def before_saving(self, workspace: Any, agent: str, name: str, by_assistant: bool) -> Self:
        return self.changed(paused=True) if by_assistant else self
