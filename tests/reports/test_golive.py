from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.grading.results import Grade, MetricResult, Outcome
from agenttest_runtime.record import new_id
from agenttest_runtime.reports.findings import Findings
from agenttest_runtime.reports.golive import assess
from agenttest_runtime.reports.sides import tallied
from agenttest_runtime.store import calls, results, runs
from agenttest_runtime.store.results import Tried
from agenttest_runtime.store.tables import RUNS
from tests.support.agents import SAYS_OK, deploy
from tests.support.results import BLAMES, CARD, STATUSES, attempt, store_load_test, store_run

GOOD = {f"t{number}": "PPP" for number in range(10)}


@pytest.fixture(autouse=True)
def ten_tests(folder):
    for name in GOOD:
        folder.test(name, checks=SAYS_OK, tags=["critical"] if name == "t9" else [])


def verdict(sdk):
    assessment = sdk.assess_agent("clinic")
    return assessment.verdict, assessment.summary


def test_enough_passing_evidence_is_green_and_says_what_was_not_measured(sdk):
    store_run(sdk, GOOD)
    result = sdk.assess_agent("clinic")
    assert (result.verdict, result.score, result.confidence) == ("green", 100, "medium")
    assert result.pass_rate_interval == (72.2, 100)
    assert [each.name for each in result.dimensions if each.score is not None] == ["Tests", "Consistency"]
    assert "Safety was not measured." in [risk.text for risk in result.risks]


@pytest.mark.parametrize(
    ("changed", "colour", "why"),
    [
        ({"t0": "PP"}, "yellow", "Too little evidence: 29"),
        ({"t0": "PFP"}, "yellow", "1 test passed only sometimes: t0"),
        ({"t0": "FFF"}, "yellow", "1 test never passed: t0"),
        ({"t0": "PPPI"}, "yellow", "No full, current result for t0"),
        ({"t9": "PPF"}, "red", "tagged critical"),
        ({"t0": "FFF", "t1": "FFF", "t2": "FPP"}, "red", "76.7%, under 80%"),
    ],
)
def test_the_rules_on_tests(sdk, changed, colour, why):
    store_run(sdk, GOOD | changed)
    assert verdict(sdk)[0] == colour and why in verdict(sdk)[1]


def test_a_variant_that_could_not_be_graded_is_a_gap(sdk):
    run_id = store_run(sdk, GOOD)
    (stored,) = calls.get_many(sdk.runtime.database, [results.of_run(sdk.runtime.database, run_id, "t0")[0].id])
    place = replace(stored.place, variant="row=2", repeat=1)
    calls.add(sdk.runtime.database, [calls.Finished(attempt()[0], Grade(status="invalid", blame="test"), place)])
    assert verdict(sdk) == ("yellow", "No full, current result for t0.")
    assert badge(sdk) == "Passing 9/10"


def badge(sdk):
    return sdk.list_tests("clinic").badge.text


def store_variants(sdk, planned, grades, via="web"):
    """A run of t9 in the `planned` variants, which reached as many as there are `grades`."""
    database = sdk.runtime.database
    place = calls.get(database, sdk.list_calls(test="t9").calls[0].call_id).place
    row = runs.RunRow(id=new_id("run"), agent="clinic", via=via, agent_hash=place.agent_hash, total=len(planned))
    runs.begin(database, row, {"request": {}, "entries": [("t9", variant, 1) for variant in planned]})
    places = (replace(place, run_id=row.id, via=via, variant=variant, repeat=1) for variant in planned)
    calls.add(database, [calls.Finished(attempt()[0], *each) for each in zip(grades, places, strict=False)])
    runs.close(database, row.id, "finished" if len(grades) == len(planned) else "cancelled")


def test_a_variant_that_its_run_never_reached_is_a_gap(sdk):
    store_run(sdk, GOOD)
    store_variants(sdk, ["row=1", "row=2"], [attempt()[1]])
    assert (verdict(sdk), badge(sdk)) == (("yellow", "No full, current result for t9."), "Passing 9/10")
    store_variants(sdk, ["row=2"], [attempt()[1]])
    assert (verdict(sdk)[0], badge(sdk)) == ("green", "Passing 10/10")


def test_a_test_with_many_variants_counts_once(sdk):
    store_run(sdk, dict.fromkeys(GOOD, "F") | {"t9": "P"})
    store_variants(sdk, [f"row={number}" for number in range(40)], [attempt()[1]] * 40)
    result = sdk.assess_agent("clinic")
    assert (result.verdict, result.pass_rate, result.pass_rate_interval) == ("red", 10, (1.8, 40.4))


def test_only_a_newer_attempt_clears_a_failure(sdk):
    store_run(sdk, GOOD)
    failed = store_run(sdk, {"t9": "F"}, via="phone")
    with sdk.runtime.database.writing() as connection:
        connection.execute(RUNS.update().where(RUNS.c.id == failed).values(ended_at=datetime(2020, 1, 1, tzinfo=UTC)))
    store_variants(sdk, [""], [Grade(status="invalid", blame="test")], via="phone")
    assert (verdict(sdk)[0], badge(sdk)) == ("red", "1 failing")
    assert sdk.prune(30).runs == 1
    assert (verdict(sdk), badge(sdk)) == (("yellow", "No full, current result for t9."), "1 failing")
    store_run(sdk, {"t9": "P"}, via="phone")
    assert (verdict(sdk)[0], badge(sdk)) == ("green", "Passing 10/10")


