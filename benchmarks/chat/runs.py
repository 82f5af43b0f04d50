"""50 tests of 5 turns against a 200 ms agent, whole process, through each interface and beside DeepEval.

python -m benchmarks.chat.runs [--deepeval PYTHON] [--kind scripted|simulated]
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from mcp import Client, StdioServerParameters

from benchmarks.chat.common import AGENTTEST, far_end, whole_process, workspace

TESTS, MODEL_SECONDS, REPEATS = 50, 0.4, 3
SDK = "import agenttest_sdk as s; assert s.AgentTest().run_suite('clinic', concurrency={}).status == 'passed'"


async def over_mcp(folder, at_once, runs=1):
    """The first run is timed from spawning the server, and a later one from its request."""
    started = time.perf_counter()
    async with Client(StdioServerParameters(command=AGENTTEST, args=["mcp"], cwd=folder.root)) as assistant:
        arguments = {"agent": "clinic", "wait_seconds": 60, "concurrency": at_once}
        for _ in range(runs):
            assert (await assistant.call_tool("run_suite", arguments)).structured_content["status"] == "passed"
            seconds, started = time.perf_counter() - started, time.perf_counter()
        return seconds


def compare(url, kind, at_once, deepeval):
    def requests_a_test(runs):
        with urlopen(f"{url}/counts") as response:
            counts = json.load(response)
        assert counts["agent"] == runs * TESTS * 5
        return counts["model"] / runs / TESTS

    with workspace(url, kind, TESTS) as folder:
        folder.configure(approve={"tokens": 0})
        limit = [str(at_once)] if at_once else []
        command = [AGENTTEST, "run", "clinic", *(["--concurrency", *limit] if limit else [])]
        ways = {
            "CLI": lambda: whole_process(command, folder).seconds,
            "SDK": lambda: whole_process([sys.executable, "-c", SDK.format(at_once)], folder).seconds,
            "MCP": lambda: asyncio.run(over_mcp(folder, at_once)),
            "running MCP server": lambda: asyncio.run(over_mcp(folder, at_once, runs=2)),
        }
        ours = {name: statistics.median(way() for _ in range(REPEATS)) for name, way in ways.items()}
        line = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in ours.items())
        print(f"{kind}, {at_once or 'default'} at once: {line}; {requests_a_test(5 * REPEATS):g} model requests a test")
        if deepeval:
            theirs = whole_process(
                [deepeval, Path(__file__).with_name("with_deepeval.py"), url, kind, str(TESTS), *limit], folder
            ).seconds
            ratios = ", ".join(f"{name} {theirs / seconds:.1f}x" for name, seconds in ours.items())
            print(f"  DeepEval {theirs:.2f} s, {requests_a_test(1):g} model requests a test: {ratios}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deepeval", help="The Python of an environment that has deepeval and aiohttp.")
    parser.add_argument("--kind", choices=["scripted", "simulated"])
    options = parser.parse_args()
    os.environ["DEEPEVAL_TELEMETRY_OPT_OUT"] = "1"
    with far_end(0.2, MODEL_SECONDS) as address:
        for each in [options.kind] if options.kind else ["scripted", "simulated"]:
            for most in (None, TESTS):
                compare(address, each, most, options.deepeval)
