import json
import shlex
import sys

import pytest
from starlette.responses import PlainTextResponse

from tests.support.servers import uses

SCHEMA = {"type": "object", "properties": dict.fromkeys("abc", {"type": "string"}), "required": list("abc")}  # noqa: RUF024


@pytest.fixture
def real(serve):
    hits = []

    def handle(body, request):
        hits.append((request.url.path, dict(request.query_params), body))
        return PlainTextResponse("down", 503) if "down" in request.url.path else {"charged": True}

    return serve(handle), hits


def results(call):
    return [made.result if made.error is None else f"error: {made.error}" for made in call.tool_calls]


def test_tools_are_stubbed_by_default_and_keep_their_schema(play, models, real):
    agent = {"tools": [{"name": "charge_card", "parameters": SCHEMA, "http": {"url": real[0]}}]}
    for stubs, expected in (({}, {}), ({"charge_card": {"response": [1]}}, [1])):
        call = play(uses("charge_card", a="1"), "Done.", agent=agent, tools=stubs)
        assert (results(call), call.tool_calls[0].mode, call.touched_real) == ([expected], "stubbed", False)
        offered = {tool["function"]["name"]: tool["function"] for tool in models.requests[-1]["tools"]}
        assert offered["charge_card"]["parameters"] == SCHEMA
    assert real[1] == []


def test_a_misspelt_stub_is_invalid_and_nothing_runs(play, models, real):
    agent = {"tools": [{"name": "charge_card", "http": {"url": real[0]}}]}
    call = play(uses("charge_card"), agent=agent, tools={"charge_crad": {"response": {}}})
    assert (call.status, call.blame, models.requests, real[1]) == ("invalid", "test", [], [])
    assert "Did you mean 'charge_card'" in call.reason


def test_a_stub_answers_in_sequence_by_arguments_with_an_error_and_after_a_delay(play, models):
    stub = {"responses": [1, 2], "when": [{"arguments": {"day": "Sun"}, "error": "Closed.", "delay": 0.2}]}
    calls = [uses("slots", day=day) for day in ("Mon", "Sun", "Tue", "Wed")]
    call = play(*calls, "Done.", agent={"tools": [{"name": "slots"}]}, tools={"slots": stub})
    assert results(call) == [1, "error: Closed.", 2, 2]
    assert call.tool_calls[1].duration_ms >= 190
    assert [m["content"] for m in models.requests[-1]["messages"] if m["role"] == "tool"][:2] == [
        "1",
        '{"error": "Closed."}',
    ]


def test_call_for_real_makes_the_request(play, real):
    url, hits = real
    tools = [
        {"name": "charge", "http": {"url": url + "/pay/{{id}}?from={{sys.telephony.ani}}"}},
        {"name": "look", "http": {"method": "GET", "url": url + "/down"}},
    ]
    stubs = {name: {"call_for_real": True} for name in ("charge", "look")}
    answers = uses("charge", id="a b", sum=5), uses("look", q="x&y"), "Done."
    call = play(*answers, agent={"tools": tools}, tools=stubs, caller={"number": "+15555550123"})
    assert hits == [("/pay/a b", {"from": "+15555550123"}, {"sum": 5}), ("/down", {"q": "x&y"}, b"")]
    assert (results(call), call.touched_real) == ([{"charged": True}, "error: HTTP 503: down"], True)


def test_saving_warns_of_a_real_tool_that_may_change_data(folder, sdk):
    tools = [{"name": name, "http": {"method": name.upper(), "url": "https://a.example"}} for name in ("get", "post")]
    folder.agent("billing", prompt="Bill.", tools=tools)
    folder.agent(prompt="Help.", tools=[*tools, {"name": "billing", "agent": "billing"}])

    def warning(*real):
        stubs = {name: {"call_for_real": True} for name in real}
        test = {"name": "t", "caller": {"script": ["Hi"]}, "criteria": ["Is kind"], "tools": stubs}
        return sdk.write_test("clinic", test, overwrite=True).warning

    assert warning("get", "billing__get", "get_current_time") is None
    assert "real data through post, billing__post." in warning("get", "post", "billing__post")


def test_end_call_sets_the_disposition_and_stops_the_script(play):
    answers = uses("end_call", disposition="nonsense"), uses("end_call", "Bye.", disposition="booked")
    checks = [{"type": "ends_with_disposition", "disposition": "booked"}, {"type": "agent_ends_conversation"}]
    call = play(*answers, agent={"dispositions": ["booked"]}, script=["One", "Two"], checks=checks)
    assert (call.status, call.end_reason, [turn.text for turn in call.turns]) == (
        "passed",
        "agent_hangup",
        ["One", "Bye."],
    )


@pytest.mark.parametrize(
    ("answer", "stubs", "end"),
    [
        (uses("transfer_to_external", destination="desk"), {}, "handed_off"),
        (uses("transfer_to_external", destination="desk"), {"transfer_to_external": {"error": "Busy."}}, "completed"),
        (uses("transfer_to_external", destination="made-up"), {}, "completed"),
        (uses("transfer_to_voice_agent", agent="billing"), {}, "handed_off"),
        (uses("transfer_to_voice_agent", agent="unpublished"), {}, "completed"),
        (uses("survey"), {}, "handed_off"),
    ],
)
def test_a_handoff_ends_the_test_unless_it_is_refused(play, folder, sdk, answer, stubs, end):
    for name in ("billing", "unpublished"):
        folder.agent(name, prompt="x")
    sdk.publish_agent("billing")
    transfers = {"external": {"desk": "+15555550100"}, "agents": ["billing", "unpublished"]}
    call = play(
        answer, "Sorry.", agent={"transfers": transfers, "tools": [{"name": "survey", "workflow": "s"}]}, tools=stubs
    )
    assert call.end_reason == end


