"""A worker: it takes tasks from the DBOS queues, and takes over those of workers that have died."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Callable
from typing import Any

from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.errors import AgentTestError, needs_extra
from agenttest_runtime.record import new_id
from agenttest_runtime.runs.lease import HEARTBEAT
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.store import runs, workers
from agenttest_runtime.team.task import APPLICATION, PROTOCOL, TASKS, Assignment

with needs_extra("team"):
    from dbos import DBOS, DBOSPortableJSONSerializer

POLL = 0.1
MOST_TRIES = 5

logger = logging.getLogger("agenttest")


class Worker:
    """DBOS allows one in a process."""

    def __init__(self, runtime: Runtime) -> None:
        self.id = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(3).hex()}"
        self._runtime = runtime
        self._scopes: dict[str, Scope] = {}
        self._going: dict[asyncio.Task[Any], Assignment] = {}
        self._stopping = False

    async def serve(self, ready: Callable[[], object]) -> None:
        runtime = self._runtime
        await runtime.stored(workers.beat, self.id, stopping=True)  # fails early, and counts only once it is ready
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": runtime.database.engine.url.render_as_string(hide_password=False),
                "executor_id": self.id,
                "application_version": PROTOCOL,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING" if logger.isEnabledFor(logging.DEBUG) else "ERROR",
                "sys_db_pool_size": 8,
                "use_listen_notify": False,
            }
        )

        @DBOS.workflow(name="task", max_recovery_attempts=None)
        async def task(kind: str, run_id: str, task_id: str, payload: Any) -> dict[str, Any]:
            return await self._take(kind, run_id, task_id, payload)

        DBOS.launch()
        try:
            for name, kind in TASKS.built_in().items():
                at_once = kind.at_once(runtime.workspace.config.team)
                await DBOS.register_queue_async(
                    name, worker_concurrency=at_once, polling_interval_sec=POLL, on_conflict="always_update"
                )
            await runtime.stored(workers.beat, self.id)
            ready()
            await self._keep_watch()
        finally:
            await self._stop()

    async def _take(self, kind: str, run_id: str, task_id: str, payload: Any) -> dict[str, Any]:
        runtime = self._runtime
        try:
            tries = await runtime.patiently(workers.count_try, run_id, task_id, new_id("try"))
            if tries > MOST_TRIES:
                return {"error": f"{MOST_TRIES} workers stopped during one {kind}. See their logs."}
            if not await runtime.patiently(runs.going, [run_id]):
                return {"error": "Its run had ended."}
            if not self._stopping:
                assignment = Assignment(run_id, payload, self._scopes.setdefault(run_id, runtime.scope()), tries)
                work = asyncio.ensure_future(TASKS.get(kind).run(assignment))
                self._going[work] = assignment
                await asyncio.wait([work])
                del self._going[work]
                if not work.cancelled():
                    return {"result": work.result()}
                if assignment.run_over:
                    return {"error": "Its run had ended."}
        except Exception as error:
            return {"error": runtime.secrets.mask(trouble_from(error).reason)}
        unanswered: asyncio.Future[dict[str, Any]] = asyncio.Future()  # this worker is stopping; another takes it
        return await unanswered

    async def _keep_watch(self) -> None:
        in_touch_since = time.monotonic()
        while True:
            await asyncio.sleep(HEARTBEAT)
            try:
                self._runtime.workspace.reload()
                await self._runtime.stored(workers.beat, self.id)
                await self._drop_ended_runs()
                # After an outage of the database, everyone looks dead until they have had time to say otherwise.
                if time.monotonic() - in_touch_since > workers.DEAD_AFTER:
                    await self._runtime.stored(runs.close_dead)
                    await self._take_over()
            except AgentTestError as error:
                logger.warning("%s", error)
                in_touch_since = time.monotonic()

    async def _drop_ended_runs(self) -> None:
        known = list(self._scopes)
        for run_id in set(known) - await self._runtime.stored(runs.going, known):
            busy = [(work, each) for work, each in self._going.items() if each.run_id == run_id]
            for work, assignment in busy:
                if not assignment.run_over:
                    assignment.run_over = True
                    work.cancel()
            if not busy:
                await self._scopes.pop(run_id).shared.aclose()

    async def _take_over(self) -> None:
        for dead in (await self._runtime.stored(workers.roll_call))[1]:
            await asyncio.to_thread(DBOS.recover_workflows, [dead])
            await self._runtime.stored(workers.forget, dead)

    async def _stop(self) -> None:
        self._stopping = True
        for work in self._going:
            work.cancel()
        await asyncio.gather(*self._going, return_exceptions=True)
        await asyncio.gather(*(scope.shared.aclose() for scope in self._scopes.values()))
        await asyncio.to_thread(DBOS.destroy)
        await self._runtime.stored(workers.beat, self.id, stopping=True)
