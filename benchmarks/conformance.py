"""The official MCP conformance suite, on the scenarios that apply to any server with tools, resources and prompts.

The suite's other scenarios need its own sample tools, or optional features that we do not offer.

python -m benchmarks.conformance PATH_TO_CONFORMANCE     (npm's @modelcontextprotocol/conformance, on Node 24 or later)
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.folders import Folder
from tests.support.processes import running

SCENARIOS = [
    "server-initialize",
    "server-session-lifecycle",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "sep-2164-resource-not-found",
    "dns-rebinding-protection",
    "caching",
    "http-header-validation",
]

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as root,
        running(Folder(Path(root)), "mcp", "--http", "--port", "0", "--toolset", "all") as (server,),
    ):
        command = [sys.argv[1], "server", "--url", server.ready["url"], "--scenario"]
        failed = [
            name for name in SCENARIOS if subprocess.run([*command, name], cwd=root, capture_output=True).returncode
        ]
    print(f"{len(SCENARIOS) - len(failed)} of {len(SCENARIOS)} scenarios pass.", *failed)
    sys.exit(bool(failed))
