"""Killed processes, a full disk, and several processes on one workspace. AGENTTEST_TESTS_KILLS sets how many kills."""

import asyncio
import os
import random
import subprocess
import sys
import time

import pytest
from mcp import Client, StdioServerParameters

from agenttest_sdk import AgentTest, AgentTestError
from tests.support.agents import SAYS_OK, deploy, ok
from tests.support.folders import AGENTTEST, Folder
from tests.support.processes import until

KILLS = int(os.environ.get("AGENTTEST_TESTS_KILLS", "4"))

# Rewrites a file and runs the tests, over and over, and prints the id of each call that it has been told is finished.
BUSY = """
from agenttest_sdk import AgentTest

client = AgentTest()
print("started", flush=True)
while True:
    run = client.run_suite("clinic", wait_seconds=0, concurrency=4)
    while run.status == "running":
        suite = {"description": f"{run.attempts_finished:04}" * 250}
        client.write_definition("suite", "clinic", suite, "rewritten", overwrite=True)
        run = client.get_run(run.run_id)
        print(*(attempt.call_id for test in run.tests for attempt in test.attempts), flush=True)
"""


def test_a_kill_at_any_moment_loses_no_finished_result(folder, serve):
    deploy(folder, serve(ok))
    folder.test("t", checks=SAYS_OK, repeat=40)
    chance, reported = random.Random(1), set()
    for _ in range(KILLS):
        with (
            (folder.root / "out").open("w+") as out,
            subprocess.Popen([sys.executable, "-c", BUSY], cwd=folder.root, stdout=out) as process,
        ):
            try:
                until(lambda: (folder.root / "out").stat().st_size)
                time.sleep(chance.uniform(0, 2.5))
                assert process.poll() is None
            finally:
                process.kill()
        reported |= {word for word in (folder.root / "out").read_text().split()[:-1] if word.startswith("call_")}
        with AgentTest(folder) as client:
            assert {run.status for run in client.list_runs(limit=10_000).runs} <= {"passed", "error"}
            assert reported <= {call.call_id for call in client.list_calls(status="passed", limit=100_000).calls}
            for name in client.get_definition("suite", "clinic").ids:
                assert len(client.get_definition("suite", "clinic", name).definition["description"]) == 1000
    assert folder.cli("run", "clinic").returncode == 0


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root on Linux.")
    yield Folder(tmp_path)
    subprocess.run(["umount", "-l", tmp_path], check=True)


def test_a_full_disk_gets_a_sentence_and_spoils_nothing(small_disk, serve):
    folder, filler = small_disk, small_disk.root / "filler"

    def fill_it(body, request):
        if body["message"] == "fill":
            with pytest.raises(OSError), filler.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(4096))
        return {"reply": "OK" + os.urandom(20_000).hex()}

    deploy(folder, serve(fill_it))
    file = folder.test("t", checks=SAYS_OK)
    folder.test("fills", ["fill"], checks=SAYS_OK, repeat=20)
    before, text = folder.cli("run", "clinic", "--test", "t", "--json").json["run_id"], file.read_text()
    full = folder.cli("run", "clinic", "--test", "fills")
    assert (full.returncode, "disk" in full.stdout + full.stderr) == (2, True)
    fill_it({"message": "fill"}, None)
    with AgentTest(folder) as client, pytest.raises(AgentTestError, match="No space left"):
        client.write_test("clinic", {"name": "t", "caller": {"script": ["New"]}}, overwrite=True)
    filler.unlink()
    assert (file.read_text(), folder.cli("show", before, "--json").json["status"]) == (text, "passed")
    assert folder.cli("run", "clinic", "--test", "t").returncode == 0
    assert [run["status"] for run in folder.cli("list-runs", "--json").json["runs"]] == ["passed", "error", "passed"]


@pytest.mark.anyio
async def test_the_command_line_and_two_servers_share_a_new_workspace(folder, serve, sdk):
    deploy(folder, serve(ok))
    folder.test("t", checks=SAYS_OK, repeat=50)

    async def assistant(name):
        async with Client(
            StdioServerParameters(command=AGENTTEST[0], args=[*AGENTTEST[1:], "mcp"], cwd=folder.root)
        ) as client:
            for build in range(3):
                test = {"name": "Shared", "description": name * 100, "caller": {"script": ["Hi"]}, "checks": SAYS_OK}
                assert not (
                    await client.call_tool("write_test", {"agent": "clinic", "test": test, "overwrite": True})
                ).is_error
                run = {"agent": "clinic", "tests": ["t"], "build": f"{name}{build}", "wait_seconds": 100}
                assert (await client.call_tool("run_suite", run)).structured_content["status"] == "passed"

    def person():
        assert [folder.cli("run", "clinic", "--test", "t").returncode for _ in range(2)] == [0, 0]

    await asyncio.gather(assistant("a"), assistant("b"), asyncio.to_thread(person))
    assert len(sdk.list_calls(status="passed", limit=1000).calls) == 8 * 50
    assert sdk.get_definition("test", "clinic", "shared").definition["description"] in ("a" * 100, "b" * 100)