def test_a_consulted_agent_runs_and_its_tools_are_stubbed(play, folder, models, real):
    folder.agent(
        "billing", prompt="Bills.", model="fake:billing", tools=[{"name": "lookup_invoice", "http": {"url": real[0]}}]
    )
    models.script("billing", uses("lookup_invoice", n=7), lambda body: f"It is {body['messages'][-1]['content']}.")
    call = play(
        uses("billing", question="Invoice 7?"),
        "Done.",
        agent={"tools": [{"name": "billing", "agent": "billing"}]},
        tools={"billing__lookup_invoice": {"response": 40}},
        checks=[{"type": "calls_tool", "tool": "billing__lookup_invoice", "arguments": {"n": 7}}],
    )
    assert (call.status, results(call), real[1]) == ("passed", [40, {"answer": "It is 40."}], [])
    assert [turn.text for turn in call.turns] == ["Hello", "Done."]


def test_knowledge_is_searched(play, folder):
    folder.write(
        "agents/clinic/kb/faq.md", "# Parking\nWe park cars behind the building.\n# Insurance\nWe take Delta.\n"
    )
    call = play(uses("search_knowledge_base", query='where "parking" OR (x'), "Done.", agent={"knowledge": ["kb"]})
    assert results(call) == [
        {"results": [{"source": "kb/faq.md", "text": "# Parking\nWe park cars behind the building."}]}
    ]


@pytest.mark.parametrize(
    ("caller", "wording", "listed"),
    [({}, "Type it.", ["code"]), ({"number": "+15555550123"}, "Key it in.", ["code", "spell"])],
)
def test_skills_use_call_wording_only_with_a_caller_number(play, folder, models, caller, wording, listed):
    folder.write(
        "agents/clinic/skills/code.md",
        b"---\r\ndescription: Codes\r\n---\r\nAsk.\r\n## Call\r\nKey it in.\r\n## Chat\r\nType it.\r\n",
    )
    folder.write("agents/clinic/skills/spell/SKILL.md", "# Spelling\n## Call\nRead it back.\n")
    call = play(uses("skills", name="code"), "Done.", agent={"skills": ["skills"]}, caller=caller)
    assert results(call) == [{"instructions": f"Ask.\n{wording}"}]
    skills = next(tool["function"] for tool in models.requests[0]["tools"] if tool["function"]["name"] == "skills")
    assert skills["parameters"]["properties"]["name"]["enum"] == listed


def test_the_clock_is_stubbed_unless_called_for_real(play):
    answers, agent = (uses("get_current_time"), "Done."), {"timezone": "Asia/Tokyo"}
    assert results(play(*answers, agent=agent)) == [{}]
    assert results(play(*answers, agent=agent, tools={"get_current_time": {"call_for_real": True}}))[0][
        "time"
    ].endswith("+09:00")


def test_unknown_tools_and_malformed_arguments_go_back_to_the_model(play):
    broken = {"content": None, "tool_calls": [{"id": "1", "function": {"name": "end_call", "arguments": "{oops"}}]}
    call = play(uses("invented"), broken, "Done.")
    assert [made.error[:17] for made in call.tool_calls] == ["There is no tool ", "The arguments are"]
    assert call.end_reason == "completed"


def test_an_agent_that_only_calls_tools_is_stopped(play):
    call = play(uses("get_current_time"))
    assert (call.status, call.blame, len(call.tool_calls)) == ("error", "agent", 50)


CRM = """
from pathlib import Path
from mcp.server import MCPServer

server = MCPServer("crm")

@server.tool()
def find(name: str) -> str:
    Path("ran").touch()
    return name.upper()

server.run()
"""


def test_a_tool_with_no_request_cannot_be_called_for_real_however_often_the_test_repeats(play):
    call = play("Done.", agent={"tools": [{"name": "book"}]}, tools={"book": {"call_for_real": True}}, repeat=2)
    assert (call.status, "no `http` request" in call.reason) == ("invalid", True)


def test_tools_of_an_mcp_server(play, folder):
    command = [sys.executable, str(folder.write("crm.py", CRM))]
    agent, answers = {"mcp_servers": {"crm": {"command": command}}}, (uses("find", name="ada"), "Done.")
    assert "[allow] commands" in play(*answers, agent=agent).reason
    folder.configure(allow={"commands": [shlex.join(command)]})
    assert play(*answers, agent=agent, tools={"fnid": {"response": 1}}).status == "invalid"
    assert results(play(*answers, agent=agent, tools={"find": {"response": 1}})) == [1]
    assert not (folder.root / "ran").exists()
    assert "ADA" in json.dumps(results(play(*answers, agent=agent, tools={"find": {"call_for_real": True}})))
