"""The pytest plugin. pytest loads it in every project, so it imports the rest only once there is work to do."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agenttest_sdk.client import AgentTest
    from agenttest_sdk.testing.conversation import Conversations


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agenttest")
    group.addoption("--agenttest-via", metavar="NAME", help="The connection to use. By default each agent's first.")
    group.addoption("--agenttest-build", metavar="LABEL", help="A label for the deployment under test.")
    group.addoption("--agenttest-dial", action="store_true", help="Let tests place real calls. Otherwise they fail.")
    group.addoption("--agenttest-workspace", metavar="FOLDER", help="For the fixtures. By default the nearest one.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """A file is one of ours if it is agents/<agent>/tests/<test>.yaml in a workspace."""
    parts = file_path.parts
    if file_path.suffix.lower() not in (".yaml", ".yml") or parts[-4:-3] + parts[-2:-1] != ("agents", "tests"):
        return None
    if file_path.name.startswith(".") or not (file_path.parents[3] / "agenttest.toml").is_file():
        return None
    from agenttest_sdk.testing.items import YamlFile

    return YamlFile.from_parent(parent, path=file_path)


@pytest.fixture
def agenttest(request: pytest.FixtureRequest) -> AgentTest:
    """The blocking client, on the workspace that holds the test's file."""
    from agenttest_sdk.testing.clients import client_for

    return client_for(request.config, request.path, request.config.getoption("agenttest_workspace"))


@pytest.fixture
def converse(agenttest: AgentTest, request: pytest.FixtureRequest) -> Iterator[Conversations]:
    """`converse(agent)` opens a conversation to drive and assert on. Each is ended and stored after the test."""
    from agenttest_sdk.testing.conversation import Conversations

    conversations = Conversations(agenttest, request.config)
    yield conversations
    conversations.end_all()
