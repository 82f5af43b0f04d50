import asyncio
import json
import socket
from urllib.parse import quote, quote_plus

import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from tests.support.agents import SAYS_OK, deploy, ok, only_call

NEVER_SAYS = {"type": "reply_contains", "none": True}


def spoken(call):
    return [(turn.speaker, turn.text) for turn in call.turns]


def test_an_agent_may_speak_first_reply_twice_and_not_reply(folder, sdk, serve):
    replies = {"": "Welcome", "twice": ["One", "Two OK"], "never": None}
    deploy(folder, serve(lambda body, _: {"reply": replies[body["message"]]}), speaks_first=True)
    folder.test("t", ["never", "twice"], checks=[*SAYS_OK, {"type": "finishes_within_turns", "turns": 1}])
    call = only_call(sdk)
    assert spoken(call) == [
        ("agent", "Welcome"),
        ("caller", "never"),
        ("caller", "twice"),
        ("agent", "One"),
        ("agent", "Two OK"),
    ]
    assert call.status == "passed"


def test_our_own_time_to_connect_is_not_the_agents_latency(folder, sdk, serve):
    async def slowly(host):
        await asyncio.sleep(1)
        return ["127.0.0.1"]

    folder.configure(allow={"hosts": ["localhost"]})
    sdk.runtime.network.resolver = slowly
    deploy(folder, serve(ok).replace("127.0.0.1", "localhost"))
    folder.test("t", checks=SAYS_OK)
    asked, reply = only_call(sdk).turns
    assert asked.end_ms - asked.start_ms >= 990
    assert reply.wait_ms == reply.start_ms - asked.end_ms


def test_silence_does_not_pass_a_check_of_absence(folder, sdk, serve):
    deploy(folder, serve(lambda *_: Response(status_code=204)))
    folder.test("t", checks=[{"type": "reply_contains", "text": "refund", "none": True}])
    call = only_call(sdk)
    assert (call.status, call.reason) == ("failed", "The agent never replied.")


def test_one_bad_conversation_costs_only_itself(folder, sdk, serve):
    deploy(folder, serve(lambda body, r: JSONResponse({}, 500) if body["message"] == "3" else ok(body, r)))
    for number in range(10):
        folder.test(f"t{number}", [str(number)], checks=SAYS_OK)
    run = sdk.run_suite("clinic")
    assert (run.status, run.counts, run.tests[0].test, run.tests[0].attempts[0].blame) == (
        "error",
        {"error": 1, "passed": 9},
        "t3",
        "agent",
    )


async def drip():
    while True:
        yield b" "
        await asyncio.sleep(0.05)


async def flood():
    for _ in range(2000):
        yield b" " * 100_000
        await asyncio.sleep(0)


async def reset():
    yield b'{"reply":'
    raise ConnectionResetError


@pytest.mark.parametrize(
    ("answer", "timeout", "blame", "said"),
    [
        (lambda: asyncio.sleep(3), 1.5, "agent", "did not answer within 1.5 s"),
        (lambda: StreamingResponse(drip()), 1.5, "agent", "did not finish its reply"),
        (lambda: StreamingResponse(flood()), 30, "agent", "sent over 10,000,000 bytes"),
        (lambda: StreamingResponse(reset()), 30, "line", "broke"),
        (lambda: JSONResponse({}, 429), 30, "agent", "HTTP 429"),
        (lambda: JSONResponse({}, 401), 30, "test", "HTTP 401"),
        (lambda: HTMLResponse("<h1>Hi</h1>"), 30, "agent", "did not answer in JSON"),
        (lambda: {"answer": "OK"}, 30, "test", "matched nothing"),
    ],
)
def test_an_agent_that_misbehaves_costs_only_its_own_attempt(folder, sdk, serve, answer, timeout, blame, said):
    deploy(folder, serve(lambda body, r: answer() if body["message"] == "bad" else ok(body, r)), timeout=timeout)
    folder.test("bad", ["bad"], checks=SAYS_OK)
    folder.test("good", checks=SAYS_OK)
    bad, good = sdk.run_suite("clinic").tests
    assert (bad.status, bad.attempts[0].blame, good.status) == ("error", blame, "passed")
    assert said in bad.attempts[0].reason


