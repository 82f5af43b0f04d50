"""One client for each workspace in a pytest process, and its rule on dialling."""

import os
from pathlib import Path

import pytest

from agenttest_runtime.definitions.config import FILE_NAME
from agenttest_runtime.errors import NotAllowedError
from agenttest_runtime.runs.job import Case
from agenttest_sdk.client import AgentTest

_CLIENTS = pytest.StashKey[dict[Path, AgentTest]]()


def client_for(config: pytest.Config, test_file: Path, given: str | None = None) -> AgentTest:
    nearest = next((folder for folder in test_file.parents if (folder / FILE_NAME).is_file()), config.rootpath)
    root = Path(given or os.environ.get("AGENTTEST_WORKSPACE") or nearest).resolve()
    clients = config.stash.setdefault(_CLIENTS, {})
    if root not in clients:
        clients[root] = AgentTest(root)
        config.add_cleanup(clients[root].close)
    return clients[root]


def refuse_to_dial(config: pytest.Config, case: Case) -> None:
    """A bare `pytest`, which editors run unasked, must never ring a telephone."""
    if case.abilities.dials and not config.getoption("agenttest_dial"):
        raise NotAllowedError(
            f"The connection '{case.via}' places real calls. Pass --agenttest-dial, or --agenttest-via for another."
        )
