"""The run's side of the queues: it hands work to workers and waits for the answers."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from agenttest_runtime.errors import AgentTestError, needs_extra, shorten
from agenttest_runtime.record import new_id
from agenttest_runtime.runtime import Runtime, Scope
from agenttest_runtime.store import workers
from agenttest_runtime.team.task import APPLICATION, PROTOCOL

if TYPE_CHECKING:
    from dbos import DBOSClient

POLL = 0.05

logger = logging.getLogger("agenttest")


async def count_workers(runtime: Runtime) -> int:
    """How many workers will take this workspace's work. 0 means that it is all done in this process."""
    if not runtime.workspace.config.team.workers:
        return 0
    alive, _ = await runtime.stored(workers.roll_call)
    if runtime.database.sqlite:
        raise AgentTestError("Workers need PostgreSQL. Set AGENTTEST_DATABASE_URL, or remove [team] workers.")
    if not alive:
        raise AgentTestError("No worker is running. Start `agenttest worker`, or remove [team] workers.")
    return len(alive)


async def on_a_worker(scope: Scope, run_id: str, task: str, payload: Any) -> Any:
    """The task's result. The worker stops the task if the run ends first."""
    dispatcher = await scope.shared.get(("workers", run_id), lambda: _dispatching(scope.runtime, run_id))
    return await dispatcher.run(task, payload)


@asynccontextmanager
async def _dispatching(runtime: Runtime, run_id: str) -> AsyncIterator[_Dispatcher]:
    dispatcher = _Dispatcher(await runtime.stored(_connect), run_id)
    exchanging = asyncio.create_task(dispatcher.exchange())
    try:
        yield dispatcher
    finally:
        exchanging.cancel()
        await asyncio.to_thread(dispatcher.tidy)
        if not dispatcher.waiting:  # work that is still queued must go on knowing that it was once started
            await runtime.stored(workers.forget_tries, run_id)


def _connect(database: Any) -> DBOSClient:
    with needs_extra("team"):
        from dbos import DBOSClient, DBOSPortableJSONSerializer

    return DBOSClient(
        system_database_engine=database.engine,
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        retry_connection_errors=False,
    )


class _Dispatcher:
    """One exchange with the database serves everything that is waiting, however much that is."""

    def __init__(self, client: DBOSClient, run_id: str) -> None:
        self._client, self._run_id = client, run_id
        self.waiting: dict[str, asyncio.Future[Any]] = {}
        self._unsent: dict[str, tuple[str, Any]] = {}
        self._done: list[str] = []

    async def run(self, task: str, payload: Any) -> Any:
        task_id = new_id(task)
        self._unsent[task_id] = task, payload
        answer = self.waiting[task_id] = asyncio.get_running_loop().create_future()
        return await answer

    async def exchange(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            try:
                for task_id, (task, payload) in list(self._unsent.items()):  # enqueueing one id twice changes nothing
                    await asyncio.to_thread(self._enqueue, task_id, task, payload)
                    del self._unsent[task_id]
                for status in await asyncio.to_thread(self._ended, list(self.waiting)):
                    self._settle(status)
            except Exception as error:  # the database may be restarting
                logger.debug("Could not reach the queues: %s", error)
                await asyncio.sleep(0.5)

    def _enqueue(self, task_id: str, task: str, payload: Any) -> None:
        options: Any = {"workflow_name": "task", "queue_name": task, "workflow_id": task_id, "app_version": PROTOCOL}
        self._client.enqueue(options, task, self._run_id, task_id, payload)

    def _ended(self, ids: list[str]) -> list[Any]:
        ends = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        return self._client.list_workflows(workflow_ids=ids, status=ends, load_input=False) if ids else []

    def _settle(self, status: Any) -> None:
        answer = self.waiting.pop(status.workflow_id)
        self._done.append(status.workflow_id)
        if answer.done():
            return
        if status.status == "SUCCESS" and "result" in status.output:
            answer.set_result(status.output["result"])
        else:
            why = status.output["error"] if status.status == "SUCCESS" else shorten(str(status.error or status.status))
            answer.set_exception(AgentTestError(f"A worker could not do its part: {why}"))

    def tidy(self) -> None:
        """The queues keep no second copy of what the store holds."""
        try:
            self._client.delete_workflows(self._done)
        except Exception as error:
            logger.debug("Could not clear the queues: %s", error)
        self._client.destroy()
