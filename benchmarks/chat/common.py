"""What the chat benchmarks share."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.agents import deploy
from tests.support.folders import Folder

AGENTTEST = str(Path(sys.executable).with_name("agenttest"))

# An installed package has its bytecode, as the peer's does. A clone may not.
compileall.compile_dir(Path(__file__).parents[2] / "src", quiet=1)


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float


def whole_process(command, cwd):
    """What a command costs from its start to its exit. It must succeed."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        seconds = time.perf_counter() - started
        output.seek(0)
        assert status == 0, output.read().decode()[-2000:]
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@contextmanager
def far_end(agent_seconds, model_seconds=0):
    command = [sys.executable, Path(__file__).with_name("far_end.py"), str(agent_seconds), str(model_seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@contextmanager
def workspace(url, kind, tests):
    """Tests of five turns: `scripted` with a check, or `simulated` with a criterion for the judge."""
    with tempfile.TemporaryDirectory() as root:
        folder = Folder(Path(root))
        deploy(folder, f"{url}/chat")
        if kind == "simulated":
            folder.configure(providers={"far": {"base_url": f"{url}/v1"}}, models={"caller": "far:m", "judge": "far:m"})
        for n in range(tests):
            if kind == "scripted":
                script = [f"Line {turn} of order {n}" for turn in range(5)]
                folder.test(f"t{n}", script, checks=[{"type": "reply_contains", "text": f"order {n}"}])
            else:
                folder.test(f"t{n}", [], caller={"goal": f"Find order {n}.", "max_turns": 5}, criteria=["Is polite."])
        yield folder
