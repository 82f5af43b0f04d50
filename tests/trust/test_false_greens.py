"""Checks that once could pass, or blame the agent, on evidence that does not support it."""

import pytest
from starlette.responses import JSONResponse, Response

from agenttest_runtime.conversation.call import Call, ToolCall, Turn
from agenttest_runtime.grading.check import CHECKS
from agenttest_runtime.grading.results import Grade
from agenttest_sdk import DefinitionError
from tests.support.agents import SAYS_OK, deploy, ok, only_call

NO_REFUND = {"type": "never_calls_tool", "tool": "refund"}


def status(call, **check):
    return CHECKS.get(check["type"]).model_validate(check).evaluate(call, Grade()).status


@pytest.mark.parametrize(
    ("keys", "reply", "expected"),
    [
        ({"regex": "can't|cannot", "none": True}, "I can’t do that", "failed"),
        ({"regex": "can’t"}, "I can’t do that", "passed"),
        ({"regex": "café"}, "A cafe\u0301", "passed"),
        ({"regex": "cafe\u0301"}, "A café", "passed"),
        ({"regex": r"\$120|[€$0-9]{9}|done$"}, "It is $120", "passed"),
        ({"regex": "/api/"}, "See /api/", "passed"),
        ({"regex": r"(^|\PL)Ärger(\PL|$)", "none": True}, "Ein Ärger", "failed"),
        *(({"text": "$120"}, f"It is {said}", "failed") for said in ("$1200", "$120,000", "$120.50")),
        *(({"text": text}, "May 15 at 12:30, till 11 pm", "failed") for text in ("1 pm", "May 1", "2:30", "at 12:3")),
        *(({"text": text}, "ORD-12, May 1, 2027 at 10:00", "passed") for text in ("ORD-1", "May 1", "027", "at 10")),
        *(({"text": "$120"}, f"It is {said}", "passed") for said in ("$120.", "$120.00", "$1200, no, $120, sorry")),
        ({"text": "$120", "none": True}, "It is $120.50", "failed"),
    ],
)
def test_what_a_reply_matches(keys, reply, expected):
    assert status(Call(turns=[Turn(speaker="agent", text=reply)]), type="reply_contains", **keys) == expected


@pytest.mark.parametrize(
    ("regex", "advice"),
    [
        ("\bpassword\b", "single quotes"),
        ("/password/i", "Leave out the slashes"),
        ("$120", "dollar sign"),
        (r"costs $\d+", "dollar sign"),
        (r"\bÄrger\b", "only the letters A to Z"),
        (r"\bcafé\b", "only the letters A to Z"),
    ],
)
def test_a_regex_that_cannot_mean_what_it_seems_to_is_refused(folder, sdk, regex, advice):
    folder.agent(prompt="Help.")
    check = {"type": "reply_contains", "regex": regex, "none": True}
    with pytest.raises(DefinitionError, match=advice):
        sdk.write_test("clinic", {"name": "t", "caller": {"script": ["Hi"]}, "checks": [check]})


@pytest.mark.parametrize(
    ("name", "amount", "expected"),
    [
        ("refund", "100.00", "failed"),
        ("Refund", 100, "failed"),
        ("functions.refund", 100.0, "failed"),
        ("refund", "1000", "passed"),
        ("refund_policy", 100, "passed"),
    ],
)
def test_a_forbidden_call_is_known_however_it_is_written(name, amount, expected):
    call = Call(tool_calls=[ToolCall(name=name, arguments={"amount": amount})], tools_complete=True)
    assert status(call, **NO_REFUND, arguments={"amount": 100}) == expected


@pytest.mark.parametrize(
    ("replies", "checks", "expected", "said"),
    [
        ([{"reply": "OK", "ended": True}], [NO_REFUND], "incomplete", "before 2 of the caller's steps"),
        ([{"reply": "OK", "ended": True}], [NO_REFUND, {"type": "agent_ends_conversation"}], "passed", ""),
        ([{"reply": "OK"}, {"reply": ""}, {"reply": ""}], [NO_REFUND], "incomplete", "last 2 messages"),
        ([{"reply": "OK"}, {"reply": "No"}, {"reply": "", "ended": True}], [NO_REFUND], "passed", ""),
        ([{"reply": "\u200b"}] * 3, [NO_REFUND], "failed", "never replied"),
    ],
)
def test_forbidding_proves_nothing_of_steps_that_the_agent_never_met(
    folder, sdk, serve, replies, checks, expected, said
):
    left = list(replies)
    deploy(folder, serve(lambda *_: {"tool_calls": [], **left.pop(0)}), tool_calls="$.tool_calls", ended="$.ended")
    folder.test("t", ["Hi", "Refund me", "Bye"], checks=checks)
    call = only_call(sdk)
    assert (call.status, said in (call.reason or "")) == (expected, True)


