"""The stored calls that an operation on many of them is about."""

from sqlalchemy import select

from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.store import runs
from agenttest_runtime.store.calls import in_chunks
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import CALLS


def chosen_calls(database: Database, run_id: str | None, call_ids: list[str] | None, agent: str | None) -> list[str]:
    """A run's calls, those that are named, or an agent's imported ones. There is at least one."""
    c = CALLS.c
    if run_id:
        runs.get(database, run_id)
    with database.reading() as connection:
        if call_ids:
            known = {
                each for some in in_chunks(call_ids) for each in connection.scalars(select(c.id).where(c.id.in_(some)))
            }
            if missing := [each for each in call_ids if each not in known]:
                raise NotFoundError(f"There is no call '{missing[0][:60]}'. get_run and list_calls give call ids.")
            return list(dict.fromkeys(call_ids))
        wanted = c.run_id == run_id if run_id else (c.agent == agent) & c.test.is_(None)
        found = list(connection.scalars(select(c.id).where(wanted).order_by(c.id)))
    if not found:
        raise NotFoundError(
            f"{run_id or agent} has no {'' if run_id else 'imported '}calls. list_calls shows those there are."
        )
    return found