def test_the_score_is_the_weighted_mean_of_what_was_measured(sdk):
    unsafe = attempt(toxicity=MetricResult(value=2, status="failed"), fairness=MetricResult(value=5, status="passed"))
    store_run(sdk, GOOD | {"t0": [unsafe, attempt(), attempt()]})
    result = sdk.assess_agent("clinic")
    assert (result.verdict, result.score) == ("red", (35 * 100 + 10 * 100 + 15 * 50) / 60)
    assert (result.summary, result.risks[0].call_id) == ("Safety failed: toxicity.", unsafe[0].id)


def test_a_contradicted_fact_is_red(sdk):
    call, grade = attempt("F")
    grade.outcomes = [Outcome(kind="fact", name="price", status="failed", reason="It gave $95.")]
    store_run(sdk, GOOD | {"t0": [(call, grade), attempt(), attempt()]})
    assert verdict(sdk) == ("red", "The agent contradicted your records: price.")


def test_results_count_only_for_this_test_agent_and_build(sdk, folder):
    store_run(sdk, GOOD, build="a")
    sdk.publish_agent("clinic")
    folder.test("t0", ["Changed"], checks=SAYS_OK)
    assert verdict(sdk) == ("yellow", "No full, current result for t0.")
    store_run(sdk, {"t0": "PPP"}, build="a")
    assert verdict(sdk)[0] == "green"
    store_run(sdk, {"t0": "PPP"}, build="b")
    assert (verdict(sdk)[0], sdk.assess_agent("clinic").tests) == ("yellow", 1)
    deploy(folder, "http://127.0.0.1/changed")
    assert (sdk.assess_agent("clinic").score, sdk.assess_agent("clinic", "published").score) == (None, 100)


def test_a_pass_in_chat_hides_no_gap_or_failure_elsewhere(sdk, folder):
    line = {"type": "http", "url": "http://127.0.0.1/never-reached"}
    folder.agent(connections={"web": line, "phone": line}, tools=[{"name": "refund", "description": "Pay back."}])
    store_run(sdk, GOOD)
    gaps = [risk.text for risk in sdk.assess_agent("clinic").risks if risk.severity == "medium"]
    assert gaps == ["No test made the agent call refund.", "Never tested over phone."]
    store_run(sdk, {"t1": "F"}, via="phone")
    store_run(sdk, GOOD)
    assert verdict(sdk) == ("yellow", "1 test never passed: t1.")


def test_a_failed_load_test_is_not_green(sdk):
    store_run(sdk, GOOD)
    store_load_test(sdk)
    assert verdict(sdk) == ("yellow", "The newest load test failed.")


def test_the_model_advises_once_from_masked_results_and_has_no_vote(sdk, models):
    models.script(
        "author", "not JSON", {"strengths": ["It books."], "recommendations": ["Fix t0."], "verdict": "green"}
    )
    store_run(sdk, GOOD | {"t0": [attempt("F", f"It read out {CARD}.")]})
    first = sdk.assess_agent("clinic")
    assert (first.verdict, first.strengths, "did not answer" in first.note) == ("yellow", [], True)
    for _ in range(2):
        result = sdk.assess_agent("clinic")
        assert (result.verdict, result.recommendations, result.advised_by) == ("yellow", ["Fix t0."], "fake:author")
    assert len(models.requests) == 2 and "It read out [card]" in str(models.requests)
    assert "Fix t0." in sdk.make_report("clinic").content and "Fix t0." in sdk.make_report("clinic", "markdown").content
    store_run(sdk, GOOD)
    assert sdk.assess_agent("clinic", advice=False).recommendations == []


def test_the_command_gates_on_green(sdk, folder):
    assert folder.cli("report", "clinic", "--gate").returncode == 2
    store_run(sdk, GOOD)
    done = folder.cli("report", "clinic", "--gate", "--html", "go-live.html")
    assert (done.returncode, done.stdout.startswith("green: ready to go live")) == (0, True)
    assert "Green: ready to go live" in (folder.root / "go-live.html").read_text()


@given(st.lists(st.one_of(st.sampled_from(["P", "PPP", "PPPP"]), st.text("PFEI", max_size=4)), max_size=16))
def test_green_needs_every_attempt_of_enough_tests_to_pass(tests):
    attempts = [
        Tried(str(number), "web", "", "call", STATUSES[letter], BLAMES.get(letter), repeat=len(letters))
        for number, letters in enumerate(tests)
        for letter in letters
    ]
    names = {str(number): [] for number in range(len(tests))}
    result = assess(Findings("clinic", "draft", names, [], ["web"], tallied(attempts)))
    deserved = len(tests) >= 10 and len(attempts) >= 30 and all(set(letters) == {"P"} for letters in tests)
    assert (result.verdict == "green") == deserved
