"""A server gets ready while nobody needs it, so that its first request is as quick as later ones."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from itertools import batched
from typing import TYPE_CHECKING

from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.loading import without_collecting
from agenttest_runtime.runs.badges import standing
from agenttest_runtime.runtime import Runtime

if TYPE_CHECKING:
    from agenttest_runtime.store.database import Database

NOWHERE = "\N{REPLACEMENT CHARACTER} no call says this"
PAUSE = 0.5
FILES_A_STEP = 20


async def warm_up(runtime: Runtime) -> None:
    """It works in short steps and rests during a request or a run, so it slows neither."""
    workspace = runtime.workspace

    async def until_idle() -> None:
        await asyncio.sleep(0)
        while runtime.background or runtime.serving:
            await asyncio.sleep(PAUSE)

    await asyncio.sleep(PAUSE)  # the client's handshake goes first
    with suppress(AgentTestError, OSError):  # the request that meets the same trouble reports it
        await until_idle()
        with without_collecting():
            import_module("agenttest_runtime.runs.runner")
        for agent in workspace.agents():
            for _ in _read_tests(workspace, agent):
                await until_idle()
            if (workspace.root / ".agenttest").is_dir():
                await runtime.stored(standing, workspace, agent)
        if (workspace.root / ".agenttest").is_dir():
            await until_idle()
            await runtime.stored(_read_searched_pages)


def _read_searched_pages(database: Database) -> None:
    """A search that finds nothing brings all that later ones read into memory. PostgreSQL sees to that itself."""
    from agenttest_runtime.store import calls

    if database.sqlite:
        calls.find(database, 1, tool=NOWHERE)
        calls.find(database, 1, text=NOWHERE)


def _read_tests(workspace: Workspace, agent: str) -> Iterator[list[str]]:
    for names in batched(workspace.names(Test, agent), FILES_A_STEP, strict=False):
        yield [each.hash for each in workspace.read_all(Test, agent, set(names)).values()]
