"""10,000 scripted tests against an instant agent, then listing and reading with 100,000 stored calls.

python -m benchmarks.chat.scale
"""

import asyncio
import statistics
import time

from mcp import Client, StdioServerParameters

from agenttest_runtime.record import new_id
from agenttest_runtime.store import calls
from agenttest_sdk import AgentTest
from benchmarks.chat.common import AGENTTEST, far_end, whole_process, workspace

TESTS, CALLS = 10_000, 100_000
SETTLING = 10  # seconds, in which a new server reads the tests


def fill(folder):
    """Store copies of the run's calls, as older history, until there are enough."""
    with AgentTest(folder) as client:
        database, run_id = client.runtime.database, client.list_runs().runs[0].run_id
        stored = calls.get_many(database, [call.call_id for call in client.list_calls(limit=TESTS).calls])
        call_id = stored[0].call.id
        for _ in range(CALLS // TESTS - 1):
            for each in stored:
                each.call.id, each.place.run_id = new_id("call"), None
            calls.add(database, stored)
    return run_id, call_id


async def read(folder, run_id, call_id):
    requests = [
        ("list_agents", {}),
        ("list_tests", {"agent": "clinic"}),
        ("get_definition", {"kind": "test", "agent": "clinic", "id": "t7"}),
        ("list_runs", {}),
        ("get_run", {"run_id": run_id}),
        ("list_calls", {"agent": "clinic"}),
        ("list_calls", {"status": "failed"}),
        ("list_calls", {"tool": "refund"}),
        ("list_calls", {"test": "t7"}),
        ("list_calls", {"text": "never said"}),
        ("get_call", {"call_id": call_id}),
    ]
    server = StdioServerParameters(command=AGENTTEST, args=["mcp"], cwd=folder.root)
    async with Client(server) as assistant:
        started = time.perf_counter()
        await assistant.call_tool("list_agents", {})
        print(f"list_agents(), the moment that the server is up: {time.perf_counter() - started:.1f} s")
    async with Client(server) as assistant:
        await asyncio.sleep(SETTLING)
        for tool, arguments in requests:
            times = []
            for _ in range(8):
                started = time.perf_counter()
                assert not (await assistant.call_tool(tool, arguments)).is_error
                times.append(1000 * (time.perf_counter() - started))
            print(f"{tool}({', '.join(arguments)}): {statistics.median(times[1:]):.0f} ms; the first {times[0]:.0f} ms")


if __name__ == "__main__":
    with far_end(0) as url, workspace(url, "scripted", TESTS) as made:
        cost = whole_process([AGENTTEST, "run", "clinic", "--json"], made)
        a_turn = cost.cpu / TESTS / 5 * 1000
        print(f"{TESTS:,} tests: {cost.seconds:.1f} s, {a_turn:.2f} ms of CPU a turn, {cost.megabytes:.0f} MB")
        asyncio.run(read(made, *fill(made)))
