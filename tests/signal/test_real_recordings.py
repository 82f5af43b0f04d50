"""Recordings and transcripts as people have them: with ringing, a dead channel, an offset or another clock."""

import json

import numpy as np
import pytest

from agenttest_runtime.analysis.job import Analysed, FileJob, analyze_file
from agenttest_runtime.audio.samples import RATE
from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.metrics.base import Subject
from agenttest_runtime.metrics.families.speed import fails_to_respond
from benchmarks.signals.common import Script, analysed, prompt

pytestmark = pytest.mark.usefixtures("recordings")


def tone(seconds, *hertz):
    return sum(0.1 * np.sin(2 * np.pi * each * np.arange(round(seconds * RATE)) / RATE) for each in hertz)


def conversation():
    """Its channels, with 6 s of quiet after the goodbye, and its turns. The one reply takes 900 ms."""
    script, turns, end = Script(), [], 0
    for speaker, gap, sound, text in [
        ("agent", 300, "conf-getpin", "Please enter the conference pin number."),
        ("caller", 400, "digits-7", "Seven."),
        ("agent", 900, "agent-pass", "Please enter your password followed by the pound key."),
        ("caller", 500, "digits-9", "Bye."),
    ]:
        start, end = end + gap, getattr(script, speaker)(end + gap, prompt(sound))
        turns.append({"speaker": speaker, "text": text, "start_ms": start, "end_ms": end})
    return script.channels(6000), turns


def with_transcript(tmp_path, channels, turns):
    (path := tmp_path / "call.json").write_text(json.dumps(turns))
    result = analysed(channels, ["dead_air"], transcript=str(path))
    assert result.metrics["dead_air"].value == pytest.approx(900, abs=30)
    return result.call


@pytest.mark.parametrize(("mono", "offset"), [(False, 0), (False, 2500), (False, 36_000_000), (True, 2500)])
def test_a_transcript_on_another_clock_is_moved_onto_the_recording(tmp_path, mono, offset):
    channels, turns = conversation()
    late = [{**turn, "start_ms": turn["start_ms"] + offset, "end_ms": turn["end_ms"] + offset} for turn in turns]
    call = with_transcript(tmp_path, [channels.sum(axis=0)] if mono else channels[::-1], late)
    assert [turn.start_ms for turn in call.turns] == pytest.approx([turn["start_ms"] for turn in turns], abs=100)
    assert any("were moved" in note for note in call.metadata["notes"]) == bool(offset)


def test_stamps_in_whole_seconds_find_their_turns(tmp_path):
    channels, turns = conversation()
    stamped = [{**turn, "start_ms": turn["start_ms"] // 1000 * 1000, "end_ms": None} for turn in turns]
    with_transcript(tmp_path, channels, stamped)


def test_a_transcript_with_no_times_and_no_greeting_still_gives_the_sides_and_the_goodbye(tmp_path):
    channels, turns = conversation()
    untimed = [{"speaker": turn["speaker"], "text": turn["text"]} for turn in turns[1:]]
    assert with_transcript(tmp_path, channels, untimed).recording.agent_channel == 1


def test_a_call_that_is_all_on_one_of_two_channels_is_mono_by_its_transcript(tmp_path):
    channels, turns = conversation()
    call = with_transcript(tmp_path, [channels.sum(axis=0), 0 * channels[0]], turns)
    assert call.recording.agent_channel is None


def test_a_dead_callers_channel_leaves_latency_not_graded():
    script = Script()
    script.agent(script.agent(300, prompt("conf-getpin")) + 3000, prompt("queue-thankyou"))
    result = analysed(script.channels(), ["max_latency"])
    assert result.metrics["max_latency"].status == "not_graded"
    assert result.call.metadata["notes"][0].startswith("Only channel 1 holds speech")


@pytest.mark.parametrize(("waited", "status"), [(4500, "not_graded"), (1000, "not_applicable")])
def test_a_caller_who_waits_for_a_first_reply_in_vain_leaves_latency_not_graded(waited, status):
    script = Script()
    script.caller(script.agent(300, prompt("queue-thankyou")) + 500, prompt("conf-getpin"))
    assert analysed(script.channels(waited), ["max_latency"]).metrics["max_latency"].status == status


def test_a_guess_that_the_opening_speaks_against_is_noted():
    [note] = analysed(conversation()[0][::-1], ["duration"]).call.metadata["notes"]
    assert note.startswith("Channel 0 opens the call")


@pytest.mark.parametrize(
    ("hertz", "wait", "expected"),
    [((440, 480), 600, 600), ((425,), 3000, None), ((400, 450), 6000, 6000), ((1000,), 600, 2600)],
)
def test_ringing_is_not_the_agents_wait(hertz, wait, expected):
    script = Script()
    script.agent(script.agent(0, tone(2, *hertz)) + wait, prompt("conf-getpin"))
    found = analysed(script.channels()[1:], ["time_to_first_word"]).metrics["time_to_first_word"]
    assert found.value == (expected and pytest.approx(expected, abs=30))


def test_a_constant_offset_is_taken_out():
    script = Script()
    script.caller(500, tone(0.1, 697, 1209))
    found = analysed(script.channels() + 0.2, ["keypad_tones"], rate=8000)
    assert found.metrics["keypad_tones"].value == "1"


def test_a_name_that_is_not_utf8_is_an_error_of_that_file_alone():
    answer = analyze_file(FileJob(path="caf\udce9.wav").model_dump())
    assert "caf?.wav is not UTF-8" in Analysed.model_validate_json(json.dumps(answer)).call.trouble.reason


@pytest.mark.parametrize(
    ("first", "then", "ignored"),
    [("4111", "2222", 0), ("48", "21#", 0), ("4821#", "0", 1), ("1", "0", 1), ("48", "48", 1)],
)
def test_a_pause_within_a_number_is_not_the_agents_silence(first, then, ignored):
    turns = [
        Turn(speaker="agent", text="Please enter the number.", start_ms=0, end_ms=2000),
        Turn(speaker="caller", text=first, kind="keypad", start_ms=3000, end_ms=4000),
        Turn(speaker="caller", text=then, kind="keypad", start_ms=7500, end_ms=8500),
        Turn(speaker="agent", text="Thank you.", start_ms=9000, end_ms=10_000),
    ]
    assert fails_to_respond(Subject(Call(channel="audio", turns=turns))).value == ignored
