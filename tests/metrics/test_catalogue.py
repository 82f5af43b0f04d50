import json
import os
import subprocess
import sys

import pytest
from mcp import Client

from agenttest_mcp.server import Server
from agenttest_runtime.metrics.base import METRICS
from agenttest_sdk import AsyncAgentTest

PACKAGE = """
from agenttest_runtime.metrics.base import metric
from agenttest_runtime.metrics.targets import at_most

@metric(target=at_most(0))
def apologies(subject: ImportedOnlyForTypeCheckers, *, word: str = "Sorry"):
    return sum(turn.text.count(word) for turn in subject.call.turns)
"""
USER = """
from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.metrics.base import METRICS
from agenttest_runtime.metrics.scoring import grade_computed
from agenttest_runtime.metrics.selection import select

assert METRICS.get("apologies").parameters["word"].annotation is str
call = Call(turns=[Turn(speaker="agent", text="Sorry.")])
print(grade_computed(call, select(metrics=["apologies"])).metrics["apologies"].status)
print("apologies" in grade_computed(call, select(gate=["computed"])).metrics)
"""


@pytest.mark.anyio
async def test_an_assistant_reads_the_catalogue(folder):
    async with AsyncAgentTest(folder) as client, Client(Server(client)) as assistant:
        (whole,) = (await assistant.read_resource("agenttest://metrics")).contents
        (one,) = (await assistant.read_resource("agenttest://metrics/max_latency")).contents
    assert all(f"| `{name}` |" in whole.text for name in METRICS.all())
    assert json.loads(one.text)["target"] == "at most 3000 ms"


def test_another_packages_metric_is_found_and_made_only_when_named(folder):
    folder.write("site/manners.py", PACKAGE)
    folder.write("site/manners-1.dist-info/METADATA", "Name: manners\nVersion: 1\n")
    folder.write("site/manners-1.dist-info/entry_points.txt", "[agenttest.metrics]\nmanners = manners\n")
    env = os.environ | {"PYTHONPATH": str(folder.root / "site")}
    assert subprocess.check_output([sys.executable, "-c", USER], env=env, text=True).split() == ["failed", "False"]
