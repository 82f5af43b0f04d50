"""Which workers are alive, and how often each piece of their work has been started."""

from datetime import timedelta

from agenttest_runtime.record import now
from agenttest_runtime.store import items
from agenttest_runtime.store.database import Database

DEAD_AFTER = 10.0


def beat(database: Database, worker_id: str, *, stopping: bool = False) -> None:
    items.put(database, items.Item(kind="worker", id=worker_id, state="stopped" if stopping else "up", body={}))


def roll_call(database: Database) -> tuple[list[str], list[str]]:
    """The workers that are alive, and those that are not."""
    since, everyone = now() - timedelta(seconds=DEAD_AFTER), items.find(database, "worker")
    alive = [worker.id for worker in everyone if worker.state == "up" and worker.made_at > since]
    return alive, [worker.id for worker in everyone if worker.id not in alive]


def forget(database: Database, worker_id: str) -> None:
    items.remove(database, "worker", id=worker_id)


def count_try(database: Database, run_id: str, task_id: str, token: str) -> int:
    """Note a start before the work does anything. Asking again with the same `token` gives the same count."""
    tries = 1
    while not items.add(database, items.Item(kind="try", id=f"{task_id}/{tries}", state=run_id, body={"by": token})):
        if any(item.body["by"] == token for item in items.find(database, "try", id=f"{task_id}/{tries}")):
            break
        tries += 1
    return tries


def forget_tries(database: Database, run_id: str) -> None:
    items.remove(database, "try", state=run_id)
