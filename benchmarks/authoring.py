"""Our own time in writing tests, with a stand-in model on loopback. Run: python -m benchmarks.authoring"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

from agenttest_cli.demo.server import serving
from agenttest_sdk import AgentTest
from tests.support.authoring import author, clinic, pdf, store, tool
from tests.support.folders import AGENTTEST, Folder
from tests.support.servers import FakeModels, app_of

MODEL_SECONDS = 2


def report(what: str, work: Callable[[], Any], times: int = 1) -> None:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    print(f"{what}: {statistics.median(taken) * 1000:,.0f} ms (median of {times})")


def conversation(exchanges: int) -> list[Any]:
    """Each exchange has a tool call whose result is a customer's record."""
    entries: list[Any] = []
    for n in range(exchanges):
        record = {"full_name": "Nora Vance", "phone": f"+1415555{n:04}", "visits": [f"Visit on day {n}"] * 20}
        entries += [f"caller: Look up 415-555-{n:04}, please.", tool("find", record), "agent: Here it is."]
    return entries


async def over_mcp(folder: Folder, call_id: str) -> None:
    program = StdioServerParameters(command=AGENTTEST[0], args=[*AGENTTEST[1:], "mcp"], cwd=folder.root)
    async with Client(program) as client:
        talk = (await client.call_tool("talk", {"agent": "clinic"})).structured_content["call_id"]
        for name, arguments in {
            "make_test_from_call": {"call_id": call_id},
            "talk": {"call_id": talk, "say": "Hi"},
        }.items():
            taken = []
            for _ in range(21):
                start = time.perf_counter()
                assert not (await client.call_tool(name, arguments)).is_error
                taken.append(time.perf_counter() - start)
            print(f"MCP {name}: {statistics.median(taken) * 1000:.0f} ms (median of 21)")


def main() -> None:
    models, write = FakeModels(), author()

    async def slow_author(body: Any) -> Any:
        await asyncio.sleep(MODEL_SECONDS)
        return write(body)

    with tempfile.TemporaryDirectory() as home, serving(app_of(models.handle)) as port:
        folder = Folder(Path(home))
        clinic(folder)
        with AgentTest(folder) as sdk:
            short, long = store(sdk, *conversation(10)), store(sdk, *conversation(200))
            report("SDK make_test_from_call, 10 exchanges", lambda: sdk.make_test_from_call(short), 21)
            report("SDK make_test_from_call, 200 exchanges", lambda: sdk.make_test_from_call(long), 5)
            report("CLI make-test-from-call, 10 exchanges", lambda: folder.cli("make-test-from-call", short), 3)
            for _ in range(20):
                store(sdk, *conversation(10))
            report("SDK recommend_tests, no model, 20 calls", lambda: sdk.recommend_tests("clinic"))
            roles = {"agent": "fake:agent", "author": "fake:author"}
            folder.configure(providers={"fake": {"base_url": f"http://127.0.0.1:{port}"}}, models=roles)
            models.script("agent", "Hello.")
            talk, turn = sdk.talk("clinic").call_id, count()
            report("SDK talk, a turn", lambda: sdk.talk(call_id=talk, say=f"Hi {next(turn)}"), 21)
            asyncio.run(over_mcp(folder, short))
            book = [str(folder.write("rules.pdf", pdf(*(f"Rule {n} must hold. " * 100 for n in range(200)))))]

            def generate(wanted: int) -> None:
                assert sdk.generate_tests("clinic", wanted, book).status == "passed"

            models.script("author", slow_author)
            report(f"SDK generate_tests, 100 from 200 pages, {MODEL_SECONDS} s a request", lambda: generate(100))
            models.script("author", write)
            report("SDK generate_tests, 1,000 from 200 pages, instant model", lambda: generate(1000))


if __name__ == "__main__":
    main()
