"""Small stored things with a state, such as approvals and suggestions."""

from typing import Any

from sqlalchemy import select, update

from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import ITEMS
from agenttest_runtime.store.tables import Item as Item


def put(database: Database, item: Item) -> None:
    """Add an item, or replace the one with its kind and id."""
    row: dict[str, Any] = {**vars(item), "body": database.secrets.mask_json(item.body)}
    with database.writing() as connection:
        connection.execute(
            database.insert(ITEMS).values(row).on_conflict_do_update(index_elements=["kind", "id"], set_=row)
        )


def find(database: Database, kind: str, **equal: str | None) -> list[Item]:
    """Items of a kind, oldest first, whose `id`, `agent` or `state` is as given."""
    wanted = [ITEMS.c[name] == value for name, value in equal.items() if value is not None]
    with database.reading() as connection:
        rows = connection.execute(
            select(ITEMS).where(ITEMS.c.kind == kind, *wanted).order_by(ITEMS.c.made_at, ITEMS.c.id)
        )
        return [Item(**row) for row in rows.mappings()]


def move(database: Database, kind: str, item_id: str, old: str, new: str) -> bool:
    """Change an item's state from `old` to `new`. Of several processes that try, one succeeds."""
    query = update(ITEMS).where(ITEMS.c.kind == kind, ITEMS.c.id == item_id, ITEMS.c.state == old).values(state=new)
    with database.writing() as connection:
        return connection.execute(query).rowcount == 1


def add(database: Database, item: Item) -> bool:
    """Add an item unless one has its kind and id. Of several processes that try, one succeeds."""
    row: dict[str, Any] = {**vars(item), "body": database.secrets.mask_json(item.body)}
    with database.writing() as connection:
        adding = database.insert(ITEMS).values(row).on_conflict_do_nothing().returning(ITEMS.c.id)
        return connection.execute(adding).first() is not None


def remove(database: Database, kind: str, **equal: str) -> None:
    wanted = [ITEMS.c[name] == value for name, value in equal.items()]
    with database.writing() as connection:
        connection.execute(ITEMS.delete().where(ITEMS.c.kind == kind, *wanted))


def newest(database: Database, kind: str, agent: str, state: str, limit: int) -> list[Item]:
    """The items with the highest ids first."""
    query = select(ITEMS).where(ITEMS.c.kind == kind, ITEMS.c.agent == agent, ITEMS.c.state == state)
    with database.reading() as connection:
        return [Item(**row) for row in connection.execute(query.order_by(ITEMS.c.id.desc()).limit(limit)).mappings()]
