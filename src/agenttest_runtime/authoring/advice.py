"""Asking the advisor, and queueing what it suggests."""

import asyncio
from itertools import islice
from typing import Any

from agenttest_runtime.authoring import queue
from agenttest_runtime.authoring.advisor import Advisor
from agenttest_runtime.authoring.seen import recall
from agenttest_runtime.authoring.suggestion import MOST_WAITING, Source, Suggestion
from agenttest_runtime.authoring.target import Target
from agenttest_runtime.authoring.work import start_work
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.store import calls
from agenttest_runtime.store.database import Database

RECENT_CALLS = 20
MOST: dict[Source, int] = {"recommended": 3, "coaching": 2, "guard": 1}


def gather(database: Database, runtime: Runtime, target: Target, call_ids: list[str] | None) -> Advisor:
    """An advisor that has read the given calls, or else the most recent."""
    earlier = queue.find(database, target.name)
    if sum(each.state == "waiting" for each in earlier) >= MOST_WAITING:
        raise DefinitionError(queue.FULL)
    if call_ids is None:
        call_ids = [row.id for row in calls.find(database, RECENT_CALLS, agent=target.name)]
    seen = [recall(database, stored) for stored in calls.get_many(database, call_ids) if stored.call.turns]
    tests = [each.value for each in runtime.workspace.read_all(Test, target.name).values() if each.value]
    return Advisor(target, tests, earlier, seen, runtime.models.name_for("caller") is not None)


async def advise_by_rule(runtime: Runtime, advisor: Advisor, source: Source, note: str) -> list[Suggestion]:
    offered = advisor.from_note(source, note) if note else advisor.from_coverage()
    chosen = await asyncio.to_thread(lambda: list(islice(offered, MOST[source])))
    return await runtime.stored(queue.add, advisor.target.name, chosen, MOST[source])


async def start_advising(runtime: Runtime, advisor: Advisor, source: Source, note: str) -> str:
    """A run in which the author model writes the suggestions. Its `data` ends with their ids."""
    usage, target = Usage(), advisor.target
    model = runtime.scope().model("author", usage)
    result: dict[str, Any] = {}

    async def work(run_id: str) -> None:
        offered = await advisor.from_model(model, source, MOST[source], note)
        added = await runtime.stored(queue.add, target.name, offered, MOST[source])
        result.update(status="passed", suggestions=[each.id for each in added])

    same = content_hash([source, note, target.name, target.bundle.hash, [seen.original.id for seen in advisor.calls]])
    return await start_work(
        runtime,
        work,
        lambda: {**result, "usage": usage.model_dump()},
        kind="advice",
        agent=target.name,
        fingerprint=same,
    )
