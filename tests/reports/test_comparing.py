import random
import shlex
from string import Template

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.reports import intervals
from agenttest_sdk import AgentTest
from tests.support.agents import SAYS_OK, deploy, ok
from tests.support.folders import ROOT
from tests.support.results import attempt, store_run


def timed(chance, ms, spread, tests=10, repeat=3):
    return {
        f"t{number}": [attempt(average_latency=chance.gauss(ms + 40 * number, spread)) for _ in range(repeat)]
        for number in range(tests)
    }


@pytest.mark.parametrize(
    ("before", "after", "change", "status"),
    [
        ("P", "P", None, "passed"),
        ("P", "F", "newly_failing", "failed"),
        ("PPP", "FFF", "newly_failing", "failed"),
        ("PPP", "FFE", "newly_failing", "failed"),
        ("P" * 20, "PF" * 10, "newly_failing", "failed"),
        ("PPP", "PPF", "flaky", "passed"),
        ("PFP", "PPP", "flaky", "passed"),
        ("FFF", "PPP", "fixed", "passed"),
        ("F", "F", "still_failing", "passed"),
        ("E", "F", "newly_failing", "failed"),
        ("P", "E", "unchecked", "incomplete"),
        ("I", "I", "unchecked", "incomplete"),
        ("PPP", "PPI", "unchecked", "incomplete"),
    ],
)
def test_what_a_change_in_one_test_means(sdk, before, after, change, status):
    store_run(sdk, {"books": before})
    comparison = sdk.compare_runs(store_run(sdk, {"books": after}))
    assert ([each.change for each in comparison.tests], comparison.status) == ([change] if change else [], status)


def test_new_dropped_and_unreached_tests(sdk):
    old = store_run(sdk, {"kept": "P", "dropped": "P", "unreached": "P"})
    new = store_run(sdk, {"kept": "P", "good": "P", "bad": "F", "unreached": ""}, ending="cancelled", repeat=1)
    changes = {each.test: each.change for each in sdk.compare_runs(new, old).tests}
    assert changes == {"bad": "newly_failing", "unreached": "unchecked", "good": "added", "dropped": "not_run"}
    assert sdk.compare_runs(store_run(sdk, {"other": "P"}), old).status == "incomplete"


def test_many_tests_that_each_get_a_little_worse_are_a_regression(sdk):
    store_run(sdk, {f"t{number}": "PPP" for number in range(20)})
    comparison = sdk.compare_runs(store_run(sdk, {f"t{number}": "PFP" for number in range(20)}))
    assert (comparison.counts["flaky"], comparison.status, comparison.metrics[0].verdict) == (20, "failed", "worse")


@pytest.mark.parametrize("repeat", [1, 3])
@pytest.mark.parametrize(
    ("ms", "spread", "verdict"), [(900, 150, "noise"), (1400, 150, "worse"), (400, 50, "better"), (930, 1, "small")]
)
def test_a_metric_moves_only_beyond_its_noise(sdk, repeat, ms, spread, verdict):
    chance = random.Random(1)
    store_run(sdk, timed(chance, 900, spread, repeat=repeat))
    comparison = sdk.compare_runs(store_run(sdk, timed(chance, ms, spread, repeat=repeat)))
    (change,) = [each for each in comparison.metrics if each.metric == "average_latency"]
    assert change.low <= ms - 900 <= change.high
    assert (change.verdict, comparison.status) == (verdict, "failed" if verdict == "worse" else "passed")


def test_two_calls_settle_nothing_about_a_metric(sdk):
    store_run(sdk, timed(random.Random(1), 500, 1, tests=2, repeat=1))
    comparison = sdk.compare_runs(store_run(sdk, timed(random.Random(2), 5000, 1, tests=2, repeat=1)))
    assert {each.verdict for each in comparison.metrics} == {"too_few"}


def test_versions_and_builds_stand_for_the_newest_result_of_each_test(sdk, folder):
    store_run(sdk, {"a": "F", "b": "P"}, build="main")
    store_run(sdk, {"a": "P"}, build="main")
    store_run(sdk, {"a": "F"}, build="main", via="phone")
    sdk.publish_agent("clinic")
    deploy(folder, "http://127.0.0.1/changed")
    run_id = store_run(sdk, {"a": "F", "b": "P"})
    for baseline in ("published", "1", "build:main"):
        assert sdk.compare_runs(run_id, baseline).counts == {"newly_failing": 1, "still_passing": 1}
    changes = sdk.compare_runs("draft", "1", "clinic").tests
    assert [(each.via, each.change) for each in changes] == [("web", "newly_failing"), ("phone", "not_run")]


@pytest.mark.parametrize(
    ("baseline", "said"),
    [("previous", "no earlier run"), ("build:x", "no results for build x"), ("7", "no version"), ("main", "build:")],
)
def test_a_baseline_that_is_not_there_is_never_a_pass(sdk, baseline, said):
    with pytest.raises(AgentTestError, match=said):
        sdk.compare_runs(store_run(sdk, {"a": "P"}), baseline)


