"""How long importing and listing many calls takes. Run: python -m benchmarks.importing [CALLS]"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters

from agenttest_sdk import AgentTest

EXCHANGES = 10
WORDS = (
    "the a my your for on at to we can book move cancel visit appointment cleaning tuesday friday morning ten thirty"
)
FILTERS: dict[str, dict[str, Any]] = {
    "agent": {},
    "verdict": {"status": "failed"},
    "metric": {"metric": "max_latency"},
    "tool": {"tool": "tool_7"},
    "text": {"text": "friday morning"},
    "text that no call has": {"text": "xylophone"},
}


def vapi_call(number: int, chance: random.Random) -> dict[str, Any]:
    """Twenty timed turns of 5 to 25 words, and two tool calls."""
    messages: list[dict[str, Any]] = []
    at = 1.0
    for turn in range(EXCHANGES * 2):
        words = chance.choices(WORDS.split(), k=chance.randint(5, 25))
        end = at + len(words) * 0.35
        times = {"secondsFromStart": at, "time": at * 1000, "endTime": end * 1000}
        messages.append({"role": "user" if turn % 2 else "bot", "message": " ".join(words).capitalize() + ".", **times})
        if turn in (5, 13):
            function = {"name": f"tool_{chance.randrange(20)}", "arguments": json.dumps({"booking": number})}
            messages.append({"role": "tool_calls", "toolCalls": [{"id": "t", "function": function}]})
            messages.append({"role": "tool_call_result", "toolCallId": "t", "result": '{"ok": true}'})
        at = end + chance.lognormvariate(0, 0.5)
    return {"id": f"call-{number}", "endedReason": "customer-ended-call", "artifact": {"messages": messages}}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


async def over_mcp(command: list[str]) -> dict[str, float]:
    medians = {}
    async with Client(StdioServerParameters(command=command[0], args=[*command[1:], "mcp"])) as client:
        for name, filters in FILTERS.items():
            times = []
            for _ in range(7):
                start = time.perf_counter()
                reply = await client.call_tool("list_calls", {"agent": "clinic", **filters})
                times.append(time.perf_counter() - start)
                assert not reply.is_error
            medians[name] = statistics.median(times)
    return medians


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        root, chance = Path(name), random.Random(1)
        (root / "agenttest.toml").touch()
        export = root / "calls.json"
        export.write_text(json.dumps([vapi_call(number, chance) for number in range(count)]))
        command = [sys.executable, "-m", "agenttest_cli", "--workspace", name]
        importing = [*command, "import", "calls", str(export), "--agent", "clinic"]
        run = partial(subprocess.run, importing, check=True, capture_output=True)
        with AgentTest(root) as sdk:
            sdk.write_agent("clinic", {"prompt": "You book appointments."})
            print(f"{count:,} calls, {export.stat().st_size / 1e6:.0f} MB")
            print(f"import: {seconds(run):.1f} s; again: {seconds(run):.1f} s")
            assert len(sdk.list_calls("clinic", limit=100_000).calls) == count
            mcp = anyio.run(over_mcp, command)
            for label, filters in FILTERS.items():
                ours = statistics.median(seconds(partial(sdk.list_calls, "clinic", **filters)) for _ in range(7))
                print(f"list_calls by {label}: SDK {ours * 1000:.1f} ms, MCP {mcp[label] * 1000:.1f} ms")
            times = [seconds(partial(sdk.list_calls, "clinic", limit=count)) * 1000 for _ in range(15)]
            print(f"all rows in one reply: SDK {statistics.median(times):.0f} ms, and {max(times):.0f} ms at worst")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
