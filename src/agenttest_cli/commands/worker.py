"""agenttest worker"""

import json
from typing import TYPE_CHECKING

from agenttest_cli.options import JsonOption, WorkspaceOption, with_client
from agenttest_cli.terminal import say

if TYPE_CHECKING:
    from agenttest_sdk.client import AsyncAgentTest


def command(workspace: WorkspaceOption = None, json_output: JsonOption = False) -> None:
    """Fire schedules and, on PostgreSQL, take the team's work, until stopped."""
    from contextlib import suppress

    from agenttest_runtime.team.scheduler import Scheduler

    def ready(takes: list[str]) -> None:
        say(json.dumps({"ready": True, "takes": takes}) if json_output else f"Ready for {' and '.join(takes)}.")

    async def work(client: AsyncAgentTest) -> None:
        runtime = client.runtime
        schedules = Scheduler(runtime)
        if await runtime.stored(lambda database: database.sqlite):
            ready(["schedules"])
            await schedules.watch()
        else:
            from agenttest_runtime.team.worker import Worker

            def start_schedules() -> None:
                runtime.start("schedules", schedules.watch())
                ready(["schedules", "queued work"])

            await Worker(runtime).serve(start_schedules)

    with suppress(KeyboardInterrupt):
        with_client(workspace, work)
