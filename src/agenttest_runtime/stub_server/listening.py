"""The stub server listens while any run of this process needs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agenttest_runtime.listening import Service
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.stub_server.app import IDENTITY, make_app
from agenttest_runtime.stub_server.switchboard import Switchboard

_STUBS = Service("stub_server", "stub server", IDENTITY, Switchboard, make_app)


@asynccontextmanager
async def stubbing(attempt: Attempt) -> AsyncIterator[None]:
    switchboard, url = await _STUBS.up(attempt.scope)
    attempt.more_values["stub_url"] = f"{url}/c/{attempt.conversation_id}"
    async with switchboard.holding(attempt):
        yield
