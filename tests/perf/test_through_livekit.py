import json

from tests.livekit import sipp
from tests.livekit.conftest import can_exchange, exchange  # noqa: F401
from tests.livekit.far_ends import Phonebook, left_over, start_steady, wait_for_steady
from tests.support.folders import AGENTTEST


def test_calls_over_sip_and_in_rooms_are_held_timed_and_ended(exchange):  # noqa: F811
    start_steady(exchange, "worker", "worker", "steady", words=None)
    start_steady(exchange, "audio", "rtp", "6000=700", words=None)
    book = Phonebook(exchange.folder / "load", exchange)
    book.add("sip", book.sip("sip", 5070, sipp.answers(6000), calls_per_second=2))
    book.add("room", {"type": "room", "agent_name": "steady", "calls_per_second": 2})
    wait_for_steady(exchange, "worker")
    wait_for_steady(exchange, "audio")
    for agent in book.agents:
        command = [*AGENTTEST, "perf", agent, "--target", 2, "--hold", 3, "--json"]
        result = json.loads(exchange.run(command, cwd=book.root, capture_output=True, timeout=120).stdout)
        assert result["outcomes"]["submitted"] == result["outcomes"]["ended_normally"] >= 2, result
        assert 500 < result["latency_ms"]["p50"] < 1000 or result["data"]["lateness"]["bottleneck"]
    assert not left_over(exchange)
