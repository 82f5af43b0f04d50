import json

import pytest
from starlette.responses import JSONResponse

from agenttest_runtime.errors import AgentTestError
from tests.support.agents import SAYS_OK, only_call
from tests.support.folders import shared_data
from tests.support.measuring import rates


def labelled(reply, **keys):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": f"OK {reply}"}]
    return json.dumps({"messages": messages, "note": "GIVEAWAY", **keys})


def test_agreement_and_false_passes(folder, models):
    rows = [("good", "pass"), ("good", "pass"), ("good", "fail"), ("bad", "fail"), ("odd", "fail")]
    lines = [labelled(reply, labels={"task_completed": label}) for reply, label in rows]
    folder.write("labels.jsonl", "\ufeff" + "\r\n\r\n".join(lines))
    answers = {"OK good": "yes", "OK bad": "no", "OK odd": ("no", "made up")}
    models.script("judge", lambda b: rates(task_completed=next(a for k, a in answers.items() if k in str(b)))(b))
    done = folder.cli("calibrate", "labels.jsonl", "--json")
    found = done.json["data"]["metrics"]["task_completed"]
    assert (done.returncode, found["graded"], found["agreement"], found["kappa"]) == (1, 4, 0.6, 0.5)
    assert (found["false_pass_rate"], found["false_pass_examples"]) == (0.5, ["labels.jsonl:3"])
    assert "GIVEAWAY" not in str(models.requests)
    rating = models.requests[0]["response_format"]["json_schema"]["schema"]["$defs"]["Rating"]["properties"]
    assert {"yes", "no"} <= set(rating["answer"]["enum"]) and list(rating).index("answer") > list(rating).index("quote")
    assert sum("is not in the call" in str(request["messages"][-1]) for request in models.requests) == 1


def test_criteria_are_calibrated_too(folder, sdk, models):
    file = folder.write("labels.jsonl", labelled("", criteria={"Agrees.": "pass"}))
    models.script("judge", {"grades": [{"criterion": 1, "reasoning": "", "quote": "OK", "verdict": "pass"}]})
    run = sdk.calibrate([str(file)])
    assert (run.status, run.data["metrics"]["criteria"]["agreed"]) == ("passed", 1)


def test_a_judge_that_never_answers_is_an_error_and_not_a_poor_judge(folder, sdk, models):
    file = folder.write("labels.jsonl", labelled("", criteria={"Agrees.": "pass"}))
    models.script("judge", JSONResponse({}, 404))
    assert sdk.calibrate([str(file)]).status == "error"


def test_evas_files_are_read_without_their_answers(sdk, models):
    data = shared_data("eva-judge-labels")
    models.script("judge", "no")
    run = sdk.calibrate([str(data)], sample=2)
    assert run.status == "failed" and run.data["of_labelled_calls"] == 186
    assert list(run.data["metrics"]) == ["conversation_flow", "efficiency", "faithfulness"]
    assert "SkyWay" in str(models.requests[0]) and "expected_rating" not in str(models.requests)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "No call has a label"),
        ({"label": "pass"}, "Pass metric"),
        ({"labels": {"response_loop": "pass"}}, "computed"),
    ],
)
def test_labels_that_say_nothing_of_the_judge_are_refused(folder, sdk, models, keys, words):
    with pytest.raises(AgentTestError, match=words):
        sdk.calibrate([str(folder.write("labels.jsonl", labelled("", **keys)))])


def test_a_judge_that_passes_everything_does_not_pass(folder, sdk, models):
    lines = [labelled("", labels={"task_completed": label}) for label in ["pass"] * 4 + ["fail"]]
    models.script("judge", rates())
    run = sdk.calibrate([str(folder.write("labels.jsonl", "\n".join(lines)))])
    assert (run.status, run.data["metrics"]["task_completed"]["agreement"]) == ("failed", 0.8)


def test_files_of_one_name_keep_their_own_calls(folder, sdk, models):
    files = [
        folder.write(f"{v}/labels.jsonl", labelled(f"so {v}", labels={"task_completed": v})) for v in ("pass", "fail")
    ]
    models.script("judge", lambda body: rates(task_completed="no" if "OK so fail" in str(body) else "yes")(body))
    assert sdk.calibrate([*map(str, files)]).data["metrics"]["task_completed"]["agreed"] == 2


def test_a_stored_call_is_judged_with_its_profile(folder, sdk, models, deployed):
    folder.write("agents/clinic/metrics/greets.yaml", {"prompt": "Did the agent greet {name}?"})
    folder.write("agents/clinic/profiles/p.yaml", {"values": {"name": "Ana"}})
    folder.test("t", profile="p", checks=SAYS_OK)
    file = folder.write("labels.jsonl", json.dumps({"call_id": only_call(sdk).call_id, "labels": {"greets": "pass"}}))
    models.script("judge", rates())
    assert sdk.calibrate([str(file)], agent="clinic").status == "passed" and "greet Ana" in str(models.requests)
