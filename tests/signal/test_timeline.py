"""The timing rules, on turns with known times and no audio."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.analysis.timeline import Timeline
from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.metrics.base import METRICS, Subject
from agenttest_runtime.metrics.computing import compute
from agenttest_runtime.metrics.selection import select


def call_of(*turns, end=None, **fields):
    made = [
        Turn(
            speaker={"a": "agent", "c": "caller"}[who],
            start_ms=start,
            end_ms=stop,
            text=text,
            kind=(*kind, "message")[0],
        )
        for who, start, stop, text, *kind in turns
    ]
    return Call(**{"channel": "audio", "source": "export", "turns": made, "duration_ms": end, **fields})


def results(call, *names):
    return list(compute(Subject(call), select(metrics=names)).values())


def values(call, *names):
    return [each.value for each in results(call, *names)]


def test_a_plain_call():
    call = call_of(
        ("a", 600, 4600, "Hello, clinic."),
        ("c", 5000, 7000, "I need a cleaning."),
        ("a", 7700, 9000, "When?"),
        ("c", 9500, 10_500, "Tuesday."),
        ("a", 13_800, 15_500, "Booked."),
        connect_ms=5200,
    )
    names = "time_to_connect", "time_to_first_word", "opening_length", "average_latency", "max_latency", "dead_air"
    found = results(call, *names, "ai_talk_share")
    assert [each.value for each in found] == [5200, 600, 4000, 2000, 3300, 3300, 70.0]
    assert [each.status for each in found] == ["failed", "passed", "passed", "passed", "failed", "passed", "info"]
    assert [each.rating for each in found[:2]] == ["Okay", "Excellent"]
    assert found[4].reason == 'The reply to "Tuesday." began at 00:13.'
    assert found[3].method.startswith("estimated")


def test_the_first_word_is_timed_from_the_caller_who_opens():
    call = call_of(("c", 300, 1000, "Hello?"), ("a", 1900, 3000, "Hi."))
    first, opening = results(call, "time_to_first_word", "opening_length")
    assert (first.value, opening.status, opening.reason) == (900, "not_applicable", "The caller spoke first.")


def test_an_agent_that_never_speaks_does_not_pass():
    call = call_of(("c", 0, 1000, "Hello?"), ("c", 7000, 8000, "Anyone there?"), end=14_000)
    names = "time_to_first_word", "agent_silence_rate", "dead_air", "fails_to_respond", "needs_reprompting"
    found = results(call, *names)
    assert [each.value for each in found] == [13_000, 100, 6000, 1, 0]
    assert [each.status for each in found[:4]] == ["failed"] * 4
    assert results(call_of(("c", 0, 1000, "Hello?"), end=1200), "time_to_first_word")[0].status == "not_graded"


def test_a_late_greeting_that_runs_into_the_caller_is_still_late():
    call = call_of(("c", 4000, 5000, "Hello?"), ("a", 4500, 7000, "Hello, clinic."))
    assert values(call, "time_to_first_word") == [4000]


@pytest.mark.parametrize(
    ("said", "then", "fields", "silence"),
    [
        ("One moment please.", [("a", 33_000, 35_000, "Booked.")], {}, 30_000),
        ("One moment please.", [], {}, 32_000),
        ("One moment please.", [("c", 3500, 4000, "Thanks.")], {}, 31_000),
        ("I'll transfer you.", [], {"end_reason": "handed_off"}, 500),
        ("Which day?", [("a", 33_000, 35_000, "Are you there?")], {}, 500),
    ],
)
def test_silence_after_one_moment_is_dead_air(said, then, fields, silence):
    call = call_of(("c", 0, 1000, "Book me in."), ("a", 1500, 3000, said), *then, end=35_000, **fields)
    assert values(call, "dead_air", "max_latency") == [silence, 500]


def test_a_reprompt_is_dead_air_and_not_latency():
    call = call_of(("c", 0, 1000, "Book me in."), ("c", 5000, 6000, "Hello?"), ("a", 6500, 8000, "Yes."))
    assert values(call, "max_latency", "dead_air", "needs_reprompting", "agent_silence_rate") == [500, 4000, 1, 0]


@pytest.mark.parametrize(
    ("last", "silence"), [("Thanks, bye.", 500), ("Thanks. Can you also cancel Friday?", 9000), ("", 9000)]
)
def test_only_a_goodbye_needs_no_answer(last, silence):
    call = call_of(("c", 0, 1000, "Hi."), ("a", 1500, 3000, "Done."), ("c", 4000, 6000, last), end=15_000)
    assert values(call, "dead_air") == [silence]


def test_talking_over_the_caller_is_an_interruption_and_no_wait():
    call = call_of(("c", 0, 4000, "My number is five five five"), ("a", 2500, 6000, "Got it."))
    assert values(call, "ai_interrupts", "average_latency", "interruption_yield") == [1, None, None]


@pytest.mark.parametrize(
    ("said", "agent_stops", "expected"),
    [
        (("Wait, no.",), 2400, [400, None]),
        (("Wait, no.",), 9000, [7000, None]),
        (("Mm-hm.",), 9000, [None, 0]),
        (("Mm-hm.",), 2400, [None, 1]),
        (("Yes", "interruption"), 9000, [7000, None]),
        (("Go on", "backchannel"), 2400, [None, 1]),
        (("Thanks, bye.",), 4000, [None, None]),
    ],
)
def test_cutting_in(said, agent_stops, expected):
    call = call_of(("a", 0, agent_stops, "We open at nine"), ("c", 2000, 2600, *said), end=10_000)
    assert values(call, "interruption_yield", "false_yield") == expected


def test_stopping_for_a_scripted_murmur_fails_a_gate():
    call = call_of(("a", 0, 2400, "We open at"), ("c", 2000, 2300, "Mm-hm", "backchannel"), end=6000)
    assert compute(Subject(call), select(gate=["false_yield"]))["false_yield"].status == "failed"


def test_a_pause_for_breath_is_neither_a_yield_nor_a_reply():
    call = call_of(("a", 0, 2200, "One"), ("a", 2900, 5000, "two"), ("c", 2000, 4000, "Stop, please stop"))
    assert values(call, "interruption_yield", "ai_interrupts") == [3000, 0]
    call = call_of(("a", 0, 2000, "One,"), ("c", 2100, 2400, "Okay"), ("a", 2700, 5000, "two"))
    assert values(call, "average_latency") == [None]


def test_a_chat_is_timed_without_audio_code():
    code = """
