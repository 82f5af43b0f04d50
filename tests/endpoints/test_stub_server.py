"""A deployed agent whose tools point to the stub server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp import Client

from agenttest_runtime.safety.network import ssl_context
from agenttest_runtime.store import calls
from agenttest_sdk import AgentTest

SCHEMA = {"type": "object", "properties": {"slot": {"type": "string"}}, "required": ["slot"]}
BOOKS = {"type": "calls_tool", "tool": "book", "arguments": {"slot": "Tue"}, "times": 1}
NEVER = {"type": "never_calls_tool", "tool": "book"}
NUMBER = "+15555550123"


@pytest.fixture
def stubs(folder, free_port):
    folder.configure(listen={"stub_server": f"127.0.0.1:{free_port}"})
    return f"http://127.0.0.1:{free_port}"


@pytest.fixture
def agent(folder, serve, stubs):
    """`agent(act)`: the agent replies with what `await act(client, body)` gives."""

    def write(act, **keys):
        async def handle(body, request):
            async with httpx2.AsyncClient(base_url=stubs, verify=ssl_context(), trust_env=False, timeout=30) as client:
                said = await act(client, body)
            return said if isinstance(said, dict) else {"reply": getattr(said, "text", said)}

        body = {"message": "{{message}}", "id": "{{conversation_id}}", "url": "{{stub_url}}"}
        spec = {"type": "http", "url": serve(handle), "stub_server": True, "body": body, **keys}
        folder.agent(tools=[{"name": "book", "parameters": SCHEMA}], connections={"staging": spec})

    return write


def vapi(_):
    asked = [{"id": "c1", "function": {"name": "book", "arguments": {"slot": "Tue"}}}]
    return {"message": {"type": "tool-calls", "toolCallList": asked, "call": {"customer": {"number": NUMBER}}}}


@pytest.mark.parametrize(
    "act",
    [
        lambda http, body: http.post("/tools/book", json={"slot": "Tue"}, headers={"X-Conversation-Id": body["id"]}),
        lambda http, body: http.post(body["url"] + "/tools/book", data={"slot": "Tue"}),
        lambda http, body: http.get("/tools/book", params={"slot": "Tue", "conversation_id": body["id"]}),
        lambda http, body: http.post("/tools/book", json={"slot": "Tue", "conversation_id": body["id"]}),
        lambda http, body: http.post(
            "/tools/book", json={"slot": "Tue"}, headers={"X-Caller-Number": "(555) 555-0123"}
        ),
        lambda http, body: http.post("/tools/book", json={"args": {"slot": "Tue"}, "call": {"from_number": NUMBER}}),
        lambda http, body: http.post("/tools/any", json=vapi(body)),
    ],
    ids=["header", "path", "query", "body", "number", "retell", "vapi"],
)
def test_each_way_of_naming_the_conversation(agent, folder, attempt, act):
    agent(act)
    checks = [BOOKS, {"type": "reply_contains", "text": "confirmed"}]
    folder.test("t", caller={"number": NUMBER}, tools={"book": {"response": "confirmed"}}, checks=checks)
    made = attempt()
    assert made.status == "passed", made.reason
    assert [(c.arguments, c.mode, c.turn) for c in made.call.tool_calls] == [({"slot": "Tue"}, "stubbed", 1)]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_mcp_the_agent_sees_its_own_schema_and_the_stubs_answer(agent, folder, attempt, mode):
    async def act(http, body):
        async with Client(body["url"] + "/mcp", mode=mode) as mcp:
            assert [tool.input_schema for tool in (await mcp.list_tools()).tools] == [SCHEMA]
            good, bad = [await mcp.call_tool("book", {"slot": slot}) for slot in ("Tue", "Sun")]
        return f"{good.structured_content} {bad.is_error} {bad.content[0].text}"

    agent(act)
    stub = {"response": {"ok": True}, "when": [{"arguments": {"slot": "Sun"}, "error": "Closed"}]}
    folder.test("t", tools={"book": stub}, checks=[BOOKS])
    made = attempt()
    assert (made.status, made.said) == ("passed", ["{'ok': True} True Closed"])


def test_conversations_at_once_each_have_their_own_place_in_a_sequence(agent, folder, sdk):
    everyone = asyncio.Barrier(10)

    async def act(http, body):
        await everyone.wait()
        return await http.post(body["url"] + "/tools/book")

    agent(act)
    checks = [{"type": "reply_contains", "text": "second"}, {"type": "reply_contains", "text": "third", "none": True}]
    folder.test("t", ["a", "b"], tools={"book": {"responses": ["first", "second", "third"]}}, checks=checks)
    assert sdk.run_suite("clinic", repeat=10).attempts_passed == 10


@pytest.mark.parametrize("options", [{}, {"params": {"conversation_id": "other"}}, {"content": b"[not json"}])
def test_a_call_that_matches_no_test_is_an_error_and_never_a_pass(agent, folder, attempt, options):
    agent(lambda http, body: http.post("/tools/book", **options))
    folder.test("t", checks=[NEVER])
    made = attempt()
    assert (made.status, made.blame) == ("error", "test")
    assert "could not match a call of book" in made.reason
    assert "error" in made.said[0]


def over_mcp(http, url, arguments, headers=None, **more):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "book", "arguments": arguments}}
    return http.post(url, json=message | more, headers=headers or {"accept": "application/json, text/event-stream"})


@pytest.mark.parametrize(
    "act",
    [
        lambda http, body: http.post(body["url"] + "/tools/book/", json={"slot": "Tue"}),
        lambda http, body: http.post(body["url"] + "//tools/book", json={"slot": "Tue"}),
        lambda http, body: over_mcp(http, body["url"] + "/mcp/", {"slot": "Tue"}),
        lambda http, body: over_mcp(http, body["url"] + "/mcp", '{"slot": "Tue"}'),
    ],
)
def test_a_call_that_can_mean_only_one_thing_is_served(agent, folder, attempt, act):
    agent(act)
    folder.test("t", tools={"book": {"response": "confirmed"}}, checks=[BOOKS])
    made = attempt()
    assert made.status == "passed" and "confirmed" in made.said[0]


@pytest.mark.parametrize(
    ("act", "named"),
    [
        (lambda http, body: http.post(body["url"] + "/tools/book/123"), "POST /tools/book/123"),
        (lambda http, body: http.get(body["url"] + "/book"), "GET /book"),
        (lambda http, body: http.post(body["url"]), "POST / "),
        (lambda http, body: http.post("/"), "POST / "),
        (lambda http, body: http.post(body["url"] + "/tools/a", json={"message": {"toolCallList": 1}}), "no name"),
        (lambda http, body: http.post(body["url"] + "/mcp", json=[{"method": "tools/call"}]), "POST /mcp"),
        (lambda http, body: over_mcp(http, body["url"] + "/mcp", "Tue"), "book at /mcp"),
        (lambda http, body: over_mcp(http, body["url"] + "/mcp", {}, {"accept": "text/html"}), "book at /mcp"),
        (lambda http, body: over_mcp(http, body["url"] + "/mcp", {}, method="tool/call"), "book at /mcp"),
    ],
)
def test_a_request_that_is_not_served_is_an_error_that_names_it(agent, folder, attempt, act, named):
    agent(act)
    folder.test("t", checks=[NEVER])
    made = attempt()
    assert (made.status, made.blame) == ("error", "test")
    assert named in made.reason


def test_an_unserved_path_costs_only_its_own_conversation_and_a_probe_costs_none(agent, folder, sdk):
    both = asyncio.Barrier(2)

    async def act(http, body):
        await both.wait()
        await http.post(body["url"] + "/tools/look")
        await http.get(body["url"] + body["message"])
        await both.wait()
        return "Done"

    agent(act)
    folder.test("lost", ["/book"], checks=[NEVER])
    folder.test("probes", ["/.well-known/oauth-protected-resource"], checks=[NEVER])
    attempts = {test.test: test.attempts[0] for test in sdk.run_suite("clinic").tests}
    assert (attempts["lost"].status, attempts["probes"].status) == ("incomplete", "passed")
    assert "GET /book" in attempts["lost"].reason


def test_a_body_or_a_number_of_calls_past_the_limit_is_an_error(agent, folder, attempt):
    async def loops(http, body):
        for _ in range(1001):
            answer = await http.post(body["url"] + "/tools/book", json={"slot": "Tue"})
        return answer

    folder.test("t", checks=[NEVER])
    large = {"slot": "x" * 1_000_000}
    for act, said in [
        (lambda http, body: http.post(body["url"] + "/tools/book", json=large), "at most 1,000,000 bytes"),
        (loops, "over 1,000 tool calls"),
    ]:
        agent(act)
        made = attempt()
        assert made.status == "error" and said in made.reason


def test_a_late_call_from_a_finished_conversation_costs_the_next_nothing(agent, folder, sdk):
    urls = []

    async def act(http, body):
        urls.append(body["url"])
        return str((await http.post(urls[0] + "/tools/book")).status_code) if len(urls) > 1 else "404"

    agent(act)
    folder.test("t", checks=[NEVER, {"type": "reply_contains", "text": "404"}])
    assert sdk.run_suite("clinic", repeat=2, concurrency=1).status == "passed"


def test_a_call_that_the_agent_also_reports_counts_once(agent, folder, attempt):
    async def act(http, body):
        await http.post(body["url"] + "/tools/book", json={"slot": "Tue"})
        return {"reply": "ok", "tools": [{"name": "book", "arguments": {"slot": "Tue"}}, "think"]}

    agent(act, tool_calls="$.tools")
    folder.test("t", checks=[BOOKS])
    assert [(made.name, made.mode) for made in attempt().call.tool_calls] == [
        ("book", "stubbed"),
        ("think", "observed"),
    ]


def test_a_stubbed_tool_that_ran_elsewhere_is_an_error_and_never_a_pass(agent, folder, attempt):
    reported = {"reply": "ok", "tools": [{"name": "book", "arguments": {"slot": "Tue"}}]}
    agent(lambda http, body: asyncio.sleep(0, reported), tool_calls="$.tools")
    folder.test("t", tools={"book": {"response": "confirmed"}}, checks=[BOOKS])
    made = attempt()
    assert (made.status, made.blame, made.call.touched_real) == ("error", "test", True)
    assert "never reached its stub" in made.reason


def test_two_clients_take_turns_with_the_port(agent, folder):
    agent(lambda http, body: http.post(body["url"] + "/tools/book", json={"slot": "Tue"}))
    folder.test("t", tools={"book": {"delay": 0.4}}, checks=[BOOKS])

    def run(build):
        with AgentTest(folder) as client:
            return client.run_suite("clinic", build=build).status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, "ab")) == ["passed", "passed"]


def test_a_port_that_another_program_has_is_named(agent, folder, serve, attempt):
    agent(lambda http, body: asyncio.sleep(0, "hi"))
    folder.configure(listen={"stub_server": serve(lambda body, request: {}).removeprefix("http://")})
    folder.test("t", checks=[NEVER])
    assert "the port is in use" in attempt().reason


def test_a_tool_is_never_called_for_real(agent, folder, attempt):
    agent(None)
    folder.test("t", tools={"book": {"call_for_real": True}}, checks=[BOOKS])
    assert attempt().status == "invalid"


def test_audio_calls_from_one_number_are_kept_apart(folder, stubs, sdk):
    streams = pytest.importorskip("tests.support.stream_agent")
    reply = streams.speech("Booked.")

    async def behave(stream):
        await stream.queue(reply)
        await stream.caller_stops(0.2)
        async with httpx2.AsyncClient(verify=ssl_context(), trust_env=False) as http:
            await http.post(f"{stubs}/tools/book", json={"slot": "Tue"}, headers={"X-Caller-Number": NUMBER})
        await stream.say(reply)

    with streams.stream_agent(behave) as url:
        folder.agent(connections={"phone": {"type": "stream", "url": url, "stub_server": True}})
        folder.test("t", [{"keypad": "1"}], caller={"number": NUMBER}, tools={"book": {"response": 1}}, checks=[BOOKS])
        run = sdk.run_suite("clinic", repeat=2)
    # The calls' verdicts are left aside, since a busy machine voids a call's timing.
    held = calls.get_many(sdk.runtime.database, [each.call_id for each in run.tests[0].attempts])
    assert [[(made.name, made.result) for made in each.call.tool_calls] for each in held] == [[("book", 1)]] * 2
    assert all(each.call.tools_complete for each in held)


def test_a_login_token_that_the_agent_passes_to_a_tool_is_not_stored(folder, stubs, serve, sdk):
    async def handle(body, request):
        if request.url.path == "/login":
            return {"token": "token-from-the-login"}
        async with httpx2.AsyncClient(verify=ssl_context()) as http:
            await http.post(body["url"] + "/tools/book", json={"as": body["token"]})
        return {"reply": "Done"}

    url = serve(handle)
    login = {"url": f"{url}/login", "extract": {"token": "$.token"}}
    body = {"message": "{{message}}", "url": "{{stub_url}}", "token": "{{token}}"}
    folder.agent(connections={"web": {"type": "http", "url": url, "login": login, "body": body, "stub_server": True}})
    folder.test("t", checks=[{"type": "calls_tool", "tool": "book"}])
    call = sdk.get_call(sdk.run_suite("clinic").tests[0].attempts[0].call_id)
    assert (call.status, call.tool_calls[0].arguments) == ("passed", {"as": "[secret token]"})
    talk = sdk.talk("clinic", say="Hello")
    assert [each.text for each in talk.events if "[secret token]" in each.text]
    sdk.talk(call_id=talk.call_id, say="Again", end=True)
    assert [made.arguments for made in sdk.get_call(talk.call_id).tool_calls] == [{"as": "[secret token]"}] * 2
