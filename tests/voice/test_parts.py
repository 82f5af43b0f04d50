"""The voice layer's parts, with no real time."""

import asyncio
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import RATE, to_mulaw
from agenttest_runtime.conversation.call import Call, LineDelay, Turn, Word
from agenttest_runtime.grading.checks.replies import ReplyContains
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import LEVEL, synthesize
from agenttest_runtime.speech.wording import as_said
from agenttest_runtime.voice import listener, noise
from agenttest_runtime.voice.codec import Codec
from agenttest_runtime.voice.cues import asks_to_wait, machine
from agenttest_runtime.voice.ear import Ear
from agenttest_runtime.voice.line import Line
from agenttest_runtime.voice.noises import PRESETS, NoiseChoice
from agenttest_runtime.voice.phone import Clip, Phone, Said
from agenttest_runtime.voice.taped import Taped, complete
from agenttest_runtime.voice.transcript import hear_agent
from tests.support.folders import shared_data
from tests.support.stream_agent import speech


class Bench(Line):
    """A line whose frames the test moves."""

    encoding = "ulaw"
    open = start = press = close = None


@pytest.mark.parametrize(
    ("text", "waits"),
    [
        ("One moment, please.", True),
        ("Sure. Let me check that for you.", True),
        ("Could you hold on a second?", True),
        ("Please hold while we try to connect you.", True),
        ("Give me just a few seconds. Thank you.", True),
        ("One moment. You are booked for Monday.", False),
        ("Let me know if you need more.", False),
        ("Do you want a second appointment?", False),
        ("Let me check, was that Monday?", False),
    ],
)
def test_asking_to_wait(text, waits):
    assert asks_to_wait(text) == waits


@pytest.mark.parametrize(
    ("opening", "found"),
    [
        ("Hi, it's Sam. I can't come to the phone. Leave me a message.", "voicemail"),
        ("Your call has been forwarded to an automated voice messaging system.", "voicemail"),
        ("At the tone, please record your message.", "voicemail"),
        ("The number you have dialed is not in service.", "not_connected"),
        ("Dr. Lee is not available to take your call. I'm her assistant, how can I help?", None),
        ("For sales, press 1. To leave a message, press 2.", None),
        ("Nobody is available just now. Please stay on the line.", None),
        ("Bright Smiles Dental, this is Ada.", None),
    ],
)
def test_what_answered(opening, found):
    assert machine(opening, unprompted=True) == found


def test_a_reply_that_someone_is_away_is_not_voicemail():
    assert machine("Dr. Lee is unavailable.", unprompted=False) is None


@given(st.lists(st.integers(1, 25), min_size=1, max_size=8), st.integers(1, 60), st.integers(0, 40))
def test_a_clip_goes_out_whole_and_on_time_in_stretches_of_any_size(sizes, frames, wanted):
    async def play():
        phone, audio = Phone(Bench(), record=True), bytes(range(160)) * frames
        start = phone.zero + 100
        saying = asyncio.create_task(phone.start_saying(Clip(audio), start + wanted / 50))
        await asyncio.sleep(0)
        sent = b""
        for size in sizes * 101:
            sent += phone.speak(160 * size, start + len(sent) / 8000)
        assert sent.strip(b"\xff") == audio
        assert sent.index(audio) == 160 * wanted
        said = await saying
        assert (said.start - start, said.end - start) == pytest.approx((wanted / 50, (wanted + frames) / 50), abs=1e-4)
        assert phone.late < 1e-4

    asyncio.run(play())


@pytest.mark.parametrize("codec", [Codec(8000, "ulaw"), Codec(16000, "pcm16")])
@pytest.mark.parametrize("background", [0, 0.004])
def test_the_ear_times_a_sound(codec, background):
    sound = np.random.default_rng(0).normal(0, background, 3 * codec.rate)
    sound[codec.rate : 2 * codec.rate] += 0.1 * np.sin(np.arange(codec.rate))
    ear = Ear(codec)
    ear.hear(codec.encode(sound), 50)
    [heard] = ear.since(0)
    assert (heard.start, heard.end) == pytest.approx((51, 52), abs=0.02)
    ear.cut(51.5)
    assert heard.end == 51.5


@pytest.mark.anyio
async def test_the_lines_delay_is_taken_out_once(folder, sdk):
    line = Bench()
    line.delay = LineDelay(ms=240, method="Given.")
    phone, asked = Phone(line, record=True), speech("Book me in", "john")
    said = Said(phone.zero + 1, phone.zero + 1 + len(asked) / 8000)
    phone.tape.caller.put(asked, said.start)
    phone.hear(speech("And then?"), said.end + 0.24 + 0.7)
    call, turn = Call(metadata={"voice": {}}), Turn(speaker="caller", text="Book me in")
    complete(call, Taped(phone, phone.zero + 5, [(turn, said)], []), sdk.workspace, recogniser(), [])
    caller, agent = map(np.flatnonzero, read_audio(folder.root / call.recording.path, 8000))
    assert (agent[0] - caller[-1]) / 8 == pytest.approx(700, abs=5)
    assert call.turns[1].wait_ms == pytest.approx(700, abs=20)
    assert call.line_delay.ms == 240


