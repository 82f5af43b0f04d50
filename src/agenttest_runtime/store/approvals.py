"""Approvals that a user gives at the command line, for an MCP client that cannot ask them itself."""

from datetime import timedelta

from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.record import now
from agenttest_runtime.store import items
from agenttest_runtime.store.database import Database

KIND = "approval"
LASTS = timedelta(hours=1)


def take_or_ask(database: Database, key: str, plan: str) -> bool:
    """Use up the user's approval of this work. Without one, note that it was asked for."""
    given = items.find(database, KIND, id=key, state="given")
    if given and now() - given[0].made_at < LASTS and items.move(database, KIND, key, "given", "used"):
        return True
    items.put(database, items.Item(kind=KIND, id=key, state="asked", body={"plan": plan}))
    return False


def plan_of(database: Database, key: str) -> str:
    for item in items.find(database, KIND, id=key):
        if item.state != "used":
            return str(item.body["plan"])
    raise NotFoundError(f"Nothing is waiting for the approval '{key[:60]}'. Have the assistant make its request again.")


def give(database: Database, key: str) -> None:
    items.put(database, items.Item(kind=KIND, id=key, state="given", body={"plan": plan_of(database, key)}))
