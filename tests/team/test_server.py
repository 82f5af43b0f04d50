import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette

from agenttest_sdk import AgentTest, AgentTestError, DefinitionError, NotAllowedError, NotFoundError
from agenttest_sdk.operation import OPERATIONS
from tests.support.agents import SAYS_OK, deploy, ok
from tests.support.folders import Folder
from tests.support.limits import quickly
from tests.support.processes import running

HELLO = {"name": "Hello", "caller": {"script": ["Hi"]}, "checks": SAYS_OK}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("shared"))
    tokens = {"AGENTTEST_TOKEN": "ada, full", "AGENTTEST_READ_TOKEN": "reader"}
    with running(folder, "mcp", "--http", "--port", "0", "--toolset", "all", **tokens) as (server,):
        folder.url = server.ready["url"]
        yield folder


def test_the_remote_client_has_the_same_results_and_errors(shared, serve):
    deploy(shared, serve(ok))
    with AgentTest(url=shared.url, token="full") as remote, AgentTest(shared) as local:
        remote.write_test("clinic", HELLO, overwrite=True)
        run = remote.run_suite("clinic")
        call_id = run.tests[0].attempts[0].call_id
        assert (run.status, run, remote.get_call(call_id)) == (
            "passed",
            local.get_run(run.run_id),
            local.get_call(call_id),
        )
        with pytest.raises(NotFoundError, match="Did you mean 'clinic'"):
            remote.list_tests("clinik")
        with pytest.raises(DefinitionError, match="already exists"):
            remote.write_test("clinic", HELLO)


def test_too_large_a_file_or_request_is_refused_quickly(shared, tmp_path):
    with (tmp_path / "long.wav").open("wb") as file:
        file.truncate(2_000_000_001)
    with AgentTest(url=shared.url, token="full") as remote:
        with quickly(), pytest.raises(DefinitionError, match="over 2,000,000,000 bytes"):
            remote.import_calls("clinic", [tmp_path / "long.wav"])
        with quickly(), pytest.raises(AgentTestError, match="413"):
            remote.write_agent("clinic", {"prompt": "x" * 8_000_000})


def test_files_are_uploaded(shared, serve, tmp_path):
    deploy(shared, serve(ok))
    (tmp_path / "é 1.txt").write_text("Caller: Hello there\nAgent: Uploaded words\n")
    with AgentTest(url=shared.url, token="full") as remote:
        (imported,) = remote.import_calls(agent="clinic", paths=[str(tmp_path)]).calls
        assert remote.get_call(imported.call_id).turns[1].text == "Uploaded words"


@pytest.mark.parametrize(("token", "status"), [(None, 401), ("wrong", 401), ("reader", 403)])
def test_a_missing_wrong_or_read_only_token_changes_nothing(shared, token, status):
    before = sorted(shared.root.glob("agents/**/*"))
    headers = {"authorization": f"Bearer {token}"} if token else {}
    with httpx2.Client(base_url=shared.url.removesuffix("/mcp"), headers=headers) as http:
        changing = [name for name, operation in OPERATIONS.items() if not operation.effects.read_only]
        assert {http.post(f"/api/operations/{name}", json={}).status_code for name in changing} == {status}
        assert http.put("/api/uploads/a/b.txt", content=b"x").status_code == status
        assert (http.post("/mcp", json={}).status_code == 401) == (status == 401)
    with AgentTest(url=shared.url, token=token) as remote, pytest.raises(NotAllowedError):
        remote.write_agent("new", {"prompt": "x"})
    assert sorted(shared.root.glob("agents/**/*")) == before


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("token", ["ada", "reader"])
async def test_over_mcp_a_read_only_token_only_reads(shared, mode, token):
    async with (
        httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(shared.url, http_client=http), mode=mode) as assistant,
    ):
        assert not (await assistant.call_tool("list_agents", {})).is_error
        written = await assistant.call_tool("write_agent", {"agent": token + mode, "definition": {"prompt": "x"}})
    assert written.is_error == (token == "reader") != (shared.root / "agents" / (token + mode)).exists()


def test_other_hosts_origins_and_places_are_refused(shared):
    with httpx2.Client(base_url=shared.url.removesuffix("/mcp"), headers={"authorization": "Bearer full"}) as http:
        for route in ("/mcp", "/api/operations/list_agents"):
            assert http.post(route, json={}, headers={"host": "other.example"}).status_code == 421
            assert http.post(route, json={}, headers={"origin": "https://other.example"}).status_code == 403
        assert http.put("/api/uploads/a/%2E%2E/%2E%2E/%2E%2E/new.toml", content=b"x").status_code == 403


def test_it_refuses_to_listen_beyond_loopback_without_a_token(folder):
    done = folder.cli("mcp", "--http", "--host", "0.0.0.0", "--port", "0")
    assert (done.returncode, "AGENTTEST_TOKEN" in done.stderr) == (2, True)


def test_a_wrong_url_gets_a_sentence(serve):
    with AgentTest(url=serve(app=Starlette())) as remote, pytest.raises(AgentTestError, match="Check the URL"):
        remote.list_agents()


def test_a_recording_is_uploaded_with_every_transcript_that_a_local_client_would_find(shared, tmp_path):
    deploy(shared, "http://127.0.0.1/never-reached")
    names = {"x.stereo.wav", "x.stereo.wav.txt", "x.transcript.json"}
    for name in {*names, "y.txt"}:
        (tmp_path / name).touch()
    with AgentTest(url=shared.url, token="full") as remote, pytest.raises(NotFoundError):
        remote.compare_runs("run_0", path=tmp_path / "x.stereo.wav")  # any operation that takes a file
    (uploaded,) = shared.root.glob(".agenttest/uploads/*/x.stereo.wav")
    assert {file.name for file in uploaded.parent.iterdir()} == names
