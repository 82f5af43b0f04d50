"""Suggested tests that wait for a person's decision."""

from typing import Any

from sqlalchemy import Connection, func, select, update

from agenttest_runtime.authoring.suggestion import MOST_WAITING, Suggestion
from agenttest_runtime.authoring.target import save_new
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotFoundError
from agenttest_runtime.store import items
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import ITEMS

KIND = "suggestion"
FULL = f"This agent already has {MOST_WAITING} suggestions waiting. Accept or dismiss some first."


def find(database: Database, agent: str, state: str | None = None) -> list[Suggestion]:
    """Oldest first."""
    found = items.find(database, KIND, agent=agent, state=state)
    return [Suggestion.model_validate({**item.body, "state": item.state}) for item in found]


def get(database: Database, agent: str, id: str) -> Suggestion:
    with database.reading() as connection:
        return _get(connection, agent, id)


def add(database: Database, agent: str, offered: list[Suggestion], most: int) -> list[Suggestion]:
    """Queue up to `most` of those that were never suggested before, while there is room."""
    added: list[Suggestion] = []
    with database.writing() as connection:
        room = min(most, _room(connection, agent))
        for each in offered:
            if len(added) < room and not connection.scalar(select(ITEMS.c.id).where(*_one(agent, each.id))):
                item = items.Item(kind=KIND, id=each.id, agent=agent, state="waiting", body=_body(database, each))
                connection.execute(ITEMS.insert(), vars(item))
                added.append(each)
    return added


def dismiss(database: Database, agent: str, id: str) -> Suggestion:
    with database.writing() as connection:
        suggestion = _get(connection, agent, id, "waiting")
        return _put(database, connection, agent, suggestion, state="dismissed")


def undo(database: Database, agent: str, id: str) -> Suggestion:
    with database.writing() as connection:
        suggestion = _get(connection, agent, id, "dismissed")
        if _room(connection, agent) <= 0:
            raise DefinitionError(FULL)
        return _put(database, connection, agent, suggestion, state="waiting")


def accept(
    database: Database, workspace: Workspace, agent: str, id: str, edited: dict[str, Any] | None = None
) -> Suggestion:
    """Save it as a test. One that cannot be saved goes on waiting, with the `problem`."""
    with database.writing() as connection:
        suggestion = _get(connection, agent, id, "waiting")
        try:
            test = validate(Test, {**(edited or suggestion.test or {}), "made_by": "suggestion"}, "test")
            if not edited and any(stub.call_for_real for stub in test.tools.values()):
                raise DefinitionError("It calls a tool for real. Read it, and pass it as `test` to accept it.")
            name = save_new(workspace, agent, test.before_saving(workspace, agent, "", False))
        except AgentTestError as error:
            return _put(database, connection, agent, suggestion, problem=str(error))
        return _put(database, connection, agent, suggestion, state="accepted", test_id=name, problem=None)


def _one(agent: str, id: str) -> list[Any]:
    return [ITEMS.c.kind == KIND, ITEMS.c.agent == agent, ITEMS.c.id == id]


def _room(connection: Connection, agent: str) -> int:
    waiting = select(func.count()).where(ITEMS.c.kind == KIND, ITEMS.c.agent == agent, ITEMS.c.state == "waiting")
    return MOST_WAITING - int(connection.scalar(waiting) or 0)


def _body(database: Database, suggestion: Suggestion) -> Any:
    return database.secrets.mask_json(suggestion.model_dump(mode="json"))


def _get(connection: Connection, agent: str, id: str, state: str | None = None) -> Suggestion:
    row = connection.execute(select(ITEMS.c.state, ITEMS.c.body).where(*_one(agent, id))).first()
    if row is None:
        raise NotFoundError(f"{agent} has no suggestion '{id[:60]}'. review_suggestions lists those that are waiting.")
    suggestion = Suggestion.model_validate({**row.body, "state": row.state})
    if state and suggestion.state != state:
        advice = {
            "accepted": f"To take it back, delete the test {suggestion.test_id}",
            "dismissed": "Use undo to bring it back",
            "waiting": "Accept or dismiss it",
        }
        raise DefinitionError(f"The suggestion {id} is {suggestion.state}. {advice[suggestion.state]}.")
    return suggestion


def _put(database: Database, connection: Connection, agent: str, suggestion: Suggestion, **changes: Any) -> Suggestion:
    changed = suggestion.model_copy(update=changes)
    row = {"state": changed.state, "body": _body(database, changed)}
    connection.execute(update(ITEMS).where(*_one(agent, changed.id)).values(row))
    return changed
