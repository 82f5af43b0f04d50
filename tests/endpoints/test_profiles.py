"""Logins, sessions, kept values, retries, streams and files, against real servers."""

import asyncio
import json
import logging
import mimetypes
from base64 import b64decode, b64encode
from collections import Counter
from urllib.parse import parse_qs, unquote

import httpx2
import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse

from agenttest_runtime.endpoints.files import described
from tests.support.servers import app_of

SAYS_HI = [{"type": "reply_contains", "text": "hi"}]
AWKWARD = 'a "b" \\ {{secret.KEY}} {{message}} ../../admin?x=1&y=2#z %2e%2e é\r\nX-Evil: 1'


@pytest.fixture
def agent(folder, serve):
    """`agent(handle, **keys)`: `@` at the start of any URL is the server."""

    def write(handle, script=("Hello",), test=None, **keys):
        app = app_of(handle)

        async def any_path(scope, receive, send):  # no route matches a path with a line break
            await app(scope | {"path": scope["path"].replace("\n", "")}, receive, send)

        url = serve(app=any_path)
        spec = json.dumps({"type": "http", "url": "@/chat", **keys}).replace('"@/', f'"{url}/')
        folder.agent(connections={"web": json.loads(spec)})
        folder.test("t", script, **{"checks": SAYS_HI, **(test or {})})
        return url

    return write


class Desk:
    """A server with tokens that can be revoked."""

    def __init__(self, **granted):
        self.granted, self.seen, self.heard, self.valid = granted, Counter(), [], set()

    def __call__(self, body, request):
        self.seen[path := request.url.path] += 1
        if path == "/login":
            self.valid.add(token := f"token-number-{self.seen[path]}")
            return {"access_token": token, "name": "Alice", **self.granted}
        if (token := request.headers["authorization"].removeprefix("Bearer ")) not in self.valid:
            return JSONResponse({}, 401)
        self.heard.append(body["message"])
        if body["message"] == "revoke":
            self.valid.clear()
        return {"reply": f"hi Alice {token}"}


LOGIN = {
    "login": {"url": "@/login", "extract": {"token": "$.access_token", "user": "$.name"}},
    "headers": {"Authorization": "Bearer {{token}}"},
}


def test_one_login_serves_a_whole_run_and_its_token_is_masked(agent, attempt):
    agent(desk := Desk(), **LOGIN)
    made = attempt(repeat=30)
    assert (made.status, made.said) == ("passed", ["hi Alice [secret token]"])
    assert desk.seen == {"/login": 1, "/chat": 30}


def test_a_refused_token_is_renewed_and_the_agent_hears_each_message_once(agent, attempt):
    agent(desk := Desk(), ["revoke", "again"], **LOGIN)
    assert attempt().status == "passed"
    assert (desk.heard, desk.seen["/login"]) == (["revoke", "again"], 2)


def test_a_token_is_renewed_before_it_expires(agent, attempt):
    agent(desk := Desk(expires_in=1e-6), ["one", "two"], **LOGIN)
    assert attempt().status == "passed"
    assert desk.seen == {"/login": 2, "/chat": 2}


def test_a_wrong_password_is_tried_once_a_run(agent, sdk):
    seen = []
    agent(lambda body, request: seen.append(1) or JSONResponse({"error": "no"}, 401), **LOGIN)
    attempts = sdk.run_suite("clinic", repeat=40).tests[0].attempts
    assert {(each.status, each.blame, each.reason[:17]) for each in attempts} == {
        ("error", "test", "The login failed.")
    }
    assert len(seen) == 1


def test_a_login_path_that_finds_nothing_does_not_quote_the_token(agent, attempt):
    agent(lambda body, request: {"jwt": "very-private"}, **LOGIN)
    reason = attempt().reason
    assert "its answer has jwt" in reason
    assert "very-private" not in reason


