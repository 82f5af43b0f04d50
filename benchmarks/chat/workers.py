"""One worker against three, each taking 25 attempts at a time from an agent that takes 1 s a turn.

python -m benchmarks.chat.workers
"""

import time

from agenttest_sdk import AgentTest
from benchmarks.chat.common import far_end, workspace
from tests.support.postgres import postgres
from tests.support.processes import running

if __name__ == "__main__":
    with postgres() as server, far_end(1) as url, workspace(url, "scripted", 300) as folder:
        seconds = {}
        for count in (1, 3):
            folder.configure(storage={"url": server.new_database()}, team={"workers": True})
            with running(folder, "worker", count=count), AgentTest(folder) as client:
                started = time.perf_counter()
                assert client.run_suite("clinic").attempts_passed == 300
                seconds[count] = time.perf_counter() - started
        print(f"300 attempts: one {seconds[1]:.1f} s, three {seconds[3]:.1f} s: {seconds[1] / seconds[3]:.2f} times")
