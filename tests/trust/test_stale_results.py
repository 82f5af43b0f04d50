"""A result stands only while all that shaped it is unchanged."""

import pytest

from tests.support.agents import SAYS_OK, deploy, ok

COUNTS = "metrics: {{turn_count: {{use: on, max: {}}}}}"


@pytest.fixture(autouse=True)
def deployed(folder, serve):
    deploy(folder, serve(ok))
    folder.test("other", checks=SAYS_OK)


def statuses(sdk):
    return {test.id: test.status for test in sdk.list_tests("clinic").tests}


@pytest.mark.parametrize(
    ("keys", "path", "before", "after"),
    [
        ({"profile": "p"}, "profiles/p", "values: {word: ok}", "values: {word: nope}"),
        ({"caller": {"persona": "ada"}}, "personas/ada", "description: Calm.", "description: Cross."),
    ],
)
def test_editing_what_a_test_uses_makes_it_stale(folder, sdk, keys, path, before, after):
    folder.write(f"agents/clinic/{path}.yaml", before)
    folder.test("t", checks=SAYS_OK, **keys)
    assert sdk.run_suite("clinic").status == "passed"
    assert statuses(sdk) == {"t": "passed", "other": "passed"}
    folder.write(f"agents/clinic/{path}.yaml", after)
    assert statuses(sdk) == {"t": "stale", "other": "passed"}
    folder.write(f"agents/clinic/{path}.yaml", before)
    assert statuses(sdk) == {"t": "passed", "other": "passed"}


def test_a_suites_metric_set_counts_and_its_list_of_tests_does_not(folder, sdk):
    folder.write("agents/clinic/metric_sets/strict.yaml", COUNTS.format(9))
    folder.write("agents/clinic/suites/s.yaml", "metric_set: strict")
    for number in range(10):
        folder.test(f"t{number}", checks=SAYS_OK, repeat=3)
    sdk.run_suite("clinic", "s", repeat=3)
    folder.write("agents/clinic/suites/s.yaml", "metric_set: strict\ntests: [other]")
    assert (set(statuses(sdk).values()), sdk.assess_agent("clinic").verdict) == ({"passed"}, "green")
    folder.write("agents/clinic/metric_sets/strict.yaml", COUNTS.format(0))
    assert set(statuses(sdk).values()) == {"stale"} and sdk.assess_agent("clinic").verdict != "green"


def test_a_deleted_rows_failure_goes_with_it(folder, sdk):
    folder.test("t", checks=[{"type": "reply_contains", "text": "{{profile.word}}"}], profile="p")
    folder.write("agents/clinic/profiles/p.yaml", "rows: [{word: ok}, {word: nope}]")
    assert sdk.run_suite("clinic").status == "failed"
    folder.write("agents/clinic/profiles/p.yaml", "rows: [{word: ok}]")
    assert sdk.run_suite("clinic").status == "passed"
    assert statuses(sdk)["t"] == "passed" and sdk.assess_agent("clinic").verdict != "red"


def test_a_metric_that_exits_is_not_graded_and_editing_it_is_noticed(folder, sdk):
    folder.write("mine.py", "def leaves(subject):\n    raise SystemExit(0)\n")
    folder.configure(allow={"python": ["mine"]})
    folder.write("agents/clinic/metrics/leaves.yaml", "{type: python, function: 'mine:leaves', max: 1}")
    folder.test("t", checks=SAYS_OK, gate=["leaves"])
    done = folder.cli("run", "clinic", "--test", "t", "--json")
    assert (done.returncode, done.json["status"]) == (2, "incomplete")
    folder.write("agents/clinic/metrics/leaves.yaml", "{type: python, function: 'mine:leaves', max: 2}")
    assert statuses(sdk)["t"] == "stale"
