import pytest
from starlette.responses import PlainTextResponse, StreamingResponse

from agenttest_runtime.safety.approvals import ApprovalNeeded
from agenttest_sdk.surface import ASSISTANT, asked_by, size_of

WORDS = "Hi, how can I help?"
STREAM = [
    'data: {"type": "token", "v": {"text": "Hi, how"}}\n\n',
    'data: {"type": "token", "v": {"text": " can I help?"}}\n\n',
]


@pytest.mark.parametrize(
    ("answer", "proposed"),
    [
        ({"id": "a b c d", "query": "Hello", "data": {"answer": WORDS}}, {"reply": "$.data.answer"}),
        ({"message": "OK", "output": WORDS, "sources": [{"text": WORDS * 9}]}, {"reply": "$.output"}),
        ([{"recipient_id": "me", "text": WORDS}], {"reply": "$[*].text"}),
        ({"bot says": WORDS, "toolCalls": []}, {"reply": '$["bot says"]', "tool_calls": "$.toolCalls"}),
        ({"messages": [{"role": "user", "content": "Hello"}, {"content": WORDS}]}, {"reply": "$.messages[-1].content"}),
        ({"choices": [{"message": {"content": WORDS}}]}, {"format": "openai", "reply": "$.choices[0].message.content"}),
        (PlainTextResponse(WORDS), {"format": "text"}),
        (None, {"reply": "$.v.text"}),
    ],
)
def test_what_it_proposes_makes_the_connection_work(folder, serve, sdk, answer, proposed):
    url = serve(lambda body, request: answer or StreamingResponse(iter(STREAM), media_type="text/event-stream"))
    folder.agent(connections={"web": {"type": "http", "url": url}})
    report = sdk.check_setup("clinic")
    assert (report.status, report.proposed) == ("broken", proposed)
    folder.agent(connections={"web": {"type": "http", "url": url, **proposed}})
    report = sdk.check_setup("clinic")
    assert (report.status, report.proposed, report.transcript) == ("works", {}, ["caller: Hello", f"agent: {WORDS}"])


def test_an_assistant_gets_a_short_report_with_no_typed_in_key(folder, serve, sdk):
    url = serve(lambda body, request: {"reply": "é" * 50_000, "token": "private-token"})
    spec = {"url": url + "/?api_key=private-key", "headers": {"Authorization": "Bearer private-header"}}
    folder.agent(connections={"web": {"type": "http", "session": [{"url": url}] * 8, **spec}})
    with asked_by(ASSISTANT):
        report = sdk.check_setup("clinic")
    assert size_of(report) < 8000
    assert "private" not in report.model_dump_json()


def test_a_server_that_is_down(folder, sdk, free_port):
    folder.agent(connections={"web": {"type": "http", "url": f"http://127.0.0.1:{free_port}"}})
    report = sdk.check_setup("clinic")
    assert (report.status, report.blame) == ("broken", "line")
    assert "Start the server" in report.problem


def test_the_prompt_connection(folder, sdk, models):
    folder.agent(prompt="Help.")
    models.script("agent", WORDS)
    assert sdk.check_setup("clinic").transcript[-1] == f"agent: {WORDS}"


def test_nothing_is_dialled_unless_asked_and_approved(folder, sdk, serve, monkeypatch):
    pytest.importorskip("livekit.api")
    reached = []
    settings = {"URL": serve(lambda body, request: reached.append(1)), "API_KEY": "key", "API_SECRET": "s" * 32}
    for name, value in settings.items():
        monkeypatch.setenv(f"LIVEKIT_{name}", value)
    folder.agent(connections={"phone": {"type": "sip", "number": "+15555550100", "trunk": "ST_test"}})
    assert "[allow]" in sdk.check_setup("clinic", dial=True).problem
    folder.configure(allow={"numbers": ["+15555550100"], "sip": ["ST_test"]})
    assert sdk.check_setup("clinic").status == "not_dialled"
    with asked_by(ASSISTANT), pytest.raises(ApprovalNeeded, match="1 real call"):
        sdk.check_setup("clinic", dial=True)
    assert not reached