def test_the_baseline_gates_the_command(folder, serve):
    broken = {"old"}
    deploy(folder, serve(lambda body, request: {"reply": "No" if body["message"] in broken else "OK"}))
    for name in ("old", "new"):
        folder.test(name, [name], checks=SAYS_OK)
    refused = folder.cli("run", "clinic", "--baseline", "missing.json")
    assert (refused.returncode, "Could not read" in refused.stderr) == (2, True)
    folder.write("base.json", folder.cli("run", "clinic", "--json").stdout.encode("utf-16"))  # as PowerShell saves it
    same = folder.cli("run", "clinic", "--baseline", "previous", "--json")
    assert (same.returncode, same.json["status"], same.json["comparison"]["status"]) == (0, "failed", "passed")
    broken.add("new")
    worse = folder.cli("run", "clinic", "--baseline", "base.json", "--markdown", "out/summary.md")
    assert (worse.returncode, "newly failing   new" in worse.stdout) == (1, True)
    assert "| newly failing | `new` | 1/1 | 0/1 |" in (folder.root / "out/summary.md").read_text()


@given(st.integers(1, 300), st.sampled_from([0.05, 0.01, 0.001]))
def test_the_t_quantile_is_scipys(degrees, alpha):
    assert intervals.t_quantile(alpha, degrees) == pytest.approx(stats.t.isf(alpha / 2, degrees), rel=1e-5)


@given(*[st.integers(0, 30)] * 4)
def test_the_exact_test_and_the_interval_of_a_share_are_scipys(a, b, c, d):
    expected = stats.fisher_exact([[a, b + 1], [c, d + 1]], "greater").pvalue
    assert intervals.chance_of_drop(a, a + b + 1, c, c + d + 1) == pytest.approx(expected)
    wilson = stats.binomtest(a, a + b + 1).proportion_ci(method="wilson")
    assert intervals.wilson(a, a + b + 1) == pytest.approx(tuple(wilson), abs=1e-9)


def test_the_example_workflow_runs_on_main_and_then_on_a_pull_request(folder, serve):
    deploy(folder, serve(ok))
    folder.test("known", checks=[{"type": "reply_contains", "text": "never"}])
    steps = yaml.safe_load((ROOT / "examples/github-actions.yml").read_text())["jobs"]["test"]["steps"]
    (line,) = [step["run"] for step in steps if step.get("name") == "Run the tests"]
    for build, baseline, status in (("main", "", 1), ("pull-request", "build:main", 0)):
        arguments = shlex.split(Template(line).substitute(AGENT="clinic", BUILD=build, BASELINE=baseline))
        assert folder.cli(*arguments[1:]).returncode == status
    assert "no regression" in (folder.root / "results/summary.md").read_text()


def test_comparing_and_assessing_work_on_postgresql(team):
    team.test("a", checks=SAYS_OK)
    with AgentTest(team) as sdk:
        store_run(sdk, {"a": "PP"}, build="main")
        store_run(sdk, {"a": "P"}, build="main", ending="cancelled", repeat=2)
        comparison = sdk.compare_runs(store_run(sdk, {"a": "FF"}), "build:main")
        assert [(each.before, each.after) for each in comparison.tests] == [("2/2", "0/2")]
        assert sdk.assess_agent("clinic").verdict == "red"


def test_previous_passes_over_runs_that_stopped_early_or_left_tests_out(sdk, folder, serve):
    deploy(folder, serve(ok))
    folder.test("good", checks=SAYS_OK)
    folder.test("known", checks=[{"type": "reply_contains", "text": "never"}])
    whole = sdk.run_suite("clinic").run_id
    for ending in ("cancelled", "interrupted"):
        store_run(sdk, {"good": "P", "known": "E"}, ending=ending)
    some = sdk.run_suite("clinic", tests=["good"]).run_id
    assert sdk.compare_runs(sdk.run_suite("clinic", tests=["good"]).run_id).before == some
    comparison = sdk.compare_runs(sdk.run_suite("clinic").run_id)
    assert (comparison.before, comparison.status) == (whole, "passed")


def test_results_are_never_their_own_baseline(sdk):
    store_run(sdk, {"a": "P", "b": "P"})
    sdk.publish_agent("clinic")
    store_run(sdk, {"a": "F", "b": "P"}, build="main")
    for baseline, said in (("published", "nothing to compare"), ("previous", "goes with a run's id")):
        with pytest.raises(AgentTestError, match=said):
            sdk.compare_runs("draft", baseline, "clinic")
    store_run(sdk, {"b": "P"})
    comparison = sdk.compare_runs("draft", "build:main", "clinic")
    assert (comparison.status, comparison.counts) == ("incomplete", {"unchecked": 1, "still_passing": 1})
