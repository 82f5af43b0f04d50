import subprocess
import sys
from collections import Counter

import pytest
import typer
from typer.testing import CliRunner

from agenttest_cli.generated import command_for
from agenttest_sdk import AgentTest, AgentTestError
from agenttest_sdk.operation import OPERATIONS
from agenttest_sdk.operations.everything import AllOperations
from tests.support.folders import ROOT

TYPED = """
from typing import assert_type

from agenttest_sdk import AgentTest, AsyncAgentTest

assert_type(AgentTest().run_suite("clinic", tests=["a"]).attempts_passed, int)
AgentTest().run_suite("clinic", suit="smoke")  # type: ignore[call-arg]


async def main() -> None:
    assert_type((await AsyncAgentTest().get_call("id")).turns[0].text, str)
"""


def test_a_type_checker_sees_both_clients(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(TYPED)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "program.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert "program.py" not in done.stdout
    assert done.returncode in (0, 1)


def test_no_group_of_operations_hides_a_method_of_another():
    names = Counter(name for group in AllOperations.__mro__ for name in vars(group) if not name.startswith("__"))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", sorted(OPERATIONS))
def test_every_operation_is_a_command(name):
    app = typer.Typer(rich_markup_mode=None)
    app.command()(command_for(name))
    assert "--json" in CliRunner().invoke(app, ["--help"], catch_exceptions=False).output


def test_a_closed_client_says_so(folder):
    with AgentTest(folder) as client:
        assert client.list_agents().agents == []
    with pytest.raises(AgentTestError, match="closed"):
        client.list_agents()
