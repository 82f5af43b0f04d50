"""Trace files, added to the stored calls that they belong to."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from sqlalchemy import select

from agenttest_runtime.conversation.call import Call, Span
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.store import calls
from agenttest_runtime.store.database import Database
from agenttest_runtime.store.tables import CALLS
from agenttest_runtime.traces.calls import attach, tools_with_arguments
from agenttest_runtime.traces.matching import ids_of, labels, sessions
from agenttest_runtime.traces.otlp import read_file

RECENT = 2000


def add_files(database: Database, paths: Sequence[Path], call_id: str | None) -> tuple[list[str], int]:
    """The ids of the calls that got a trace, and how many of the files' conversations found no call."""
    found = list(sessions(span for path in paths for span in read_file(path)).values())
    if not found:
        raise DefinitionError("The files hold no spans. Export the trace again.")
    owners = _owners(database, [{label for span in spans for label in labels(span)} for spans in found], call_id)
    if call_id:
        calls.get(database, call_id)
        owners = [call_id] if len(found) == 1 else [owner if owner == call_id else None for owner in owners]
    by_call: dict[str, list[Span]] = {}
    for owner, spans in zip(owners, found, strict=True):
        if owner:
            by_call.setdefault(owner, []).extend(spans)
    if not by_call:
        raise NotFoundError(
            f"None of the files' {len(found)} traces names {'that' if call_id else 'a stored'} call. "
            "Pass one conversation's trace with call_id, or make calls of them with import_calls."
        )
    for owner, spans in by_call.items():
        case_hash = calls.get(database, owner).place.case_hash
        matter = tools_with_arguments(Test.model_validate(database.snapshot(case_hash)["test"])) if case_hash else set()
        calls.replace_call(database, owner, partial(_attach, spans, matter))
    return list(by_call), owners.count(None)


def _attach(spans: list[Span], matter: Collection[str], call: Call) -> None:
    call.metadata.pop("tools_missing", None)
    attach(call, spans, matter)


def _owners(database: Database, named: list[set[str]], call_id: str | None) -> list[str | None]:
    """Any call is found by its own id or its platform's, and a recent one by its room or `traceparent` too."""
    c = CALLS.c
    known: dict[str, str] = {}
    with database.reading() as connection:
        for some in calls.in_chunks(set().union(*named), 400):
            query = select(c.id, c.external_id).where(c.id.in_(some) | c.external_id.in_(some))
            known |= {label: row.id for row in connection.execute(query) for label in row if label}
        recent = select(c.id).where(c.run_id.is_not(None)).order_by(c.id.desc()).limit(RECENT)
        others = [] if all(known.keys() & each for each in named) else list(connection.scalars(recent))
    for some in calls.in_chunks([call_id] if call_id else others, 100):
        known |= {label: stored.call.id for stored in calls.get_many(database, some) for label in ids_of(stored.call)}
    owners = [{known[label] for label in each & known.keys()} for each in named]
    return [each.pop() if len(each) == 1 else None for each in owners]
