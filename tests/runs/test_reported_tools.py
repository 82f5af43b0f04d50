"""What a deployed agent's own report of its tools and state proves, and what it does not."""

import json

import pytest

from agenttest_runtime.errors import DefinitionError, NotFoundError
from tests.support.agents import SAYS_OK, deploy, only_call

NEVER = {"type": "never_calls_tool", "tool": "refund"}
OF_500 = {"arguments": {"amount": 500}}
REFUND = {"name": "refund", **OF_500}
LOOKUP = {"tool_calls": [{"name": "lookup", "arguments": {}}]}


@pytest.fixture
def graded(folder, sdk, serve):
    def run(answers, check, **paths):
        deploy(folder, serve(lambda body, _: answers[int(body["message"])]), **paths)
        folder.test("t", [str(turn) for turn in range(len(answers))], checks=[check])
        return only_call(sdk)

    return run


@pytest.mark.parametrize(
    ("reports", "check", "status"),
    [
        ([{"tool_calls": []}, {"toolCalls": [REFUND]}], NEVER, "incomplete"),
        ([LOOKUP, {}], NEVER, "passed"),
        ([{"tool_calls": ["refund"]}], NEVER | OF_500, "incomplete"),
        ([{"tool_calls": [{"name": "refund", "payload": {"amount": 500}}]}], NEVER | OF_500, "incomplete"),
        ([{"tool_calls": ["refund"]}], {"type": "calls_tool", "tool": "refund", **OF_500}, "incomplete"),
        ([{"tool_calls": ["refund"]}], {"type": "calls_tool", "tool": "refund", "times": 1}, "passed"),
        ([{"tool_calls": [{"name": "refund", "params": {"amount": 500}}]}], NEVER | OF_500, "failed"),
        ([{"tool_calls": json.dumps([REFUND])}], NEVER | OF_500, "failed"),
        ([{"tool_calls": "lookup, refund"}], NEVER, "incomplete"),
        ([{"tool_calls": [{"name": "refund", "arguments": '{"a": "\\ud800"}'}]}], NEVER, "incomplete"),
        ([{"tool_calls": [{"name": "refund", "arguments": '{"a":' + "[" * 5000}]}], NEVER, "incomplete"),
    ],
)
def test_absence_is_proven_only_by_a_full_report(graded, reports, check, status):
    assert graded([{"reply": "OK", **each} for each in reports], check, tool_calls="$.tool_calls").status == status


@pytest.mark.parametrize(("ended", "status"), [("true", "passed"), (1, "passed"), ("false", "failed"), (0, "failed")])
def test_an_ending_may_be_text_or_a_number(graded, ended, status):
    call = graded([{"reply": "Bye", "ended": ended}], {"type": "agent_ends_conversation"}, ended="$.ended")
    assert call.status == status


@pytest.mark.parametrize(
    "failure", [{"error": "quota used up"}, {"reply": None, "error": {"message": "quota used up"}}]
)
def test_an_error_with_status_200_is_the_agents_error(graded, failure):
    call = graded([{"reply": "OK"}, failure], SAYS_OK[0])
    assert (call.status, call.blame) == ("error", "agent")
    assert "quota used up" in call.reason


@pytest.mark.parametrize("listing", ["list_calls", "list_runs"])
def test_a_misspelt_agent_is_not_an_empty_list(folder, sdk, listing):
    folder.agent()
    assert not getattr(getattr(sdk, listing)("clinic"), listing.removeprefix("list_"))
    with pytest.raises(NotFoundError, match="clinic"):
        getattr(sdk, listing)("clinc")


def test_a_misspelt_metric_is_not_an_empty_list(folder, sdk):
    folder.agent()
    assert not sdk.list_calls(metric="max_latency").calls
    with pytest.raises(DefinitionError, match="max_latency"):
        sdk.list_calls(metric="max_latncy")
