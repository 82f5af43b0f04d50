"""No call outlives its run, however the run ends."""

import os
import signal
import time

import pytest

from agenttest_sdk import AgentTest
from tests.livekit import sipp
from tests.livekit.far_ends import NUMBER, Phonebook, left_over
from tests.support.folders import AGENTTEST
from tests.support.processes import until

WAYS = {"ctrl-c-ringing": 5070, "cancel": 5071, "ctrl-c": 5072, "kill": 5073}


@pytest.fixture(scope="module")
def book(exchange, tmp_path_factory):
    """Starts a run for each way of ending, and one that waits for a call."""
    book = Phonebook(tmp_path_factory.mktemp("workspace"), exchange)
    for way, port in WAYS.items():
        scenario = sipp.rings() if "ringing" in way else sipp.answers()
        book.add(way, book.sip(way, port, scenario, ring_timeout=75), [{"silence": 300}])
    book.add("waiting", {"type": "sip", "direction": "outbound", "number": NUMBER, "call_timeout": 300})
    for agent in book.agents:
        # A shell's background job ignores Ctrl-C, and so would all that it starts.
        command = ["env", "--default-signal=INT", *AGENTTEST, "run", agent]
        exchange.start(f"run-{agent}", command, cwd=book.root, start_new_session=True)
    return book


@pytest.mark.parametrize("way", WAYS)
def test_the_far_end_is_hung_up_on_within_ten_seconds(book, exchange, way):
    awaited = "invited" if "ringing" in way else "answered"
    exchange.wait_until(f"run-{way}", lambda: awaited in "".join(sipp.notes(exchange, way)), seconds=120)
    assert "ended" not in sipp.notes(exchange, way)
    run = exchange.processes[f"run-{way}"]
    with AgentTest(book) as client:
        [running] = client.list_runs(way).runs
        began = time.monotonic()
        if way == "cancel":
            client.cancel_run(running.run_id)
        else:  # to the whole group, as a terminal or a CI runner does
            os.killpg(run.pid, signal.SIGKILL if way == "kill" else signal.SIGINT)
        until(lambda: "ended" in sipp.notes(exchange, way), seconds=began + 10 - time.monotonic())
    run.wait(30)
    assert "Traceback" not in exchange.log(f"run-{way}") and "panic" not in exchange.log(f"run-{way}")
    assert len(sipp.invited_at(exchange, way)) == 1


def test_a_killed_runs_room_trunk_and_rule_are_removed(book, exchange):
    def most_of_one_call():
        names = left_over(exchange)
        return max(names, key=names.count) if any(names.count(name) == 3 for name in names) else None

    name = until(most_of_one_call)
    os.killpg(exchange.processes["run-waiting"].pid, signal.SIGKILL)
    until(lambda: name not in left_over(exchange), seconds=10)
