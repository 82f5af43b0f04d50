import json
import signal
import socket
import subprocess
from pathlib import Path

import httpx2
import pytest

from agenttest_runtime.store import calls
from tests.support.folders import AGENTTEST
from tests.support.results import attempt, spoken_attempt, store_run


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "127.0.0.1.rebound.example"},
        {"host": "localhost:80@rebound.example"},
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors", "sec-fetch-dest": "audio"},
        {"sec-fetch-site": "same-site", "sec-fetch-mode": "navigate", "sec-fetch-dest": "iframe"},
    ],
)
def test_other_hosts_and_origins_are_refused(viewer, headers):
    for path in ("/", "/pulse"):
        response = httpx2.get(viewer + path, headers=headers)
        assert (response.status_code, "clinic" in response.text) == (403, False)


def test_its_own_pages_are_served_and_nothing_can_be_changed(viewer):
    response = httpx2.get(viewer, headers={"origin": viewer})
    assert "clinic" in response.text and "frame-ancestors 'none'" in response.headers["content-security-policy"]
    assert httpx2.get(viewer, headers={"host": "localhost:9000"}).status_code == 200
    assert httpx2.post(viewer).status_code == 405


@pytest.mark.parametrize("path", ["/runs/run_0", "/calls/call_0", "/agents/clinik", "/nothing", "/compare?after=run_0"])
def test_a_wrong_address_is_explained(viewer, path):
    response = httpx2.get(viewer + path)
    assert (response.status_code, "There is no" in response.text) == (404, True)


def test_a_call_opens_without_its_recording_and_without_a_grade(sdk, viewer):
    call, _ = spoken_attempt(sdk)
    calls.add(sdk.runtime.database, [calls.Finished(call, None, calls.Place("clinic"))])
    (sdk.workspace.root / call.recording.path).unlink()
    text = httpx2.get(f"{viewer}/calls/{call.id}").text
    assert "is no longer there" in text and "not graded" in text and "Bright Smiles" in text


def test_calls_are_filtered_and_paged(sdk, viewer):
    store_run(sdk, {"many": "P" * 60, "odd": [attempt("F", said="A walrus.")]})
    assert httpx2.get(f"{viewer}/calls?text=walrus").text.count('href="/calls/call_') == 1
    older = httpx2.get(f"{viewer}/calls").text.split('href="?')[1].split('"')[0]
    assert httpx2.get(f"{viewer}/calls?{older}").text.count('href="/calls/call_') == 11


def test_the_command_listens_on_loopback_only_and_stops_on_ctrl_c(folder):
    command = [*AGENTTEST, "view", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            url = httpx2.URL(json.loads(process.stdout.readline())["url"])
            assert "clinic" in httpx2.get(url).text
            if (table := Path("/proc/net/tcp")).exists():
                listening = {row[1] for row in map(str.split, table.read_text().splitlines()) if row[3] == "0A"}
                assert {each for each in listening if each.endswith(f":{url.port:04X}")} == {f"0100007F:{url.port:04X}"}
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_a_port_that_is_taken_is_one_sentence(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = folder.cli("view", "--port", str(taken.getsockname()[1]))
    assert (done.returncode, "is taken" in done.stderr) == (2, True)