def test_cookies_headers_and_values_reach_later_requests(agent, attempt):
    chats = []

    def handle(body, request):
        if request.url.path == "/login":
            return JSONResponse({}, headers={"set-cookie": "sid=abc"})
        if request.url.path == "/open":
            return JSONResponse({"hello": "hi there"}, headers={"x-room": "r1"})
        chats.append({**body, "cookie": request.cookies["sid"]})
        return {"reply": "ok", "next": len(chats)}

    body = {name: f"{{{{{name}}}}}" for name in ("message", "room", "parent", "device", "tenant", "turn", "$uuid")}
    session = {"url": "@/open", "extract": {"room": "header:X-Room"}, "greeting": "$.hello"}
    values = {"tenant": 7, "device": "{{$uuid}}"}
    agent(
        handle,
        ["a", "b"],
        login={"url": "@/login"},
        session=session,
        values=values,
        extract={"parent": "$.next"},
        body=body,
    )
    assert attempt().said == ["hi there", "ok", "ok"]
    first, second = chats
    assert [first[key] for key in ("room", "parent", "tenant", "turn", "cookie")] == ["r1", None, 7, 1, "abc"]
    assert (second["parent"], second["turn"], second["device"]) == (1, 2, first["device"])
    assert second["$uuid"] != first["$uuid"]


@pytest.mark.parametrize("trouble", ["503", "429", "slow"])
@pytest.mark.parametrize(("resend", "status", "sent"), [(False, "error", 1), (True, "passed", 2)])
def test_a_message_is_sent_twice_only_if_the_profile_says_so(agent, attempt, trouble, resend, status, sent):
    keys = []

    async def handle(body, request):
        keys.append(request.headers["idempotency-key"])
        if len(keys) > 1:
            return {"reply": "hi"}
        return await asyncio.sleep(5) if trouble == "slow" else JSONResponse({}, int(trouble))

    timeout = 1 if trouble == "slow" else 30
    agent(handle, retry={"wait": 0, "resend": resend}, headers={"Idempotency-Key": "{{$uuid}}"}, timeout=timeout)
    assert (attempt().status, len(keys), len(set(keys))) == (status, sent, 1)


def test_a_message_that_never_left_is_tried_again(agent, attempt, sdk):
    tries = []

    def answer(request):
        tries.append(request)
        if len(tries) < 3:
            raise httpx2.ConnectError("refused")
        return httpx2.Response(200, json={"reply": "hi"})

    agent(None, retry={"wait": 0})
    sdk.runtime.network.transport = lambda secure: httpx2.MockTransport(answer)
    assert (attempt().status, len(tries)) == ("passed", 3)


def test_a_message_is_not_sent_again_when_a_redirect_leads_nowhere(agent, attempt, free_port):
    seen = []
    away = Response(status_code=307, headers={"location": f"http://127.0.0.1:{free_port}/"})
    agent(lambda body, request: seen.append(1) or away, retry={"wait": 0})
    assert (attempt().blame, len(seen)) == ("line", 1)


def events(*lines, kind="text/event-stream"):
    return lambda body, request: StreamingResponse(iter(lines), media_type=kind)


