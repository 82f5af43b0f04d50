import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agenttest_runtime.authoring import queue
from agenttest_runtime.authoring.suggestion import Suggestion
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.grading.results import Evidence, Grade, Outcome
from agenttest_sdk import AgentTest
from agenttest_sdk.surface import ASSISTANT, asked_by, size_of
from tests.support.agents import deploy, ok
from tests.support.authoring import clinic, store, tagged, tool


def idea(words, **keys):
    return {"name": words, "script": [words], "criteria": ["Helps."], "reason": "It matters.", **keys}


def all_recommended(sdk):
    found = []
    while added := sdk.recommend_tests("clinic").suggestions:
        assert len(added) <= 3
        found += added
        assert sdk.review_suggestions("clinic", "accept_all").summary == f"Saved {len(added)} of {len(added)}."
    return found


def test_with_no_model_every_kind_of_gap_is_found_once(folder, sdk):
    clinic(folder, keypad={"capture": True}, transfers={"external": {"front_desk": "+15555550100"}})
    folder.test("finds", checks=[{"type": "calls_tool", "tool": "find"}, {"type": "never_calls_tool", "tool": "book"}])
    assert {each.name for each in all_recommended(sdk)} == {
        "Calls book",
        "Copes when book fails",
        "Copes when find fails",
        "Ends as booked",
        "Transfers to front_desk",
        "Takes a keypad entry",
    }
    assert {test.made_by for test in sdk.list_tests("clinic").tests if test.id != "finds"} == {"suggestion"}
    assert "invalid" not in sdk.run_suite("clinic").counts
    assert sdk.recommend_tests("clinic").summary == "No new tests to suggest."


def test_a_gap_takes_its_words_and_its_error_from_a_real_call(folder, sdk):
    clinic(folder)
    call_id = store(
        sdk, "caller: Tuesday, I'm at kim@mail.test", "caller: Please book it.", tool("book", None, "Full.")
    )
    suggestion = next(each for each in all_recommended(sdk) if each.name == "Copes when book fails")
    assert (suggestion.call_id, suggestion.quote) == (call_id, "Please book it.")
    assert suggestion.test["tools"] == {"book": {"error": "Full."}}
    assert "kim@" not in suggestion.model_dump_json()


def test_a_failed_call_comes_first_and_its_mistake_is_not_expected(folder, sdk):
    clinic(folder)
    fault = Outcome(name="advice", status="failed", reason="Gave medical advice.", evidence=[Evidence(turn=1)])
    grade = Grade(status="failed", blame="agent", reason=fault.reason, outcomes=[fault])
    store(sdk, "caller: My tooth hurts.", tool("book", {}), "agent: Take two aspirin.", grade=grade)
    first = sdk.recommend_tests("clinic").suggestions[0]
    assert (first.quote, first.test["caller"]["script"]) == ("Take two aspirin.", ["My tooth hurts."])
    assert "checks" not in first.test
    assert "medical advice" in first.test["criteria"][0]


def test_a_scripted_test_that_failed_is_not_suggested_again(folder, sdk, serve):
    deploy(folder, serve(ok))
    folder.test("hours", checks=[{"type": "reply_contains", "text": "Monday"}])
    assert sdk.run_suite("clinic").status == "failed"
    assert sdk.recommend_tests("clinic").suggestions == []


def test_dismiss_undo_and_accept_with_an_edit(folder, sdk):
    clinic(folder)
    first, second, _ = sdk.recommend_tests("clinic").suggestions
    sdk.review_suggestions("clinic", "dismiss", first.id)
    assert first.name not in [each.name for each in sdk.recommend_tests("clinic").suggestions]
    assert first.id not in [each.id for each in sdk.review_suggestions("clinic").suggestions]
    with pytest.raises(AgentTestError, match="Use undo"):
        sdk.review_suggestions("clinic", "accept", first.id)
    assert sdk.review_suggestions("clinic", "undo", first.id).suggestions[0].state == "waiting"
    with pytest.raises(AgentTestError, match="still waiting"):
        sdk.review_suggestions("clinic", "accept", second.id, {**second.test, "tools": {"nope": {}}})
    assert (
        sdk.review_suggestions("clinic", "accept", second.id, {**second.test, "name": "Mine"}).summary
        == "Saved as mine."
    )
    with pytest.raises(AgentTestError, match="is accepted"):
        sdk.review_suggestions("clinic", "accept", second.id)


def test_accept_all_saves_what_it_can_and_never_a_real_tool(folder, sdk):
    clinic(folder)
    suggested = sdk.recommend_tests("clinic").suggestions
    real = {**suggested[0].test, "tools": {"book": {"call_for_real": True}}}
    queue.add(
        sdk.runtime.database, "clinic", [Suggestion(id="old", name="Old", source="coaching", reason="", test=real)], 1
    )
    clinic(folder, dispositions=[])
    assert sdk.review_suggestions("clinic", "accept_all").summary == "Saved 2 of 4."
    problems = [each.problem for each in sdk.review_suggestions("clinic").suggestions]
    assert "no disposition" in problems[0]
    assert "for real" in problems[1]


