"""Postman collections and cURL commands. Nothing that is imported is ever sent anywhere but to our own server."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.endpoints.curl import from_curl, to_curl
from agenttest_sdk import AgentTestError
from tests.support.folders import ROOT, shared_data

CHAT = {"type": "http", "method": "POST", "url": "https://bot.example/chat"}


def script(*lines):
    return [{"listen": "test", "script": {"exec": list(lines)}}]


def post(name, path, body, **keys):
    request = {"method": "POST", "url": {"raw": "{{base}}" + path}, "body": {"mode": "raw", "raw": body}}
    return {"name": name, "request": request | keys.pop("request", {}), **keys}


COLLECTION = {
    "auth": {"type": "bearer", "bearer": [{"key": "token", "value": "{{jwt}}"}]},
    "variable": [{"key": "user", "value": 'A "B"'}, {"key": "jwt", "value": "stale-token"}, {"key": "n", "value": 2}],
    "item": [
        post(
            "Sign in",
            "/login",
            '{"user": "{{user}}", "password": "typed-password"}',
            request={"auth": {"type": "noauth"}},
            event=script("const data = pm.response.json();", 'pm.environment.set("jwt", data.auth.token);'),
        ),
        {
            "name": "Threads",
            "item": [
                post("New", "/threads", "", event=script("pm.collectionVariables.set('tid', pm.response.json().id)")),
                post("Send", "/threads/{{tid}}", '{\n "text": "Hi", // a sample\n "n": {{n}}, "u": "http://x"}'),
            ],
        },
    ],
}


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("chatbot", {"question": "{{message}}", "session_id": "{{conversation_id}}"}),
        ("newman-bom", {"text": "{{message}}"}),
        ("newman-sample", {"text": "{{message}}"}),
    ],
)
def test_public_collections_import_with_every_one_of_their_requests(sdk, name, body):
    path = shared_data("postman") / f"{name}.postman_collection.json"
    assert sdk.import_endpoint("bot", [str(path)]).connection["body"] == body
    for item in json.loads(path.read_text(encoding="utf-8-sig"))["item"]:
        for request in item.get("item", [item]):
            imported = sdk.import_endpoint("bot", [str(path)], request=request["name"], overwrite=True)
            assert imported.connection["method"] == request["request"]["method"]


def test_a_collection_with_a_login_and_a_session_works_once_imported(folder, sdk, serve, monkeypatch):
    seen = []

    def handle(body, request):
        seen.append((request.url.path, request.headers.get("authorization"), body))
        return {"auth": {"token": "fresh-token"}, "id": 7, "reply": "Hi"}

    environment = {"values": [{"key": "base", "value": serve(handle), "enabled": True}]}
    paths = [folder.write(f"{n}.json", json.dumps(data).encode()) for n, data in enumerate((environment, COLLECTION))]
    imported = sdk.import_endpoint("bot", list(map(str, paths)))
    assert 'Set AGENTTEST_SECRET_PASSWORD, and add PASSWORD = ["127.0.0.1"]' in " ".join(imported.notes)
    written = (folder.root / imported.path).read_text()
    assert "typed-password" not in written
    assert "stale-token" not in written
    monkeypatch.setenv("AGENTTEST_SECRET_PASSWORD", "real-password")
    folder.configure(secrets={"PASSWORD": ["127.0.0.1"]})
    assert sdk.check_setup("bot").status == "works"
    assert seen == [
        ("/login", None, {"user": 'A "B"', "password": "real-password"}),
        ("/threads", "Bearer fresh-token", b""),
        ("/threads/7", "Bearer fresh-token", {"text": "Hello", "n": 2, "u": "http://x"}),
    ]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "$ curl -sSXPOST https://bot.example/chat \\\r\n"
            """ -H 'Authorization: Bearer sk-1' -d '{"query": "a\\nb"}' | jq""",
            {"headers": {"Authorization": "Bearer {{secret.TOKEN}}"}, "body": {"query": "{{message}}"}},
        ),
        (
            "curl 'https://bot.example/chat' -H 'sec-ch-ua: x'"
            """ --data-raw $'{"text":"it\\'s","tone":"é"}' --compressed""",
            {"body": {"text": "{{message}}", "tone": "é"}},
        ),
        (
            """curl -u me:pw --url=https://bot.example/chat -d msg=hi --data-urlencode 'sender=a b'""",
            {
                "basic_auth": "me:{{secret.PASSWORD}}",
                "body": {"msg": "{{message}}", "sender": "{{conversation_id}}"},
                "encoding": "form",
            },
        ),
        (
            "curl -G https://bot.example/chat -d q=hi -d api_key=abc",
            {"method": "GET", "url": "https://bot.example/chat?q={{message}}&api_key={{secret.API_KEY}}"},
        ),
        (
            "curl https://bot.example/chat -F message=hi -F doc=@a.pdf",
            {"body": {"message": "{{message}}"}, "encoding": "multipart", "upload": {"field": "doc"}},
        ),
        (
            'curl https://bot.example/chat -H "X-Key: $MY_KEY"'
            """ --json '{"messages": [{"role": "user", "content": "x"}]}'""",
            {"headers": {"X-Key": "{{secret.MY_KEY}}"}, "body": {"messages": "{{history}}"}},
        ),
    ],
)
def test_a_curl_command(sdk, command, expected):
    assert sdk.import_endpoint("bot", curl=command).connection == CHAT | expected


