"""The plugin, in a real pytest process."""

import os
import re
import subprocess
import sys

TESTS = """
import pytest

def test_drives(converse):
    chat = converse("clinic", tools={"book": {"response": "Tuesday"}})
    assert chat.say("When?") == "It is Tuesday"
    assert chat.calls_to("book")[0].arguments == {"asked": "When?"}
    chat.expect({"type": "calls_tool", "tool": "book", "times": 1})

def test_unmet(converse):
    chat = converse("clinic")
    chat.say("When?")
    chat.expect({"type": "never_calls_tool", "tool": "book"})

def test_ungraded(converse):
    chat = converse("clinic")
    chat.say("When?")
    chat.expect("Is polite.")

def test_broken(converse):
    converse("clinic").say("crash")

def test_left_open(converse, agenttest):
    converse("clinic").say("When?")
    assert agenttest.list_agents().agents[0].agent == "clinic"
"""
AGENT = """
async def reply(message, call_tool):
    assert message != "crash"
    return f"It is {await call_tool('book', asked=message)}"
"""


def pytest_in(root, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-rA", "-p", "agenttest_sdk.pytest_plugin", *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=120)
    results = re.findall(r"^(PASSED|FAILED|ERROR) \S+::(\S+)", done.stdout, re.MULTILINE)
    return {name: result for result, name in results}, done.stdout


def test_yaml_and_python_tests_under_xdist(folder, module):
    module(AGENT)
    folder.agent(connections={"code": {"type": "python", "function": "mine:reply", "call_tool": True}})
    folder.test("good", tags=["smoke"], checks=[{"type": "calls_tool", "tool": "book"}])
    folder.test("bad", checks=[{"type": "reply_contains", "text": "Friday"}])
    folder.test("misspelt", checks=[{"type": "reply_contains", "txet": "Friday"}])
    folder.test("ungraded", criteria=["Is polite."])
    folder.agent("phone", connections={"line": {"type": "sip", "number": "+15555550100", "trunk": "ST_test"}})
    folder.test("dials", agent="phone", criteria=["Is polite."])
    folder.write("test_clinic.py", TESTS)
    results, output = pytest_in(folder.root, "-p", "xdist", "-n", "2")
    failed = ["bad", "misspelt", "ungraded", "dials", "test_unmet", "test_ungraded", "test_broken"]
    assert results == dict.fromkeys(["good", "test_drives", "test_left_open"], "PASSED") | dict.fromkeys(
        failed, "FAILED"
    ), output
    for words in (
        "failed (agent)",
        "    agent: It is {}",
        "Did you mean 'text'?",
        "--agenttest-dial",
        "incomplete (judge)",
    ):
        assert words in output
    assert pytest_in(folder.root, "-k", "smoke")[0] == {"good": "PASSED"}


def test_it_is_inert_where_there_is_no_workspace(tmp_path):
    (tmp_path / "agents/a/tests").mkdir(parents=True)
    (tmp_path / "agents/a/tests/x.yaml").write_text("name: x")
    (tmp_path / "test_light.py").write_text(
        "import sys\ndef test_light():\n    assert not {'pydantic', 'agenttest_sdk.client'} & set(sys.modules)\n"
    )
    assert pytest_in(tmp_path)[0] == {"test_light": "PASSED"}