def test_no_more_than_ten_wait_even_when_asked_at_once(folder, sdk):
    clinic(folder, tools=[{"name": f"tool{n}", "description": "Does a thing. " * 30} for n in range(20)])
    call_id = store(sdk, "caller: " + "Hello there. " * 300)

    def coach(number):
        try:
            return len(sdk.coach_call(call_id, f"{number}: " + "Be brief. " * 300).suggestions)
        except AgentTestError:
            return 0

    assert sum(ThreadPoolExecutor(8).map(coach, range(16))) == 10
    with pytest.raises(AgentTestError, match="already has 10 suggestions"):
        sdk.recommend_tests("clinic")
    with asked_by(ASSISTANT):
        listed = sdk.review_suggestions("clinic")
        assert (len(listed.suggestions), size_of(listed) < 8000) == (10, True)
        assert sdk.review_suggestions("clinic", id=listed.suggestions[0].id).suggestions[0].test
    sdk.review_suggestions("clinic", "dismiss", listed.suggestions[0].id)
    assert len(sdk.recommend_tests("clinic").suggestions) == 1
    with pytest.raises(AgentTestError, match="already has 10 suggestions"):
        sdk.review_suggestions("clinic", "undo", listed.suggestions[0].id)


def test_a_model_reads_twenty_calls_and_only_true_quotes_and_valid_tests_are_kept(folder, sdk, models):
    clinic(folder)
    newest = [store(sdk, f"caller: Question number {n}") for n in range(25)][-1]
    ideas = [
        idea("Is there parking?", must_call=["teleport"]),
        idea("Can I come on Sunday?", call_id=newest, quote="question number 24"),
        idea("Can I come on a Sunday?"),
        idea("My crown fell out", call_id=newest, quote="I will sue you"),
        idea("What does whitening cost", call_id="call_made_up", quote="Question"),
        idea("One too many"),
    ]
    models.script("author", {"tests": ideas})
    added = sdk.recommend_tests("clinic").suggestions
    assert [(each.call_id, each.quote) for each in added] == [
        (newest, "question number 24"),
        (newest, None),
        (None, None),
    ]
    (request,) = models.asked("author")
    assert request["messages"][-1]["content"].count("<call>") == 20
    assert "No test makes the tool book fail." in tagged(request, "task")[0]["gaps"]


@pytest.mark.parametrize("answer", ["not JSON", {"tests": [idea("Hi", disposition="lost")]}])
def test_a_model_that_fails_is_not_taken_for_nothing_to_suggest(folder, sdk, models, answer):
    clinic(folder)
    models.script("author", answer)
    with pytest.raises(AgentTestError, match="Could not write tests"):
        sdk.recommend_tests("clinic")


def test_a_slow_model_leaves_a_run_to_follow(folder, sdk, models):
    clinic(folder)
    release = []

    async def slowly(body):
        while not release:
            await asyncio.sleep(0.01)
        return {"tests": [idea("Hello")]}

    models.script("author", slowly)
    run_id = sdk.recommend_tests("clinic", wait_seconds=0).run_id
    assert sdk.recommend_tests("clinic", wait_seconds=0).run_id == run_id
    release.append(True)
    sdk.get_run(run_id, 60)
    assert len(sdk.review_suggestions("clinic").suggestions) == 1


def test_coaching_gives_two_at_most_and_a_change_gives_one(folder, sdk, models):
    clinic(folder)
    call_id = store(sdk, "caller: Tuesday", "agent: Done.")
    ideas = [idea("Tuesday", quote="Done"), idea("Move my visit to the spring"), idea("Cancel everything")]
    models.script("author", {"tests": ideas})
    coached = sdk.coach_call(call_id, "Read the time back.").suggestions
    assert [(each.source, each.call_id, each.quote) for each in coached] == [
        ("coaching", call_id, "Done"),
        ("coaching", call_id, None),
    ]
    assert [each.source for each in sdk.guard_change("clinic", "It now reads the time back.").suggestions] == ["guard"]


def test_coaching_with_no_model_judges_the_call_by_the_note(folder, sdk):
    clinic(folder)
    call_id = store(sdk, "caller: Tuesday", tool("book", {"ok": True}), "agent: Done.")
    for (each,) in (
        sdk.coach_call(call_id, "Read the time back.").suggestions,
        sdk.guard_change("clinic", "Read the time back.", call_id).suggestions,
    ):
        assert (each.test["caller"]["script"], each.test["tools"]) == (
            ["Tuesday"],
            {"book": {"response": {"ok": True}}},
        )
        assert "Read the time back." in json.dumps(each.test["criteria"])
    assert sdk.coach_call(call_id, "Read the time back.").suggestions == []
    assert sdk.guard_change("clinic", "It offers Saturdays.").suggestions[0].test["caller"]["goal"]


def test_the_queue_works_on_postgresql(team):
    clinic(team)
    with AgentTest(team) as sdk:
        first = sdk.recommend_tests("clinic").suggestions[0]
        sdk.review_suggestions("clinic", "dismiss", first.id)
        sdk.review_suggestions("clinic", "undo", first.id)
        assert sdk.review_suggestions("clinic", "accept_all").summary == "Saved 3 of 3."


def test_a_keypad_with_no_end_key_and_an_empty_enum_get_their_suggestions(folder, sdk):
    parameters = {"type": "object", "properties": {"kind": {"enum": []}}, "required": ["kind"]}
    tools = [{"name": "book", "parameters": parameters}]
    folder.agent(prompt="You book.", tools=tools, keypad={"capture": True, "end_key": "none"})
    assert sdk.recommend_tests("clinic").suggestions[2].test["caller"]["script"][1:] == [{"keypad": "4821"}]