@given(st.text(st.characters(codec="utf-8")))
def test_any_text_survives_a_curl_command(text):
    request = HttpRequest(url="https://bot.example/", body={"message": "{{message}}", "note": text})
    assert from_curl(to_curl(request)).connection["body"] == request.body


def test_credentials_typed_into_an_endpoints_json_are_not_written(folder, sdk):
    login = {"url": "https://bot.example/login", "body": {"password": "hunter2"}, "basic_auth": "{{secret.PAIR}}"}
    given = {"url": "https://bot.example/chat", "headers": {"Authorization": "Bearer typed-key"}, "login": login}
    made = sdk.import_endpoint("bot", [str(folder.write("in.json", json.dumps(given).encode()))]).connection
    assert made["headers"] == {"Authorization": "Bearer {{secret.TOKEN}}"}
    assert made["login"] == [login | {"body": {"password": "{{secret.PASSWORD}}"}}]


@pytest.mark.parametrize("form", ["postman", "json"])
def test_an_export_imports_as_the_same_connection(folder, sdk, form):
    folder.write("agents/desk/agent.yaml", (ROOT / "examples/fastapi_agent/agents/desk/agent.yaml").read_bytes())
    path = folder.write("out.json", sdk.export_endpoint("desk", format=form).text.encode())
    sdk.import_endpoint("desk", [str(path)], via="copy")
    connections = sdk.workspace.bundle("desk").agent.connections
    assert connections["copy"].model_dump() == connections["local"].model_dump()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"{cut", "not valid JSON"),
        (b'{"item": []}', "no requests"),
        (b'{"item": [3]}', "not laid out"),
        (b"[1]", "not laid out"),
        (b'{"requests": []}', "v1"),
        ("curl x".encode("utf-16"), "UTF-8"),
        (b"curl x\ncurl y", "several"),
        (b"wget x", "not a cURL"),
        (b"curl 'x", "never closed"),
        (b"curl x -d @body.json", "in a file"),
    ],
)
def test_a_file_that_cannot_be_imported_changes_nothing(folder, sdk, content, words):
    with pytest.raises(AgentTestError, match=words):
        sdk.import_endpoint("bot", [str(folder.write("in.json", content))])
    assert not (folder.root / "agents").exists()


def test_an_import_keeps_the_agents_comments_and_other_connections(folder, sdk):
    file = folder.write(
        "agents/bot/agent.yaml", "# Mine\nconnections:\n  http: {type: http, url: 'http://a.example'}\n"
    )
    with pytest.raises(AgentTestError, match="overwrite"):
        sdk.import_endpoint("bot", curl="curl b.example -d q=1")
    sdk.import_endpoint("bot", curl="curl b.example -d q=1", via="other")
    assert file.read_text().startswith("# Mine\nconnections:\n  http: {type: http, url: 'http://a.example'}\n  other:")
