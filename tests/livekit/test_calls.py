"""Calls through the real LiveKit server and SIP service, to far ends that we did not write. They are held at once."""

import json
import re
import shutil
import sys

import pytest

from tests.livekit import sipp
from tests.livekit.exchange import SIP_ADDRESS
from tests.livekit.far_ends import (
    NUMBER,
    Phonebook,
    inside,
    left_over,
    printed,
    start_baresip,
    start_steady,
    wait_for_steady,
)

DIALLER = "http://127.0.0.1:8100/call"
REPLIES = [{"type": "reply_contains", "text": "right"}]
KEYS = [{"keypad": "1123#"}]


def calling_us(caller, number=NUMBER, media_port=None, **settings):
    body = {"to": "{{number}}", "from": caller, "media_port": media_port}
    trigger = {"url": DIALLER, "body": body, "timeout": 120}
    return {"type": "sip", "direction": "outbound", "number": number, "trigger": trigger, **settings}


def add_calls_out(book, exchange):
    for port, (name, status) in enumerate(
        {"busy": "486 Busy Here", "unknown": "404 Not Found", "capped": "503 Trunk CPS limit exceeded"}.items(), 5070
    ):
        book.add(name, book.sip(name, port, sipp.refuses(status)))
    book.add("rings", book.sip("rings", 5073, sipp.rings(), ring_timeout=4))
    book.add("dead", book.sip("dead", 5074, ring_timeout=2))
    ends = {"checks": [{"type": "agent_ends_conversation"}]}
    book.add("leaves", book.sip("leaves", 5075, sipp.answers(hangs_up_after=2)), [{"silence": 30}], **ends)
    book.add("slow", book.sip("slow", 5076, sipp.answers(6000, after=6), greeting_timeout=2), checks=REPLIES)
    book.add("echo", book.sip("echo", 5077, sipp.answers(), reply_timeout=2), KEYS)
    book.add("long", book.sip("long", 5078, sipp.answers()), [{"silence": 30}], caller={"max_duration": 1})
    if shutil.which("baresip"):
        start_baresip(exchange, 5080)
        book.add("softphone", book.sip("softphone", 5080, reply_timeout=2), KEYS)

    book.sip("uri", 5082, sipp.answers(codec="G722"))
    uri = {"type": "sip", "number": "sip:desk@127.0.0.1:5082", "codec": "g722"}
    book.add("uri", uri, [{"hang_up": True}], caller={"number": "+15555550123"})
    book.sip("stored", 5083, sipp.answers())
    trunk = inside(
        exchange, "store", "outbound", json.dumps({"address": "127.0.0.1:5083", "numbers": ["+15555550177"]})
    )
    book.allow(trunk)
    book.add("stored", {"type": "sip", "number": NUMBER, "trunk": trunk}, [{"hang_up": True}])
    book.add("paced", book.sip("paced", 5084, sipp.refuses("486 Busy Here")), repeat=3)
    book.add("unlisted", book.sip("unlisted", 5085, sipp.answers()) | {"number": "+15555550101"})


def add_calls_in(book, exchange):
    exchange.start("dialler", [sys.executable, "-m", "tests.livekit.inside", "dialler", 8100, 5100], port=8100)
    book.allow(SIP_ADDRESS)
    book.configure(allow={"numbers": [NUMBER, "+15555550110", "+15555550111"]})
    book.add("campaign", calling_us("{{vars.from}}"), [{"hang_up": True}], variables={"from": "+15555550151"})
    book.test("second", [{"hang_up": True}], "campaign", variables={"from": "+15555550152"}, checks=REPLIES)
    book.add("rival", calling_us("+15555550153"), [{"hang_up": True}])
    own = f"sip:{{{{conversation_id}}}}@{SIP_ADDRESS}"
    book.add("screens", calling_us("+15555550154", own, 6002, reply_timeout=10), ["Yes, speaking."])
    book.add("mute", {"type": "sip", "direction": "outbound", "number": f"sip:a@{SIP_ADDRESS}", "call_timeout": 1})
    refusing = {"url": "http://127.0.0.1:8100/call", "method": "PUT"}
    book.add("refusing", calling_us("", f"sip:b@{SIP_ADDRESS}", trigger=refusing))
    users = inside(exchange, "store", "inbound", json.dumps({"name": "mine", "numbers": ["+15555550110"]}))
    book.add("taken", calling_us("+15555550155", "+15555550110"))
    book.add("lent", calling_us("+15555550156", "+15555550110", trunk=users), [{"hang_up": True}])


def add_rooms(book):
    room = {"type": "room", "agent_name": "steady"}
    told = {"metadata": {"id": "{{conversation_id}}", "delay_ms": 700}, "attributes": {"tier": "{{vars.tier}}"}}
    book.add("room", room | told, ["Hello.", *KEYS], checks=REPLIES, variables={"tier": "gold"})
    book.add("room-leaves", room | {"metadata": {"leaves_after": 5}}, [{"silence": 30}])
    book.add("room-empty", room | {"agent_name": "absent", "join_timeout": 1})


@pytest.fixture(scope="module")
def calls(exchange, tmp_path_factory):
    start_steady(exchange, "worker", "worker", "steady")
    start_steady(exchange, "audio", "rtp", "6000=700", "6002=2500")
    book = Phonebook(tmp_path_factory.mktemp("workspace"), exchange)
    add_calls_out(book, exchange)
    add_calls_in(book, exchange)
    add_rooms(book)
    wait_for_steady(exchange, "worker")
    wait_for_steady(exchange, "audio")
    return book.call_all()


def heard_at(exchange, port):
    return [line["heard_ms"] for line in printed(exchange, "audio") if line["port"] == port]


