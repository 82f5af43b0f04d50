"""Whole calls on a stream: when the caller speaks, and what is recorded."""

import asyncio

import numpy as np
import pytest

from agenttest_runtime.audio.samples import from_mulaw, to_mulaw
from agenttest_runtime.audio.tones import find_keys
from agenttest_runtime.audio.wav import wav_bytes
from agenttest_runtime.voice.speaker import key_tones
from tests.support.folders import Folder
from tests.support.scenes import Scene, perform, rehearse, stay
from tests.support.stream_agent import answers, quiet, speech

LONG = "Our clinic offers cleanings and fillings and crowns and whitening and braces for the whole family"


def tune(seconds):
    times = np.arange(4000) / 8000
    notes = np.random.default_rng(1).choice([262, 294, 330, 349, 392, 440, 494, 523], round(2 * seconds))
    chords = [
        sum(np.sin(2 * np.pi * note * n * times) / n for n in (1, 1.5, 2, 3)) * np.exp(-2 * times) for note in notes
    ]
    return to_mulaw(0.08 * np.concatenate(chords))


def once(*audio):
    """An agent that greets, gives this answer, and then only listens."""

    async def behave(stream):
        await stream.queue(speech("How can I help?"))
        await stream.caller_stops()
        await stream.say(b"".join(audio))
        await stream.caller_stops()
        await stream.say(speech("You are welcome."))

    return behave


async def yields(stream):
    await stream.queue(speech(LONG) + speech("This call is recorded."))
    await stream.caller_starts()
    await asyncio.sleep(0.3)
    await stream.send("clear")
    await stream.played()
    await stream.caller_stops(0.9)
    await stream.say(speech("Go ahead."))


async def talks_on(stream):
    await stream.say(speech(LONG))
    await stream.caller_stops(0)
    await stream.caller_stops()
    await stream.say(speech("You are welcome."))


async def prompts_again(stream):
    await stream.say(speech("How can I help?"))
    await asyncio.sleep(2.5)
    await stream.say(speech("Are you still there?"))
    await stay(stream)


async def sends_keys(stream):
    await stream.queue(speech("Enter your number?"))
    await stream.caller_stops()
    await stream.queue(to_mulaw(key_tones("77", 8000)) + speech("Thank you."))
    await stream.send("dtmf", digit="9")
    await stream.played()


async def in_an_office(stream):
    """Never silent, and paced in real time."""
    noise = np.random.default_rng(2).normal(0, 0.008, 8000 * 40)
    words = from_mulaw(quiet(0.5) + speech("How can I help?")) / 32768
    noise[: len(words)] += words
    audio, began = to_mulaw(noise), asyncio.get_running_loop().time()
    for number in range(400):
        await stream.queue(audio[number * 800 : (number + 1) * 800])
        await asyncio.sleep(began + number / 10 - asyncio.get_running_loop().time())


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    rehearse(
        "How can I help?",
        "You are welcome.",
        LONG,
        "This call is recorded.",
        "Go ahead.",
        "Are you still there?",
        "Enter your number?",
        "Thank you.",
    )
    folder = Folder(tmp_path_factory.mktemp("turns"))
    folder.write("agents/plays/ask.wav", wav_bytes([from_mulaw(quiet(1) + speech("When do you open?", "john"))], 8000))
    ask, booked = ["Book me in", "Thanks"], speech("You are booked for ten thirty.")
    disclosure = [{"type": "reply_contains", "text": "call is recorded"}]
    hello, what_else = speech("How can I help?"), speech("What else?")
    return perform(
        folder,
        {
            "music": Scene(once(speech("Sure."), quiet(1), tune(9), quiet(2), booked), ask),
            "moment": Scene(
                once(speech("One moment please."), quiet(5), booked),
                ask,
                [{"type": "reply_contains", "text": "ten thirty"}, {"type": "reply_contains", "text": "10:30"}],
            ),
            "pause": Scene(once(speech("We have a few openings."), quiet(1.3), booked), ask),
            "backchannel": Scene(talks_on, [{"backchannel": "Okay", "after": 1.5}, "Thanks"]),
            "interrupt": Scene(yields, [{"interrupt": "Sorry to cut in", "after": 2}], disclosure),
            "silence": Scene(prompts_again, [{"silence": 2.5}, {"hang_up": True}]),
            "keys": Scene(sends_keys, [{"keypad": "1123#"}]),
            "tones": Scene(answers(0.5, what_else, hello), [{"keypad": "1123#"}], connection={"keys": "tones"}),
            "plays": Scene(
                answers(0.5, what_else, hello),
                [{"play": "ask.wav", "transcript": "When do you open?"}],
                caller={"response_delay": 3},
            ),
            "office": Scene(
                in_an_office,
                ["Book me in"],
                connection={"reply_timeout": 1},
                caller={"noise": "cafe@10", "voice": "john-scottish-fast"},
            ),
        },
    )