@pytest.mark.anyio
@pytest.mark.parametrize(("prompts_at", "kept"), [(None, False), (0.3, True)])
async def test_slow_transcription_counts_only_if_the_agent_noticed(monkeypatch, prompts_at, kept):
    phone = Phone(Bench(), record=True)
    hearing = listener.Listener(phone, 0.5, 1, None, None)
    monkeypatch.setattr(listener, "AWKWARD", 0.1)
    monkeypatch.setattr(hearing, "_look", lambda now: asyncio.sleep(0.5))
    phone.hear(bytes(800), phone.zero - 0.1)
    await asyncio.sleep(0.45)
    if prompts_at:
        phone.hear(bytes(800), asyncio.get_running_loop().time() + prompts_at)
    await hearing.free_at(phone.zero - 1, 1)
    assert bool(hearing.kept_waiting(phone.zero + 60)) == kept


def test_real_hold_music_has_no_words():
    music = read_audio(next(shared_data("hold-music").glob("*.wav")), 8000)[0][: 60 * 8000]
    side = hear_agent(music, 8000, [], recogniser())
    assert (side.turns, side.tones) == ([], [])
    assert sum(hold.ms for hold in side.holds) > 30_000


def test_there_are_fifteen_different_noises_at_their_ratios():
    loops = {name: noise.Noise.of(NoiseChoice(name, 12)).background for name in PRESETS}
    assert len(loops) == 15
    for loop in loops.values():
        assert 20 * np.log10(LEVEL / loop.std()) == pytest.approx(12, abs=0.1)
    assert all(abs(np.corrcoef(a, b)[0, 1]) < 0.5 for a, b in combinations(loops.values(), 2))


def test_noise_and_loss_are_the_same_on_a_rerun():
    def rendered():
        noise._generated.cache_clear()
        return noise.Noise.of(NoiseChoice("poor-mobile", 20)).over(np.full(60 * RATE, 0.1, np.float32), "A line")

    first = rendered()
    assert to_mulaw(first) == to_mulaw(rendered())
    assert np.mean(first == 0) == pytest.approx(0.08, abs=0.02)


def test_a_line_is_the_same_each_time_and_rendered_once(tmp_path, monkeypatch):
    first = synthesize("Tuesday at ten.", cache=tmp_path)
    assert np.array_equal(first, synthesize("Tuesday at ten."))
    assert (
        len(synthesize("Tuesday at ten.", "john-fast")) < len(first) < len(synthesize("Tuesday at ten.", "john-slow"))
    )
    monkeypatch.setattr("agenttest_runtime.speech.piper.speak", None)
    assert np.array_equal(first, synthesize("Tuesday at ten.", cache=tmp_path))


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("It is $1,200, or $1.", "It is 1,200 dollars, or 1 dollar."),
        ("£49.05 or €5.00 or $2.5 million", "49 pounds and 5 pence or 5 euros or 2.5 million dollars"),
        ("At 10:00, 09:05, 10:30 or 2:00pm", "At 10 o'clock, 9 oh 5, 10:30 or 2 pm"),
        ("Call +15555550123 or 555-0123.", "Call 1 5 5 5 5 5 5 0 1 2 3 or 5 5 5 0 1 2 3."),
        ("1000000 of 5 mm on 2027-03-21, $1.5k", "1000000 of 5 mm on 2027-03-21, $1.5k"),
    ],
)
def test_amounts_times_and_phone_numbers_are_said_as_people_say_them(written, said):
    assert as_said(written) == said


def test_a_murmur_is_short_and_a_comma_does_not_end_the_turn():
    assert len(synthesize("Mm-hm")) < 0.6 * RATE
    loud = np.flatnonzero(np.abs(synthesize("Sorry, how much is it?")) > 0.01)
    assert np.diff(loud).max() < 0.45 * RATE


def test_packed_stretches_keep_their_own_words():
    lines = ["Anything else?", "The clinic opens on Monday morning.", "Anything else?", "Anything else?"]
    sound, stretches = np.zeros(20 * 8000, np.float32), []
    for number, line in enumerate(lines):
        said = synthesize(line, rate=8000)
        sound[number * 40_000 :][: len(said)] = said
        stretches.append((number * 5000, number * 5000 + len(said) // 8))
    for line, (start, end), heard in zip(
        lines, stretches, recogniser().transcribe(sound, 8000, stretches), strict=True
    ):
        assert heard.text.lower().strip(".?") == line.lower().strip(".?")
        assert all(start <= word.start_ms <= word.end_ms <= end for word in heard.words)


@pytest.mark.parametrize(
    ("said", "sure", "check", "channel", "status"),
    [
        ("See you at 10:30.", 1, {"text": "ten thirty"}, "audio", "passed"),
        ("See you at ten thirty.", 1, {"text": "10:30"}, "audio", "passed"),
        ("See you at ten thirty.", 1, {"text": "10:30", "none": True}, "audio", "failed"),
        ("See you at 10:13.", 1, {"text": "ten thirty"}, "audio", "failed"),
        ("See you at ten thirty.", 1, {"text": "10:30"}, "chat", "failed"),
        ("Right smile, hello.", 0.5, {"text": "Bright Smiles"}, "audio", "incomplete"),
        ("Right smile, hello.", 0.5, {"text": "Bright Smiles", "none": True}, "audio", "incomplete"),
        ("Right smile, hello.", 0.5, {"text": "booked"}, "audio", "failed"),
    ],
)
def test_keywords_in_spoken_calls(said, sure, check, channel, status):
    words = [Word(text=word, start_ms=0, end_ms=0, confidence=sure) for word in said.split()]
    call = Call(channel=channel, turns=[Turn(speaker="agent", text=said, words=words)])
    assert ReplyContains(type="reply_contains", **check).evaluate(call, Grade()).status == status