@pytest.mark.parametrize(
    ("agent", "end_reason", "words"),
    [
        ("busy", "busy", "The line was busy (SIP 486 Busy Here)"),
        ("unknown", "not_connected", "There is no such number (SIP 404 Not Found)"),
        ("capped", "not_connected", "Our carrier's limit on calls was reached (SIP 503"),
        ("rings", "no_answer", "It rang for 4 s and nobody answered"),
        ("dead", "not_connected", "never rang: nothing responded"),
        ("mute", "no_answer", f"The agent did not call sip:a@{SIP_ADDRESS} within 1 s"),
        ("room-empty", "no_answer", "No worker took the call for the LiveKit agent absent"),
    ],
)
def test_a_call_that_does_not_connect_says_why_and_blames_the_line(calls, agent, end_reason, words):
    [call] = calls[agent]
    assert words in call.reason
    assert (call.status, call.blame, call.end_reason) == ("error", "line", end_reason)
    assert call.touched_real == (agent != "room-empty")


@pytest.mark.parametrize("agent", ["leaves", "room-leaves"])
def test_an_agent_that_hangs_up_is_graded(calls, agent):
    [call] = calls[agent]
    assert (call.status, call.end_reason) == ("passed", "agent_hangup"), call.reason
    assert call.duration_ms < 15_000


def test_nothing_is_said_or_timed_while_the_phone_rings(calls, exchange):
    [call] = calls["slow"]
    assert call.status == "passed", call.reason
    assert call.connect_ms >= 5900
    assert [turn.speaker for turn in call.turns] == ["caller", "agent"]
    [(start, end)] = heard_at(exchange, 6000)  # on the far end's clock, which starts at its answer
    assert start >= 1500, "the caller's wait for a greeting began before the answer"
    assert call.turns[0].start_ms < 5900 and end - start > 150


def test_keys_reach_a_softphone_once_each(calls, exchange):
    if "softphone" not in calls:
        pytest.skip("baresip is not on PATH.")
    assert calls["softphone"][0].end_reason == "completed", calls["softphone"][0].reason
    assert "".join(re.findall(r"received event: '(.)' \(end=1\)", exchange.log("baresip"))) == "1123#"


def test_keys_from_the_far_end_are_heard_once_each(calls):
    [call] = calls["echo"]
    assert "".join(press.keys for press in call.keypad if press.speaker == "agent") == "1123#"


def test_an_exception_hangs_up(calls, exchange):
    assert calls["long"][0].end_reason == "max_duration"
    assert sipp.notes(exchange, "long")[-1] == "ended"


def test_a_uri_is_dialled_from_the_tests_number_in_the_codec_asked_for(calls, exchange):
    assert "G.722" in calls["uri"][0].line_delay.method
    invited, *rest = sipp.notes(exchange, "uri")
    assert "<sip:desk@127.0.0.1:5082>" in invited and "sip:+15555550123@" in invited
    assert rest == ["answered", "ended"]


def test_a_stored_trunk_is_used_with_its_own_number(calls, exchange):
    assert "G.711" in calls["stored"][0].line_delay.method
    assert f"<sip:{NUMBER}@" in (invited := sipp.notes(exchange, "stored")[0]) and "sip:+15555550177@" in invited


def test_calls_are_placed_at_most_once_a_second(calls, exchange):
    times = sipp.invited_at(exchange, "paced")
    assert len(times) == 3
    assert times[2] - times[0] > 1.5


def test_a_number_that_is_not_listed_is_never_dialled(calls, exchange):
    [call] = calls["unlisted"]
    assert (call.status, call.touched_real) == ("invalid", False)
    assert 'Add "+15555550101" to [allow] numbers' in call.reason
    assert sipp.notes(exchange, "unlisted") == []


def test_calls_to_one_number_each_reach_the_test_that_asked_for_them(calls):
    answered = {
        (call.agent, call.test): call.metadata["livekit"]["from"] for call in calls["campaign"] + calls["rival"]
    }
    assert answered == {
        ("campaign", "call"): "+15555550151",
        ("campaign", "second"): "+15555550152",
        ("rival", "call"): "+15555550153",
    }


def test_we_answer_with_a_short_hello_and_wait(calls, exchange):
    [call] = calls["screens"]
    assert call.status == "passed", call.reason
    assert [turn.speaker for turn in call.turns][:3] == ["caller", "agent", "caller"]
    assert call.connect_ms is None
    hello, reply = heard_at(exchange, 6002)[:2]
    assert hello[1] - hello[0] < 1500 and hello[1] < 3500
    assert reply[0] > hello[1] + 2500
    assert sipp.notes(exchange, "from+15555550154") == ["answered", "ended"]


def test_a_trigger_that_fails_ends_the_wait(calls):
    [call] = calls["refusing"]
    assert call.status == "error" and f"{DIALLER} answered HTTP 501" in call.reason


def test_the_users_own_inbound_trunk_is_used_only_when_named_and_is_kept(calls, exchange):
    assert re.search(
        r"already has an inbound trunk for \+15555550110. Give the connection `trunk: ST_", calls["taken"][0].reason
    )
    assert not calls["taken"][0].touched_real
    assert calls["lent"][0].metadata["livekit"]["from"] == "+15555550156"
    assert "mine" in inside(exchange, "made")


def test_a_named_agent_is_dispatched_with_the_tests_values_and_gets_keys(calls, exchange):
    [call] = calls["room"]
    assert call.status == "passed", call.reason
    lines = printed(exchange, "worker")
    [joined] = [line for line in lines if line.get("metadata", {}).get("id") == call.call_id]
    assert joined["caller"]["tier"] == "gold"
    assert "".join(line.get("key", "") for line in lines) == "1123#"


def test_nothing_is_left_in_livekit(calls, exchange):
    assert left_over(exchange) == []
