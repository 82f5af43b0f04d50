"""Input past a stated limit is refused by name, quickly, and without being held in memory."""

import gzip
import json
import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.definitions.reading import MAX_DEPTH, read_yaml, require_small
from agenttest_runtime.traces.otlp import from_bytes
from agenttest_sdk import AgentTestError, DefinitionError
from tests.support.limits import quickly

HELLO = {"name": "t", "caller": {"script": ["Hi"]}, "criteria": ["Is kind"]}


@pytest.fixture(autouse=True)
def clinic(folder, sdk):
    folder.agent(prompt="Help.")
    sdk.write_test("clinic", HELLO)


@pytest.fixture
def peak():
    """Gives the most memory, in MB, that Python has held since the test began."""
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()


def chain(link, length=60):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}\n" for n in range(length))


def table(columns, rows, filled=None):
    return ",".join(f"c{n}" for n in range(columns)) + "\n" + (",".join("1" * (filled or columns)) + "\n") * rows


BOMBS = {
    "aliases": (chain("[*, *]"), "over 200,000 values"),
    "merges": (chain("{<<: [*, *]}"), "over 200,000 values"),
    "text": (f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 100_000}]", "4,000,000 characters"),
    "levels by alias": (chain("[" * 50 + "*" + "]" * 50), "deeper than 64 levels"),
    "levels": ("a: " + "[" * 3_900_000, "deeper than 64 levels"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_definition_that_unfolds(folder, sdk, name):
    text, said = BOMBS[name]
    folder.write("agents/clinic/tests/t.yaml", text.encode())
    with quickly():
        assert said in sdk.list_tests("clinic").tests[0].problem


@given(st.integers(1, 70), st.integers(0, 70))
def test_levels_count_the_same_written_out_by_alias_or_as_values(inner, outer):
    def allowed(read, *arguments):
        try:
            read(*arguments, "t")
        except DefinitionError:
            return False
        return True

    deep = "[" * inner + "1" + "]" * inner
    text = f"[{'[' * outer}{deep}{']' * outer}]"
    aliased = f"[&a {deep}, {'[' * outer}*a{']' * outer}]"
    verdicts = {allowed(read_yaml, text), allowed(read_yaml, aliased), allowed(require_small, json.loads(text))}
    assert verdicts == {1 + inner + outer <= MAX_DEPTH}


@pytest.mark.parametrize(
    ("path", "act"),
    [
        ("agents/clinic/tests/t.yaml", lambda sdk: sdk.write_test("clinic", HELLO, overwrite=True)),
        ("agents/clinic/versions/1.yaml", lambda sdk: sdk.list_tests("clinic", version="1")),
        ("agenttest.toml", lambda sdk: sdk.list_runs()),
        ("rows.csv", lambda sdk: sdk.import_profile("clinic", sdk.workspace.root / "rows.csv")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_too_large_is_not_read(folder, sdk, peak, path, act):
    os.truncate(folder.write(path, b""), 200_000_000)
    with pytest.raises(AgentTestError, match="is over 4,000,000 bytes"):
        act(sdk)
    assert peak() < 50


def test_a_definition_that_is_too_large_is_not_given_back(folder, sdk):
    os.truncate(folder.root / "agents/clinic/tests/t.yaml", 4_000_001)
    view = sdk.get_definition("test", "clinic", "t")
    assert "is over 4,000,000 bytes" in view.problem and view.text is None


def test_settings_that_nest_without_end(folder, sdk):
    folder.write("agenttest.toml", "a = " + "[" * 100_000)
    with quickly(), pytest.raises(DefinitionError, match="not valid TOML"):
        sdk.list_runs()


def test_a_definition_too_large_to_save(sdk):
    test = {**HELLO, "tools": {"get_current_time": {"response": [1] * 1_000_000}}}
    with quickly(), pytest.raises(DefinitionError, match="over 200,000 values"):
        sdk.write_test("clinic", test, id="large")


def test_open_talks(folder, sdk, models):
    for _ in range(50):
        sdk.talk("clinic")
    with quickly(), pytest.raises(AgentTestError, match="50 conversations are open"):
        sdk.talk("clinic")


PROFILES = {
    "rows.csv": (table(1, 1_900_000), "over 10,000 rows"),
    "columns.csv": (table(5000, 9000, filled=1), "5,000 columns"),
    "cells.csv": (table(190, 9000), "over 200,000 values"),
    "rows.json": (json.dumps([{"a": 1}] * 390_000), "over 200,000 values"),
}


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_with_too_much_in_a_small_file(folder, sdk, name):
    text, said = PROFILES[name]
    file = folder.write(name, text.encode())
    with quickly(), pytest.raises(DefinitionError, match=said):
        sdk.import_profile("clinic", file)


def test_a_trace_that_unzips_past_the_limit_is_not_held(peak):
    bomb = gzip.compress(bytes(1_000_000)) * 300
    with pytest.raises(DefinitionError, match="is over 200,000,000 bytes"):
        from_bytes(bomb)
    assert peak() < 10
