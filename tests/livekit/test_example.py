"""The example: a whole conversation with a livekit-agents worker that is behind SIP."""

import shutil
import sys

from tests.livekit.exchange import ROOT
from tests.livekit.far_ends import call_agents, left_over


def test_the_receptionist_books_a_cleaning_over_the_phone(exchange, tmp_path):
    example = shutil.copytree(ROOT / "examples" / "livekit_receptionist", tmp_path / "example")
    exchange.start("receptionist", [sys.executable, "worker.py", "start"], cwd=example)
    exchange.run([sys.executable, "route.py"], cwd=example, check=True)
    agent = example / "agents" / "clinic" / "agent.yaml"
    patient = "greeting_timeout: 30, reply_timeout: 30, max_late_ms: 60000"  # the machine may be busy
    agent.write_text(agent.read_text().replace("type: sip,", f"type: sip, {patient},"))
    exchange.wait_until("receptionist", lambda: "registered worker" in exchange.log("receptionist"), seconds=120)

    [call] = call_agents(exchange, example, ["clinic"])["clinic"]
    assert (call.status, call.end_reason) == ("passed", "agent_hangup"), (call.reason, call.turns)
    assert [turn.speaker for turn in call.turns] == ["agent", "caller"] * 4 + ["agent"]
    assert [press.keys for press in call.keypad] == ["4821#"]
    assert call.touched_real and call.recording.channels == 2
    assert left_over(exchange) == []
