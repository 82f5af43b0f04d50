"""What the load benchmarks share."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import psutil

from tests.support.folders import AGENTTEST, ROOT, Folder

DELAY_MS = 700
SCRIPT = [
    "I would like to book a cleaning.",
    "Tuesday at ten would be good.",
    "My name is Dana Miller.",
    "Can you send me a reminder?",
    "No, that is all for today.",
]


@contextmanager
def stream_workspace(*options, script=SCRIPT):
    """A workspace whose agent `clinic` is far_end.py with these options. It has that process and its URL."""
    command = [sys.executable, "-m", "benchmarks.load.far_end", *map(str, options)]
    with (
        subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        tempfile.TemporaryDirectory() as root,
    ):
        folder = Folder(Path(root))
        folder.url, folder.far_end = server.stdout.readline().strip(), psutil.Process(server.pid)
        folder.agent(connections={"line": {"type": "stream", "url": folder.url}})
        folder.test("call", script)
        yield folder


def perf(*options):
    return [*AGENTTEST, "perf", "clinic", "--json", *map(str, options)]


def watched(command, **options):
    """The JSON that a command prints, and for each second the time, CPU s and MB of it and its descendants."""
    readings, cpu = [], {}
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output, **options) as process:
        top = psutil.Process(process.pid)
        while process.poll() is None:
            memory = 0
            with suppress(psutil.Error):
                for each in [top, *top.children(recursive=True)]:
                    cpu[each.pid] = sum(each.cpu_times()[:2])
                    memory += each.memory_info().rss / 2**20
                readings.append((time.time(), sum(cpu.values()), memory))
            time.sleep(1)
        output.seek(0)
        return json.load(output), readings


def between(readings, start, end):
    return [reading for reading in readings if start <= reading[0] <= end]


def cost(readings, calls):
    """CPU s a call-minute."""
    (start, before, _), (end, after, _) = readings[0], readings[-1]
    return (after - before) / (calls * (end - start) / 60)


def during_hold(result, readings):
    """The readings of the hold, which is found by counting back from the end of the run."""
    phases = {phase["name"]: phase for phase in result["data"]["phases"]}
    zero = datetime.fromisoformat(result["ended_at"]).timestamp() - phases["finalizing"]["end_s"]
    return between(readings, zero + phases["hold"]["start_s"], zero + phases["hold"]["end_s"])


def describe(result, readings):
    data, latency, held = result["data"], result["latency_ms"], during_hold(result, readings)
    print(f"{result['status']}: {result['summary']} {latency['samples']} replies, P99 {latency['p99']}")
    print(f"  outcomes {result['outcomes']} {data['details']}")
    print(f"  our lateness {data['lateness']}")
    for finding in result["findings"]:
        print(f"  {finding['kind']} [{finding['group']}, {finding['blame']}]: {finding['text']}")
    spent = cost(held, data["hold"]["average_concurrency"])
    print(f"  {spent:.3f} CPU s a call-minute, {held[-1][2]:.0f} MB", flush=True)
    return spent
