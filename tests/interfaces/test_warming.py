"""A server reads its tests ahead of the first request."""

import asyncio
import os

import pytest

from agenttest_runtime import warming
from agenttest_runtime.definitions import workspace
from agenttest_sdk import AsyncAgentTest
from tests.support.agents import SAYS_OK


def test_it_waits_for_a_run_and_then_reads_every_test(folder, monkeypatch):
    folder.agent(prompt="Book.")
    for number in range(45):
        folder.test(f"t{number}", checks=SAYS_OK)
    folder.write("agents/clinic/tests/broken.yaml", "name: [")
    for path in folder.root.rglob("*.yaml"):
        os.utime(path, (0, 0))  # a file that has just changed is never kept
    monkeypatch.setattr(warming, "PAUSE", 0.01)

    async def story():
        async with AsyncAgentTest(folder) as client:
            run = client.runtime.start("run", asyncio.sleep(60))
            warm = asyncio.create_task(warming.warm_up(client.runtime))
            assert not (await asyncio.wait([warm], timeout=0.3))[0]
            run.cancel()
            await warm
            assert not (folder.root / ".agenttest").exists()
            client.workspace.bundle("clinic")
            monkeypatch.setattr(workspace, "load", lambda *_: pytest.fail("A file was read again."))
            return await client.list_tests("clinic", limit=100)

    assert len(asyncio.run(story()).tests) == 46