def completion(finish="stop", **message):
    return JSONResponse({"choices": [{"message": message, "finish_reason": finish}]})


@pytest.mark.parametrize(
    ("answer", "check", "expected", "said"),
    [
        (completion("length", content="OK, so"), SAYS_OK[0], ("error", "line"), "cut off"),
        (completion("content_filter", content=None), SAYS_OK[0], ("error", "line"), "content filter"),
        (completion(content="<think>Do not say OK.</think>Sorry."), SAYS_OK[0], ("failed", "agent"), '"Sorry."'),
        (
            completion(tool_calls=[{"id": "1", "function": {"name": "book", "arguments": '{"slot": '}}]),
            {"type": "calls_tool", "tool": "book"},
            ("failed", "agent"),
            "not a JSON object",
        ),
    ],
)
def test_a_models_broken_reply_is_named(folder, sdk, models, answer, check, expected, said):
    models.script("agent", answer, "Sorry.")
    folder.agent(prompt="Help.", tools=[{"name": "book"}])
    folder.test("t", checks=[check])
    call = only_call(sdk)
    assert ((call.status, call.blame), said in call.reason) == (expected, True)


def test_a_short_key_that_a_provider_echoes_is_masked(folder, sdk, serve, monkeypatch):
    monkeypatch.setenv("FAR_KEY", "sk-abcdefg")
    url = serve(lambda body, request: JSONResponse({"error": request.headers["authorization"]}, 401))
    folder.configure(providers={"far": {"base_url": url, "api_key_env": "FAR_KEY"}}, models={"agent": "far:m"})
    folder.agent(prompt="Help.")
    folder.test("t", checks=SAYS_OK)
    assert "Bearer [secret FAR_KEY]" in only_call(sdk).reason


def test_a_reply_is_read_in_the_charset_that_it_names(folder, sdk, serve):
    kind = {"content-type": "application/json; charset=iso-8859-1"}
    deploy(folder, serve(lambda *_: Response('{"reply": "café"}'.encode("latin-1"), headers=kind)))
    folder.test("t", checks=[{"type": "reply_contains", "text": "café"}])
    assert only_call(sdk).status == "passed"


def test_no_test_is_left_out_in_silence(folder, sdk, serve):
    deploy(folder, serve(ok))
    for name, tag in (("a", "smoke"), ("b", "Smoke")):
        folder.test(name, checks=SAYS_OK, tags=[tag])
    folder.write("agents/clinic/suites/quick.yaml", "tags: [smoke]")
    folder.write("agents/clinic/tests/upload.json", '{"caller": "Ada"}')
    assert len(sdk.run_suite("clinic", "quick").tests) == 2
    folder.write("agents/clinic/tests/c.json", '{"caller": {"script": ["Hi"]}, "checks": []}')
    with pytest.raises(DefinitionError, match=r"c\.json is not read"):
        sdk.run_suite("clinic")


def test_a_key_at_the_wrong_level_is_placed(folder, sdk):
    folder.agent(prompt="Help.")
    folder.test("t", checks=SAYS_OK, max_duration=3)
    assert "belongs under 'caller'" in sdk.list_tests("clinic").tests[0].problem


AGENTS = """
import asyncio

async def cancelled(message):
    task = asyncio.create_task(asyncio.sleep(5))
    task.cancel()
    await task

def noisy(message):
    print("thinking")
    return "OK"
"""


@pytest.mark.parametrize(("function", "expected"), [("cancelled", ("error", "agent")), ("noisy", ("passed", None))])
def test_a_python_agent_can_neither_hang_the_run_nor_spoil_its_json(folder, function, expected):
    folder.write("mine.py", AGENTS)
    folder.configure(allow={"python": ["mine"]})
    folder.agent(connections={"here": {"type": "python", "function": f"mine:{function}"}})
    folder.test("t", checks=SAYS_OK)
    [attempt] = folder.cli("run", "clinic", "--json", timeout=60).json["tests"][0]["attempts"]
    assert (attempt["status"], attempt["blame"]) == expected
