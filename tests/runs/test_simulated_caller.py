import asyncio

import pytest

from tests.support.agents import SAYS_OK, deploy, only_call

GOAL = {"goal": "Cancel the order.", "persona": "Ada"}


@pytest.fixture(autouse=True)
def agent(folder, serve):
    deploy(folder, serve(lambda body, _: {"reply": f"OK, {body['message']}"}))


def said(call):
    return [turn.text for turn in call.turns if turn.speaker == "caller"]


def test_it_takes_over_from_the_script_and_its_last_line_is_answered(folder, sdk, models):
    models.script("caller", {"say": "Yes, cancel it", "done": True})
    folder.test("t", ["Hello"], caller=GOAL, checks=[{"type": "reply_contains", "text": "OK, Yes, cancel it"}])
    call = only_call(sdk)
    assert (call.status, said(call), call.end_reason) == ("passed", ["Hello", "Yes, cancel it"], "completed")


def test_it_stops_at_the_cap(folder, sdk, models):
    models.script("caller", {"say": "More"})
    folder.test("t", [], caller={**GOAL, "max_turns": 3}, checks=SAYS_OK)
    call = only_call(sdk)
    assert (said(call), call.end_reason) == (["More"] * 3, "max_turns")


def test_an_empty_last_message_still_gets_the_call_graded(folder, sdk, models):
    models.script("caller", {"say": "One"}, {"say": "Two"}, {"say": " "})
    folder.test("t", [], caller=GOAL, checks=SAYS_OK)
    call = only_call(sdk)
    assert (call.status, said(call)) == ("passed", ["One", "Two"])


def test_a_caller_that_leaves_its_role_is_asked_again_and_then_blamed(folder, sdk, models):
    swapped = {"say": "How can I help you today?"}
    folder.test("t", [], caller=GOAL, checks=SAYS_OK)
    models.script("caller", swapped, {"say": "Cancel it", "done": True})
    assert said(only_call(sdk)) == ["Cancel it"]
    models.script("caller", swapped)
    call = only_call(sdk)
    assert (call.status, call.blame, call.usage.requests) == ("error", "caller", 3)


def test_a_swap_that_only_the_judge_notices_is_simulated_again_a_bounded_number_of_times(folder, sdk, models):
    models.script("caller", {"say": "Let me pull up your account", "done": True})
    grades = [{"criterion": 1, "reasoning": "", "quote": "OK", "verdict": "pass"}]
    models.script("judge", {"grades": grades, "caller_out_of_role": "pull up your account"})
    folder.test("t", [], caller=GOAL, criteria=["Is polite"])
    call = only_call(sdk)
    assert (call.status, call.blame, len(models.asked("judge"))) == ("error", "caller", 3)


def test_five_simulated_and_judged_turns_take_seven_requests(folder, sdk, models):
    models.script("caller", *[{"say": "Go on"}] * 5, {"done": True})
    grades = [{"criterion": number, "reasoning": "", "quote": "Go on", "verdict": "pass"} for number in (1, 2, 3)]
    models.script("judge", {"grades": grades})
    folder.test("t", [], caller=GOAL, criteria=["a", "b", "c"])
    folder.configure(prices={f"fake:{role}": {"input": 1, "output": 10} for role in ("caller", "judge")})
    run = sdk.run_suite("clinic")
    assert (run.status, len(models.requests), run.usage.requests, run.usage.tokens) == ("passed", 7, 7, 770)
    assert run.usage.cost_usd == pytest.approx(7 * 200 / 1e6)


def test_the_token_limit_stops_a_run(folder, sdk, models):
    models.script("caller", {"say": "More"})
    folder.configure(limits={"tokens": 200})
    folder.test("t", [], caller=GOAL, checks=SAYS_OK)
    assert ("[limits] tokens" in only_call(sdk).reason, len(models.requests)) == (True, 2)


@pytest.mark.parametrize(("concurrency", "open_at_once"), [(None, 50), (25, 25)])
def test_by_default_a_thinking_caller_leaves_its_place_to_another(folder, sdk, models, concurrency, open_at_once):
    thinking, peaks = [], []

    async def think(body):
        thinking.append(1)
        peaks.append(len(thinking))
        while len(peaks) < open_at_once:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        thinking.pop()
        return {"say": "Hi", "done": True}

    models.script("caller", think)
    folder.test("t", [], caller=GOAL, checks=SAYS_OK, repeat=60)
    assert (sdk.run_suite("clinic", concurrency=concurrency).attempts_passed, max(peaks)) == (60, open_at_once)