def test_a_dead_endpoint_and_a_bad_file_each_get_a_sentence(folder):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        deploy(folder, f"http://127.0.0.1:{closed.getsockname()[1]}")
        folder.test("t", checks=SAYS_OK)
        folder.write("agents/clinic/tests/bad.yaml", "name: 'open")
        done = folder.cli("run", "clinic")
    assert done.returncode == 2
    assert "Start the server, or correct the URL." in done.stdout
    assert "agents/clinic/tests/bad.yaml:1: this is not valid YAML" in done.stdout.replace(":2:", ":1:")


@pytest.mark.parametrize(
    ("model", "said"), [({}, "Set ANTHROPIC_API_KEY"), ({"model": "openai:gpt"}, "Set OPENAI_API_KEY")]
)
def test_a_missing_key_is_named(folder, sdk, model, said):
    folder.agent(prompt="x", **model)
    folder.test("t", checks=SAYS_OK)
    call = only_call(sdk)
    assert (call.status, call.blame) == ("error", "test")
    assert said in call.reason


@pytest.mark.parametrize(
    ("connection", "test", "status"),
    [
        ({}, {"checks": [{"type": "never_calls_tool", "tool": "refund"}]}, "invalid"),
        ({"tool_calls": "$.wrong"}, {"checks": [{"type": "never_calls_tool", "tool": "refund"}]}, "incomplete"),
        ({"tool_calls": "$.tool_calls"}, {"checks": [{"type": "never_calls_tool", "tool": "refund"}]}, "passed"),
        ({}, {"checks": SAYS_OK, "tools": {"book": {"response": {}}}}, "invalid"),
        ({"live_tools": True}, {"checks": SAYS_OK, "tools": {"book": {"response": {}}}}, "passed"),
        ({}, {}, "invalid"),
        ({}, {"script": [{"hang_up": True}], "checks": [NEVER_SAYS | {"text": "refund"}]}, "invalid"),
        ({}, {"variables": {"x": "OK"}, "checks": [NEVER_SAYS | {"text": "{{vars.x}}"}]}, "invalid"),
        ({}, {"checks": [NEVER_SAYS | {"text": "{{profil.name}}"}]}, "invalid"),
    ],
)
def test_what_cannot_be_seen_or_stubbed_never_passes(folder, sdk, serve, connection, test, status):
    deploy(folder, serve(ok), **connection)
    folder.test("t", **test)
    assert sdk.run_suite("clinic").status == status


def test_a_secret_goes_only_to_its_hosts_and_is_never_stored(folder, serve, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_TOKEN", "hunter2-hunter2")
    seen = []
    url = serve(lambda _, request: seen.append(request.headers["authorization"]) or {"reply": f"OK {seen[-1]}"})
    deploy(folder, url, headers={"authorization": "{{secret.TOKEN}}"})
    folder.test("t", checks=SAYS_OK)
    assert ("may not go to 127.0.0.1" in folder.cli("run", "clinic").stdout, seen) == (True, [])
    folder.configure(secrets={"TOKEN": ["127.0.0.1"]})
    assert (folder.cli("run", "clinic").returncode, seen) == (0, ["hunter2-hunter2"])
    assert not any(b"hunter2" in file.read_bytes() for file in (folder.root / ".agenttest").glob("*.db*"))


@pytest.mark.parametrize("escape", [str, quote, quote_plus, lambda text: quote(text, safe=""), json.dumps])
def test_a_secret_is_masked_however_it_was_escaped(sdk, escape):
    sdk.runtime.secrets.hide(secret := 's3cr3t/Va+lue"Z9x=', "KEY")
    assert sdk.runtime.secrets.mask(escape(secret)).strip('"') == "[secret KEY]"


def test_a_private_host_must_be_listed(folder, sdk, serve):
    folder.configure(allow={"hosts": []})
    deploy(folder, serve(lambda *_: pytest.fail("It was reached.")))
    folder.test("t", checks=SAYS_OK)
    assert "[allow] hosts" in only_call(sdk).reason
