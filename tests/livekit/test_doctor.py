import json
import re

import pytest

from tests.livekit.exchange import SIP_ADDRESS, Exchange
from tests.livekit.far_ends import NUMBER, left_over
from tests.support.folders import AGENTTEST

PHONE = {"type": "sip", "number": NUMBER, "trunk": {"address": "127.0.0.1:5070"}}


def by_name(checks):
    return {check["name"]: check for check in checks}


def doctor(exchange, folder, *arguments, **variables):
    command = [*AGENTTEST, "doctor", "--json", *arguments]
    done = exchange.run(command, cwd=folder.root, env=exchange.environment(**variables), capture_output=True, text=True)
    assert not done.stderr
    return by_name(json.loads(done.stdout)["checks"])


def test_what_a_workspace_does_not_use_may_be_missing(folder):
    done = folder.cli("doctor")
    assert done.returncode == 0
    assert re.search(r"missing +judge model +None, so criteria wait as incomplete. Set ANTHROPIC_API_KEY", done.stdout)
    assert re.search(r"ready +stream calls", done.stdout)
    assert re.search(r"missing +room calls .* Set LIVEKIT_URL, LIVEKIT_API_KEY, LIVEKIT_API_SECRET", done.stdout)


def test_what_it_uses_must_be_ready(folder):
    folder.configure(models={"judge": "anthropic:claude-haiku-4-5"})
    folder.agent(connections={"phone": PHONE})
    folder.write("agents/broken/agent.yaml", "promt: Hello")
    done = folder.cli("doctor", "--json")
    lacking = {
        check["name"]: check["detail"] for check in done.json["checks"] if check["needed"] and not check["ready"]
    }
    assert (done.returncode, done.json["status"]) == (1, "failed")
    assert lacking.keys() == {"judge model", "sip calls", "clinic via phone", "broken"}
    assert "needs a key" in lacking["judge model"]
    assert "[allow] sip" in lacking["clinic via phone"]


def test_it_needs_no_workspace(tmp_path):
    from agenttest_sdk import AgentTest

    with AgentTest(tmp_path) as client:
        diagnosis = client.doctor()
    assert diagnosis.status == "passed" and "agenttest init" in diagnosis.checks[0].detail


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"LIVEKIT_API_SECRET": "not-the-secret-that-this-server-has"}, "did not accept our key"),
        ({"LIVEKIT_URL": "ws://127.0.0.1:7999"}, "did not answer"),
        ({"LIVEKIT_URL": "127.0.0.1:7880"}, "is not a URL"),
    ],
)
def test_a_livekit_that_cannot_be_used_is_explained(exchange, folder, variables, words):
    room = doctor(exchange, folder, **variables)["room calls"]
    assert not room["ready"] and words in room["detail"]


def test_the_delay_is_checked_with_a_call_to_ourselves(exchange, folder):
    folder.configure(allow={"numbers": [NUMBER], "sip": [SIP_ADDRESS, "ST_gone"]})
    folder.agent(connections={"phone": PHONE | {"trunk": "ST_gone"}})
    checks = doctor(exchange, folder, "--check-delay", SIP_ADDRESS)
    assert checks["room calls"]["ready"] and checks["sip calls"]["ready"]
    assert "LiveKit has no outbound trunk ST_gone" in checks["clinic via phone"]["detail"]
    measured, corrected = map(int, re.findall(r"(\d+) ms", checks["line delay"]["detail"]))
    assert 150 < measured < 1000
    assert checks["line delay"]["ready"] == (abs(measured - corrected) <= 40)
    assert left_over(exchange) == []


def test_a_call_that_livekit_has_no_cpu_for_is_ours(can_exchange, folder, tmp_path):
    folder.configure(allow={"sip": [SIP_ADDRESS]})
    with Exchange(tmp_path, max_cpu=1e-9) as overloaded:
        check = doctor(overloaded, folder, "--check-delay", SIP_ADDRESS)["line delay"]
    assert "Our LiveKit SIP service has no CPU to spare, so the agent was not called" in check["detail"]