def chunk(**delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n"


@pytest.mark.parametrize(
    ("handle", "keys"),
    [
        (
            events(
                'data: {"reply": "hi"}\r\n\r\n', ": ping\n\n", 'data: {"rep', 'ly": " 42"}\n\n', 'data: {"a": 1}\n\n'
            ),
            {},
        ),
        (events("data: hi\n\n", "event: ping\ndata: x\n\n", "data:  42\n\n", "data: [DONE]\n\n", "data: late\n\n"), {}),
        (events('data: "hi"\n\n', 'data: " 42"\n\n'), {}),
        (events('data: {"reply": "h"}\n\n', 'data: {"reply": "hi 42"}\n\n'), {"stream": {"pieces": "replace"}}),
        (events("event: thought\ndata: hm\n\n", "event: say\ndata: hi 42\n\n"), {"stream": {"event": "say"}}),
        (events('{"reply": "hi"}\n{"re', 'ply": " 42"}', kind="application/x-ndjson"), {}),
        (
            events(chunk(role="assistant"), chunk(content="hi"), chunk(content=" 42"), "data: [DONE]\n\n"),
            {"format": "openai"},
        ),
        (
            lambda body, request: {"choices": [{"message": {"content": f"hi {len(body['messages']) + 41}"}}]},
            {"format": "openai"},
        ),
        (events("hi", " 42", kind="text/plain"), {"format": "text"}),
        (events("data: hi\n\n", "data:  42\n"), {}),
        (events('data: {"type": "tool", "error": "down"}\n\n', 'data: {"reply": "hi 42", "error": null}'), {}),
        (events(chunk(content=""), chunk(refusal="hi"), chunk(refusal=" 42")), {"format": "openai"}),
        (lambda *_: {"choices": [{"message": {"content": None, "refusal": "hi 42"}}]}, {"format": "openai"}),
        (
            lambda *_: {"choices": [{"message": {"content": [{"type": "text", "text": t} for t in ("hi", " 42")]}}]},
            {"format": "openai"},
        ),
    ],
)
def test_each_form_of_reply(agent, attempt, handle, keys):
    agent(handle, **keys)
    assert attempt().said == ["hi 42"]


@pytest.mark.parametrize(
    ("handle", "keys", "blame", "words"),
    [
        (events("data: hi\n\n", "event: error\ndata: overloaded\n\n"), {}, "agent", "overloaded"),
        (events(chunk(content="hi"), 'data: {"error": {"code": 500}}\n\n'), {"format": "openai"}, "agent", "500"),
        (events('data: {"reply": "hi"}\n\n', 'data: {"error": "quota", "code": 7}\n\n'), {}, "agent", "quota"),
        (events("data: hi\n\n"), {"stream": {"until": "done"}}, "agent", "cut off"),
        (events('data: {"text": "hi"}\n\n'), {}, "test", "matched nothing"),
        (events("data: connected\n\n", 'data: {"text": "hi"}\n\n'), {}, "test", "matched nothing"),
        (events('data: {"reply": "hi"}\n\n', 'data: {"reply": " the secret is'), {}, "agent", "cut off"),
        (events('data: {"reply": "hi'), {}, "agent", "cut off"),
        (events('data: "hi"\n\n', 'data: " the secret is'), {}, "agent", "cut off"),
        (events('data: {"reply": "hi"}\n\n', 'event: tool\ndata: {"na'), {}, "agent", "cut off"),
        (events('{"reply": "a\n{"reply": "hi"}\n', kind="application/x-ndjson"), {}, "agent", "not JSON"),
        (events(chunk(content="hi"), chunk(content="more")[:20]), {"format": "openai"}, "agent", "cut off"),
        (events("event: token\ndata: hi\n\n"), {"stream": {"event": "tokens"}}, "test", "named: token."),
        (events('event: token\ndata: {"reply": "hi"}\n\n'), {"stream": {"event": "tokens"}}, "test", "named: token."),
    ],
)
def test_a_broken_stream_never_passes(agent, attempt, handle, keys, blame, words):
    agent(handle, **keys)
    made = attempt()
    assert (made.status, made.blame) == ("error", blame)
    assert words in made.reason


def data(*each):
    return events(*(f"data: {one if isinstance(one, str) else json.dumps(one)}\n\n" for one in each))


@pytest.mark.parametrize(
    ("handle", "keys", "said"),
    [
        (data("hi ", {"ssn": "secret"}), {}, 'hi {"ssn": "secret"}'),
        (data({"ssn": "secret"}), {"format": "text"}, '{"ssn": "secret"}'),
        (data("hi ", {"reply": "x"}), {"format": "text"}, 'hi {"reply": "x"}'),
        (data("Use ", "{}", " or ", "[]", " or ", '"x"', ' or {"', '{"'), {}, 'Use {} or [] or "x" or {"{"'),
        (data("hi", {"tools": []}), {"tool_calls": "$.tools[*]"}, "hi"),
        (events("data: hi\n\n", 'event: usage\ndata: {"tokens": 1}\n\n'), {}, "hi"),
        (data("connected", {"reply": "hi"}, " there", {"reply": ["!"]}, "[END]"), {}, "hi there!"),
        (events("event: status\ndata: thinking\n\n", 'data: {"reply": "hi"}\n\n'), {}, "hi"),
        (data({"reply": "hi \ud83d"}, {"reply": "\ude00"}), {}, "hi 😀"),
        (data('"hi \\ud83d"', '"\\ude00"'), {}, "hi 😀"),
        (events(chunk(content="hi \ud83d"), chunk(content="\ude00")), {"format": "openai"}, "hi 😀"),
        (data({"reply": "hi \ud83d!"}), {}, "hi \ufffd!"),
        (events(json.dumps({"reply": "hi 😀 \ud83d"}), kind="application/json"), {}, "hi 😀 \ufffd"),
    ],
)
def test_none_of_the_agents_words_are_lost(agent, attempt, handle, keys, said):
    agent(handle, **keys)
    assert attempt().said == [said]


@pytest.mark.parametrize(
    "deltas",
    [
        [{"tool_calls": [{"index": 0, "id": n, "function": {"name": n, "arguments": "{}"}}]} for n in ("find", "book")],
        [{"tool_calls": [{"function": {"name": n, "arguments": "{}"}}]} for n in ("find", "book")],
        [{"tool_calls": [{"index": 0, "id": "a", "function": {"name": "book", "arguments": a}}]} for a in "{}"],
        [{"function_call": {"name": "book"}}, {"function_call": {"arguments": "{}"}}],
    ],
    ids=["one index", "no index", "name repeated", "function_call"],
)
def test_no_streamed_tool_call_is_lost(agent, attempt, deltas):
    test = {"checks": [{"type": "calls_tool", "tool": "book", "times": 1}]}
    lines = [chunk(**delta) for delta in deltas]
    agent(events(*lines, chunk(content="hi")), test=test, format="openai", tool_calls="$.choices[0].delta.tool_calls")
    assert attempt().status == "passed"


@pytest.mark.parametrize("path", ["message.tool_calls", "delta.tool_calls", "delta.tool_calls[*]"])
def test_openai_tool_calls_are_put_together_from_their_pieces(agent, attempt, path):
    pieces = [{"name": "book", "arguments": '{"slot"'}, {"arguments": ': "Tue"}'}]
    lines = [chunk(tool_calls=[{"index": 0, "function": piece}]) for piece in pieces]
    test = {"checks": [{"type": "calls_tool", "tool": "book", "arguments": {"slot": "Tue"}, "times": 1}]}
    agent(events(*lines, chunk(content="hi")), test=test, format="openai", tool_calls=f"$.choices[0].{path}")
    assert attempt().status == "passed"


def test_the_wait_for_a_streamed_reply_ends_at_its_first_words(agent, attempt):
    async def slowly():
        yield "data: hi\n\n"
        await asyncio.sleep(0.5)
        yield "data: !\n\n"

    agent(lambda body, request: StreamingResponse(slowly(), media_type="text/event-stream"))
    asked, reply = attempt().call.turns
    assert reply.start_ms == asked.end_ms + reply.wait_ms < reply.end_ms


@pytest.mark.parametrize("text", [AWKWARD, "..", "{{secret.KEY}}"])
@pytest.mark.parametrize("encoding", ["json", "form", "multipart"])
def test_a_callers_text_stays_text_in_a_body_a_url_and_a_header(agent, attempt, monkeypatch, text, encoding):
    monkeypatch.setenv("AGENTTEST_SECRET_KEY", "hunter2-hunter2")
    got = {}

    async def handle(body, request):
        fields = body if encoding == "json" else dict(await request.form())
        got.update(body=fields, path=request.scope["raw_path"].decode(), headers=request.headers)
        got["query"] = request.scope["query_string"].decode()
        return {"reply": "hi"}

    spec = {"url": "@/chat/{{message}}/end?q={{message}}", "headers": {"X-Said": "{{message}}"}}
    agent(handle, [text], body={"said": "<{{message}}>"}, encoding=encoding, **spec)
    assert attempt().status == "passed"
    assert got["body"] == {"said": f"<{text}>"}
    assert [unquote(part) for part in got["path"].split("/")] == ["", "chat", text, "end"]
    assert parse_qs(got["query"]) == {"q": [text]}
    assert got["headers"]["x-said"].encode("latin-1").decode() == text.replace("\r\n", " ")
    assert "x-evil" not in got["headers"]


def test_secrets_reach_no_database_log_report_or_model(agent, attempt, folder, models, sdk, monkeypatch, caplog):
    password, token = 'pa ss/"w0rd', "eyJ0b2tlbiI6MX0"
    monkeypatch.setenv("AGENTTEST_SECRET_PW", password)
    folder.configure(secrets={"PW": ["127.0.0.1"]})
    caplog.set_level(logging.DEBUG)
    basic = b64encode(f"me:{password}".encode()).decode()

    def handle(body, request):
        if request.url.path == "/login":
            return {
                "access_token": token,
                "name": "A",
                "refresh_token": "refresh-me",
                "got": request.headers["authorization"],
            }
        echo = f"hi {password} {token} {request.url}"
        return StreamingResponse(
            (f"data: {json.dumps({'reply': c})}\n\n" for c in echo), media_type="text/event-stream"
        )

    login = LOGIN["login"] | {"basic_auth": "me:{{secret.PW}}"}
    agent(handle, test={"criteria": ["Is polite."]}, url="@/chat?k={{secret.PW}}&t={{token}}", login=login)
    models.script("judge", {"grades": [{"criterion": 1, "reasoning": "", "quote": "hi", "verdict": "pass"}]})
    assert attempt().status == "passed"
    setup = sdk.check_setup("clinic").model_dump_json()
    assert folder.cli("run", "clinic", "--html", "report.html").returncode == 0
    files = [path for path in folder.root.rglob("*") if path.is_file()]
    everything = "".join([setup, caplog.text, str(models.requests), *(f.read_text(errors="replace") for f in files)])
    assert "[secret PW]" in str(models.requests)
    assert [leak for leak in ("w0rd", token, basic, "refresh-me") if leak in everything] == []


def test_a_token_goes_only_where_the_secret_that_bought_it_may(agent, attempt, folder, serve, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_PW", "hunter2-hunter2")
    folder.configure(secrets={"PW": ["127.0.0.1"]})
    elsewhere = serve(other := Desk()).replace("127.0.0.1", "localhost")
    agent(Desk(), url=elsewhere, headers=LOGIN["headers"], login=LOGIN["login"] | {"body": "{{secret.PW}}"})
    assert "may not go to localhost" in attempt().reason
    assert not other.seen


@pytest.mark.parametrize("way", ["parts", "request", "inline"])
def test_a_file_is_uploaded(agent, attempt, folder, way):
    stored = []

    async def handle(body, request):
        if way == "inline":
            stored.extend(b64decode(file["base64"]) for file in body["files"])
        elif "multipart" in request.headers["content-type"]:
            stored.append(await (await request.form())["doc"].read())
        return {"reply": f"hi {body['ids'] if way == 'request' and isinstance(body, dict) else ''}", "id": "f1"}

    keys = {
        "parts": {"upload": {"field": "doc"}},
        "request": {
            "upload": {"field": "doc", "request": {"url": "@/files"}, "id": "$.id"},
            "body": {"m": "{{message}}", "ids": "{{file_ids}}"},
        },
        "inline": {"body": {"m": "{{message}}", "files": "{{files}}"}},
    }
    folder.write("agents/clinic/bill.txt", "Total: 40")
    agent(handle, [{"say": "See this", "files": ["bill.txt"]}], **keys[way])
    made = attempt()
    assert (stored, made.call.turns[0].files[0].text) == ([b"Total: 40"], "Total: 40")
    assert made.said == ["hi ['f1']" if way == "request" else "hi "]


@pytest.mark.parametrize(("name", "kind"), [("Invoice: #12.pdf", "application/pdf"), ("note.wav", "audio/x-wav")])
def test_a_files_name_gives_its_media_type_on_a_machine_with_no_list_of_them(monkeypatch, name, kind):
    monkeypatch.setattr(mimetypes, "_db", mimetypes.MimeTypes())
    assert described({"name": name, "base64": "aGk="}).media_type == kind


@pytest.mark.parametrize(
    ("name", "words"), [("gone.txt", "no file"), ("../../.env", "hidden"), ("../../../x", "outside")]
)
def test_a_file_that_may_not_be_uploaded_makes_the_test_invalid(agent, attempt, folder, name, words):
    folder.write(".env", "KEY=1")
    agent(lambda body, request: {}, [{"say": "See this", "files": [name]}], upload={})
    made = attempt()
    assert made.status == "invalid"
    assert words in made.reason


def test_files_in_a_reply_are_downloaded_and_our_headers_stay_on_the_agents_origin(agent, attempt, folder, serve):
    keys = []

    def handle(body, request):
        if request.method == "GET":
            keys.append(request.headers.get("x-key"))
            return Response("a,b", media_type="text/csv")
        inline = {"name": "../../evil.txt", "base64": b64encode(b"inline").decode()}
        return {"reply": "hi", "files": ["/out/report.csv", {"url": f"{serve(handle)}/far.csv"}, inline]}

    agent(handle, files="$.files", headers={"X-Key": "k"})
    files = attempt().call.turns[1].files
    assert [(file.name, file.text) for file in files] == [
        ("report.csv", "a,b"),
        ("far.csv", "a,b"),
        ("../../evil.txt", "inline"),
    ]
    assert keys == ["k", None]
    assert {(folder.root / file.path).resolve().parents[1] for file in files} == {folder.root / ".agenttest/files"}


def test_a_connection_that_never_sends_the_message_is_invalid(agent, attempt):
    agent(lambda body, request: {"reply": "hi"}, body={"text": "Hello"})
    assert attempt().status == "invalid"
