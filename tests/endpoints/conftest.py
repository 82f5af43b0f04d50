import socket
import sys

import pytest


@pytest.fixture
def attempt(sdk):
    """Runs the agent's tests, and gives the first attempt with its stored `.call` and `.grade`."""
    from agenttest_runtime.store import calls

    def run(agent="clinic", **arguments):
        summary = sdk.run_suite(agent, **arguments).tests[0].attempts[0]
        stored = calls.get(sdk.runtime.database, summary.call_id)
        stored.status, stored.blame, stored.reason = summary.status, summary.blame, summary.reason
        stored.said = [turn.text for _, turn in stored.call.said_by("agent")]
        return stored

    return run


@pytest.fixture
def free_port():
    """A loopback port that is ours until the test ends, and on which nothing listens."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def module(folder, monkeypatch):
    """`module(source)` writes `mine.py` in the workspace and allows it. It is forgotten after the test."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder.configure(allow={"python": ["mine"]})
    yield lambda source: folder.write("mine.py", source)
    for name in ("mine", "bank"):
        sys.modules.pop(name, None)
