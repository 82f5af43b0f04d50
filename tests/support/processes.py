"""Commands that keep running, such as workers and servers."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager

from tests.support.folders import AGENTTEST


def until(condition, seconds=90):
    """The condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "It did not happen in time."
        time.sleep(0.05)
    return found


@contextmanager
def running(folder, *args, count=1, **environment):
    """Processes that have each printed their first line of JSON, which is their `.ready`."""
    with ExitStack() as stack:
        processes = []
        for _ in range(count):
            command = [*AGENTTEST, *args, "--json"]
            process = subprocess.Popen(command, cwd=folder.root, stdout=subprocess.PIPE, env=os.environ | environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        for process in processes:
            process.ready = json.loads(process.stdout.readline())
        yield processes