import sys
from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.metrics.scoring import grade_computed
from agenttest_runtime.metrics.selection import select
turns = [Turn(speaker="caller", text="Hi", start_ms=0, end_ms=0)]
turns.append(Turn(speaker="agent", text="Hello", start_ms=240, end_ms=300, wait_ms=240))
metrics = grade_computed(Call(turns=turns), select()).metrics
assert (metrics["average_latency"].value, metrics["ai_interrupts"].status) == (240, "not_applicable")
assert "numpy" not in sys.modules and "agenttest_runtime.audio" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ac"),
            st.integers(0, 30_000),
            st.integers(0, 5000),
            st.sampled_from(["", "Okay", "Why?", "Hold on"]),
        )
    )
)
def test_any_turns_give_sound_figures(drawn):
    call = call_of(*((who, start, start + length, text) for who, start, length, text in drawn))
    timeline = Timeline.of_turns(call)
    for wait in [*timeline.waits, *timeline.kept_waiting]:
        assert 0 <= wait.silent_ms <= wait.ms
        sounds = [*timeline.sounds["agent"], *timeline.sounds["caller"]]
        assert not any(wait.after.end_ms < start < wait.end_ms for start, _ in sounds)
    names = [
        name
        for name, each in METRICS.built_in().items()
        if each.measure.__module__.endswith(("speed", "turn_taking", ".voice"))
    ]
    for result in results(call, *names):
        assert "raised" not in result.reason
        assert result.value is None or result.value >= 0
