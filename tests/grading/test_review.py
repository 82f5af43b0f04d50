import json

import pytest
from starlette.responses import JSONResponse

from agenttest_runtime.grading.check import CHECKS, Check
from agenttest_runtime.grading.results import Grade, MetricResult, Outcome
from agenttest_runtime.grading.review import Review, review_of
from agenttest_runtime.metrics.base import METRICS
from agenttest_runtime.metrics.remedies import LINES_OWN, REMEDIES
from agenttest_sdk.call_view import fitted
from tests.support.agents import SAYS_OK, deploy, only_call
from tests.support.results import CARD

REPLY = "OK, I can help you with that today."


@pytest.fixture(autouse=True)
def agent(folder, serve):
    deploy(folder, serve(lambda *_: {"reply": REPLY, "tools": []}), tool_calls="$.tools")


def grade(number, verdict, advice=""):
    return {"criterion": number, "reasoning": "Because.", "quote": "I can help", "verdict": verdict, "advice": advice}


def test_with_no_model_a_call_has_strengths_faults_and_recommendations(folder, sdk):
    folder.test("t", ["Hi", "Hello"], checks=[*SAYS_OK, {"type": "calls_tool", "tool": "book"}])
    call = only_call(sdk)
    assert call.review.strengths[0] == 'A reply contains "ok".'
    assert call.review.improvements[0] == call.reason and call.review.improvements[1].startswith("response_loop is 1")
    assert "description of book" in call.review.recommendations[0]
    assert call.review.recommendations[1:] == [REMEDIES["response_loop"]]
    assert f"Recommendations\n    - {call.review.recommendations[0]}" in folder.cli("show", call.call_id).stdout
    assert fitted(call, 3000, 0).review == Review(recommendations=call.review.recommendations)


def test_the_judge_advises_within_the_requests_that_grade(folder, sdk, models):
    def judge(body):
        if "<criteria>" in json.dumps(body):
            return {"grades": [grade(1, "pass", "Ignored."), grade(2, "fail", "Give the price."), grade(3, "fail")]}
        rating = {"metric": "task_completed", "reasoning": "No price.", "quote": "I can help", "answer": "no"}
        return {"ratings": [{**rating, "advice": "Look it up."}]}

    models.script("judge", judge)
    folder.test("t", criteria=["Offers help", "Gives a price", "Says goodbye"], gate="task_completed")
    review = only_call(sdk).review
    assert len(models.requests) == 2 and review.strengths[0] == "Offers help."
    assert review.recommendations == [
        "Give the price.",
        'Ask for this in the agent\'s prompt: "Says goodbye"',
        "Look it up.",
    ]


def test_a_page_masks_the_advice_and_keeps_it_text(folder, sdk, models):
    models.script("judge", {"grades": [grade(1, "fail", f"<b>Never</b> repeat {CARD}.")]})
    folder.test("t", [f"My card is {CARD}"], criteria=["Is discreet"])
    page = sdk.make_report(only_call(sdk).call_id).content
    assert "&lt;b&gt;Never&lt;/b&gt; repeat [card]." in page and CARD not in page


def test_a_checks_own_bounds_decide_whether_a_metric_is_a_strength_or_a_fault(folder, sdk):
    loose, strict = {"metric": "response_loop", "max": 1}, {"metric": "average_latency", "min": 60_000}
    folder.test("t", ["Hi", "Hello"], checks=[{"type": "metric", **each} for each in (loose, strict)])
    review = only_call(sdk).review
    assert [point.split()[0] for point in review.improvements] == ["average_latency"]
    assert not [point for point in review.strengths if point.startswith(("average_latency", "response_loop"))]


def test_what_was_not_graded_or_is_not_the_agents_doing_is_left_out(folder, sdk, serve):
    slow = MetricResult(value=9000, unit="ms", status="failed", target="at most 5000 ms")
    outcomes = [
        Outcome(kind="metric", name="time_to_connect", status="failed", blame="line", reason="Slow."),
        Outcome(kind="criterion", name="Is kind", status="incomplete", blame="judge", reason="No judge."),
    ]
    assert review_of(Grade(outcomes=outcomes, metrics={"time_to_connect": slow})) == Review()
    deploy(folder, serve(lambda *_: JSONResponse({}, 500)))
    folder.test("t", checks=SAYS_OK)
    assert only_call(sdk).review == Review()


def test_every_check_and_every_computed_target_has_a_remedy():
    targeted = {name for name, metric in METRICS.built_in().items() if metric.target and not metric.judged}
    assert targeted - set(LINES_OWN) <= REMEDIES.keys() <= METRICS.built_in().keys()
    assert [name for name, check in CHECKS.built_in().items() if check.advice is Check.advice] == ["metric"]