@pytest.mark.parametrize("name", ["music", "moment", "pause"])
def test_the_caller_waits_for_the_rest_of_the_answer(scenes, name):
    scene = scenes[name]
    booked = next(turn for turn in scene.turns("agent") if "booked" in turn.text)
    assert booked.end_ms < scene.turns("caller")[1].start_ms
    assert scene.call.end_reason == "agent_hangup"


def test_hold_music_is_no_turn(scenes):
    scene = scenes["music"]
    [(start, end)] = scene.call.metadata["voice"]["holds"]
    assert end - start > 6000
    assert not [turn for turn in scene.turns("agent") if start + 2000 < turn.start_ms < end - 2000]


def test_a_keyword_matches_however_it_was_transcribed(scenes):
    assert scenes["moment"].grade.status == "passed", scenes["moment"].grade.reason


def test_an_interruption_comes_on_time(scenes):
    greeting, cut_in, reply = scenes["interrupt"].call.turns
    assert cut_in.kind == "interruption"
    assert cut_in.start_ms - greeting.start_ms == pytest.approx(2000, abs=150)
    assert greeting.end_ms - cut_in.start_ms < 1200
    assert reply.wait_ms > 800


def test_words_that_were_cleared_are_never_credited(scenes):
    scene = scenes["interrupt"]
    assert "clinic" in scene.heard
    assert "recorded" not in scene.heard
    assert scene.grade.status != "passed"


def test_a_backchannel_leaves_the_agents_turn_whole(scenes):
    greeting, aside, thanks, _ = scenes["backchannel"].call.turns
    assert aside.kind == "backchannel"
    assert greeting.start_ms < aside.start_ms < aside.end_ms < greeting.end_ms < thanks.start_ms
    assert "family" in greeting.text


def test_silence_then_hanging_up(scenes):
    scene = scenes["silence"]
    assert "still there" in scene.heard
    assert not from_mulaw(bytes(scene.stream.audio)).any()
    assert scene.call.end_reason == "caller_hangup"
    assert scene.stream.events[-1]["event"] == "stop"


def test_each_key_arrives_once(scenes):
    scene = scenes["keys"]
    assert scene.stream.keys == "1123#"
    assert not find_keys(from_mulaw(bytes(scene.stream.audio)), 8000)
    assert "".join(tone.key for tone in find_keys(scene.recording[0], 8000)) == "1123#"
    assert [press.keys for press in scene.call.keypad if press.delivery == "sent"] == ["1123#"]
    assert sorted(press.keys for press in scene.call.keypad if press.delivery == "heard") == ["7", "7", "9"]


def test_keys_can_go_as_tones(scenes):
    stream = scenes["tones"].stream
    assert "".join(tone.key for tone in find_keys(from_mulaw(bytes(stream.audio)), 8000)) == "1123#"
    assert not stream.keys


def test_a_file_is_played_with_its_transcript_after_the_response_delay(scenes):
    greeting, played, _ = scenes["plays"].call.turns
    assert played.text == played.intended == "When do you open?"
    assert played.end_ms - played.start_ms == pytest.approx(len(speech("When do you open?", "john")) / 8, abs=60)
    assert played.start_ms - greeting.end_ms >= 2950


def test_the_agents_background_does_not_keep_the_caller_waiting(scenes):
    greeting, asked = scenes["office"].call.turns
    assert greeting.end_ms < asked.start_ms < 35_000  # the background lasts 40 s


def test_the_agent_hears_the_callers_noise_at_its_ratio(scenes):
    scene = scenes["office"]
    heard, asked = from_mulaw(bytes(scene.stream.audio)), scene.turns("caller")[0]
    noise, both = heard[: asked.start_ms * 8 - 800].var(), heard[asked.start_ms * 8 : asked.end_ms * 8].var()
    assert 10 * np.log10(both / noise - 1) == pytest.approx(10, abs=3)


def test_the_recording_holds_what_the_agent_was_sent(scenes):
    scene = scenes["plays"]
    sent = np.trim_zeros(from_mulaw(bytes(scene.stream.audio)))
    assert np.array_equal(np.trim_zeros(np.rint(scene.recording[0] * 32768)), sent)
