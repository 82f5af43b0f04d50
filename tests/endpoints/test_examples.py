"""Each example runs as it is, but for its ports."""

import runpy
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from agenttest_runtime.store import calls
from tests.support.folders import ROOT
from tests.support.servers import uses


@pytest.fixture
def example(folder, serve, free_port, monkeypatch):
    def copy(name):
        shutil.copytree(ROOT / "examples" / name, folder.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
        monkeypatch.setenv("TOOLS_URL", f"http://127.0.0.1:{free_port}/tools")
        url = serve(app=runpy.run_path(str(folder.root / "app.py"), run_name="app")["app"])
        for file in [*folder.root.rglob("*.yaml"), folder.root / "agenttest.toml"]:
            file.write_text(file.read_text().replace("http://127.0.0.1:8000", url).replace("8765", str(free_port)))

    return copy


def test_an_agent_with_login_session_and_streaming(example, folder, sdk, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_DESK_PASSWORD", "open-sesame")
    example("fastapi_agent")
    report = sdk.check_setup("desk")
    assert (report.status, [each.phase for each in report.exchanges]) == ("works", ["login", "session", "chat"])
    assert sdk.run_suite("desk").attempts_passed == 3
    command = [sys.executable, "-m", "pytest", "-q", "-n", "2", "-p", "xdist", "-p", "agenttest_sdk.pytest_plugin"]
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    done = subprocess.run(command, cwd=folder.root, capture_output=True, text=True, timeout=120)
    assert "2 passed" in done.stdout, done.stdout


def test_a_livekit_agent_with_a_handoff(folder, models, module, attempt):
    pytest.importorskip("livekit.agents")
    shutil.copytree(ROOT / "examples/livekit_handoff", folder.root, dirs_exist_ok=True)
    folder.configure(allow={"python": ["bank"]})
    models.script("agent", uses("transfer_to_billing"), uses("charge_card", dollars=40), "Paid. Your receipt is R-77.")
    made = attempt("bank")
    assert made.status == "passed", made.reason
    assert made.said == [
        "Harbour Bank, how can I help?",
        "Billing here. How much would you like to pay?",
        "Paid. Your receipt is R-77.",
    ]
    assert "R-77" in models.asked("agent")[-1]["messages"][-1]["content"]
    assert made.call.usage.requests == 3


def test_validation_against_an_order_service(example, sdk):
    example("order_validation")
    assert sdk.dry_run_validation("shop", variables={"order_id": "ORD-1001"}).ok
    stale, fresh = sdk.run_suite("shop").tests
    assert (fresh.variant, fresh.status, stale.variant, stale.status) == ("row=1", "passed", "row=2", "failed")
    assert stale.attempts[0].reason == 'The agent stated "$12.99" for order_total, but order_lookup has 8.99.'


def test_the_stub_server_with_25_conversations_at_once(example, folder, sdk):
    example("stub_server")
    test = folder.root / "agents/travel/tests/gives-the-gate.yaml"
    test.write_text(test.read_text().replace("delay: 1", "delay: 2"))
    run = sdk.run_suite("travel", concurrency=25)
    assert (run.status, run.attempts_passed) == ("passed", 25)
    held = [each.call for each in calls.get_many(sdk.runtime.database, [t.attempts[0].call_id for t in run.tests])]
    assert max(c.started_at for c in held) < min(c.started_at + timedelta(milliseconds=c.duration_ms) for c in held)
