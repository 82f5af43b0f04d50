"""From spawning the MCP server to its list of tools, beside an empty server; and `agenttest --help`.

python -m benchmarks.chat.start_up
"""

import asyncio
import statistics
import sys
import time

from mcp import Client, StdioServerParameters

from benchmarks.chat.common import AGENTTEST, whole_process, workspace

EMPTY = "from mcp.server import MCPServer; MCPServer('empty').run()"


async def to_tools(folder, command, *args):
    started = time.perf_counter()
    async with Client(StdioServerParameters(command=command, args=list(args), cwd=folder.root)) as assistant:
        await assistant.list_tools()
        return time.perf_counter() - started


if __name__ == "__main__":
    with workspace("http://127.0.0.1:1", "scripted", 1) as made:
        rounds = [
            (
                asyncio.run(to_tools(made, AGENTTEST, "mcp")),
                asyncio.run(to_tools(made, sys.executable, "-c", EMPTY)),
                whole_process([AGENTTEST, "--help"], made).seconds,
            )
            for _ in range(7)
        ]
    ours, empty, usage = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"To tools/list: {ours:.2f} s, an empty server {empty:.2f} s: {ours / empty:.2f} times. --help: {usage:.2f} s"
    )
