"""Each measure against a known answer. The benchmarks make the same comparisons on more of the data."""

import numpy as np
import pytest

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.dnsmos import raw_scores
from agenttest_runtime.audio.samples import RATE
from agenttest_runtime.audio.speech import find_speech
from agenttest_runtime.audio.track import Track
from agenttest_runtime.audio.wav import write_wav
from agenttest_runtime.conversation.call import Call, Recording, Turn
from agenttest_runtime.metrics.scoring import grade_computed
from agenttest_runtime.metrics.selection import select
from benchmarks.signals import acoustics, mono, quality, timing
from benchmarks.signals.common import PER_MS, Script, analysed, ms, prompt, through_telephone
from tests.signal.test_decoding import tones

pytestmark = pytest.mark.usefixtures("recordings")


def values(sound, *names, **options):
    return [each.value for each in analysed(sound, names, **options).metrics.values()]


@pytest.mark.parametrize(("noise_db", "limit", "share"), [(None, 20, 0.95), (10, 50, 0.9)])
def test_gaps_are_timed_from_sound_to_sound(noise_db, limit, share):
    errors = timing.built_errors(6, noise_db, seed=1)
    assert timing.within([error for each in errors.values() for error in each], limit) >= share


@pytest.mark.parametrize("name", ["digits-6", "vm-intro"])
def test_a_word_that_the_network_doubts_is_found_from_its_start(name):
    for at in range(2000, 2032, 4):
        script = Script()
        script.agent(at, prompt(name))
        assert abs(find_speech(through_telephone(script.channels()[1]))[0].start_ms - at) <= 20


def test_a_faint_word_from_across_the_room_is_no_reply():
    script = Script()
    faint = script.agent(500, prompt("agent-pass")) + 2500
    script.agent(faint, prompt("digits-1") / 100)
    assert find_speech(script.channels()[1])[-1].end_ms < faint


def test_gaps_in_real_calls():
    found = timing.harper_valley_gaps()
    assert found["found"] >= 0.85 and found["median error, ms"] <= 60


def test_yields_and_false_yields_of_a_real_agent():
    found = {name[:13]: figures[1:] for name, figures in timing.vapi_moments().items()}
    for name in ("01-hard-inter", "05-hold-on", "08-rapid-1", "10-quiet-retr", "12-greeting-o"):
        assert found[name][0] < 600 and not found[name][1]
    assert found["07-correction"][0] > 1000
    assert found["04-backchanne"] == (None, 1)
    assert not any(found["03-backchanne"])


def test_bleed_is_not_speech():
    found = timing.ami_bleed()
    assert found["bleed taken for speech"] < 0.02 and found["own turns that are sound"] > 0.75


def test_a_click_the_callers_echo_and_hold_music_are_no_reply(recordings):
    script = Script()
    end = script.caller(500, prompt("invalid"))
    script.agent(750, 0.15 * prompt("invalid"))
    script.agent(end + 500, np.full(32, 0.5, np.float32))
    music = read_audio(recordings / "hold-music" / "manolo_camp-morning_coffee.wav")[0][20 * RATE : 28 * RATE]
    script.agent(script.agent(end + 1000, music) + 500, prompt("vm-intro"))
    result = analysed(script.channels(), ["max_latency", "dead_air", "music", "audio_defects", "ai_interrupts"])
    latency, silence, stretches, _, interrupts = (each.value for each in result.metrics.values())
    assert (latency, stretches, interrupts) == (pytest.approx(9500, abs=20), 1, 0)
    assert silence < 2000
    assert result.metrics["audio_defects"].details == {"echo": 1}


def test_a_reply_to_keys_is_timed_from_the_last_key():
    script = Script()
    end = script.caller(script.agent(0, prompt("agent-pass")) + 500, tones("1123#", RATE, off=0.05))
    script.agent(end + 650, prompt("invalid"))
    result = analysed(script.channels(), ["max_latency", "keypad_tones"])
    assert [each.value for each in result.metrics.values()] == [pytest.approx(700, abs=20), "1123#"]
    assert [(turn.kind, turn.text) for turn in result.call.turns][1] == ("keypad", "1123#")


def test_our_own_callers_times_are_trusted_over_its_noise(tmp_path):
    script = Script()
    end = script.caller(500, prompt("agent-pass"))
    script.caller(0, 0.3 * prompt("dir-intro"))
    script.agent(end + 700, prompt("invalid"))
    write_wav(tmp_path / "call.wav", list(script.channels()), RATE)
    turns = [Turn(speaker="caller", text="Hello", start_ms=500, end_ms=end)]
    call = Call(channel="audio", turns=turns, recording=Recording(path=str(tmp_path / "call.wav")))
    assert grade_computed(call, select(metrics=["max_latency"])).metrics["max_latency"].value == pytest.approx(
        700, abs=20
    )


@pytest.mark.parametrize("hertz", [70, 110, 220, 340])
def test_the_pitch_of_a_known_voice(hertz):
    from agenttest_runtime.audio.pitch import track_pitch
    from agenttest_runtime.audio.samples import Stretch

    phase = 2 * np.pi * hertz * np.arange(RATE) / RATE
    heard = sum(np.sin(k * phase) / k for k in range(1, 3400 // hertz) if k * hertz > 300)  # as on a telephone
    assert track_pitch(Track.of(0.1 * heard), [Stretch(0, 1000)]).hertz.mean() == pytest.approx(hertz, rel=0.01)


def test_pitch_agrees_with_praat():
    pytest.importorskip("parselmouth")
    errors = acoustics.pitch_errors([("woman", prompt("dir-intro")), ("man", quality.clip("c0_m1")[0])])
    assert errors.max() < 0.03


def test_signal_to_noise():
    assert np.abs(acoustics.noise_errors((5, 10, 30))).max() <= 2


@pytest.mark.parametrize(("true_db", "rating"), [(6, "Poor"), (15, "Acceptable"), (80, "Excellent")])
def test_noise_that_comes_only_with_the_voice(true_db, rating):
    voice, script = prompt("agent-pass"), Script()
    hiss = np.random.default_rng(0).normal(0, voice.std() / 10 ** (true_db / 20), len(voice)).astype(np.float32)
    script.caller(script.agent(500, voice + hiss) + 800, voice)
    found = analysed(script.channels(), ["signal_to_noise"]).metrics["signal_to_noise"]
    assert found.rating == rating
    assert true_db == 80 or abs(found.value - true_db) <= 2


def test_every_key_and_none_in_music(recordings):
    for name, keys in acoustics.expected_keys().items():
        assert acoustics.keys_and_music(recordings / "dtmf-audio" / name) == (keys, 0)
    keys, music_ms = acoustics.keys_and_music(recordings / "hold-music" / "manolo_camp-morning_coffee.wav")
    assert keys == "" and music_ms > 65_000
    assert acoustics.keys_and_music(recordings / "asterisk-prompts" / "demo-congrats.wav") == ("", 0)


def test_ringing_hum_and_hiss_are_not_music():
    time = np.arange(14 * RATE) / RATE
    ringing = 0.1 * (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 480 * time)) * (time % 6 < 4)
    hum = 0.02 * sum(np.sin(2 * np.pi * 60 * k * time) for k in range(1, 9))
    hiss = np.random.default_rng(0).normal(0, 0.02, len(time))
    for sound in (ringing, hum + hiss / 10, hiss):
        result = analysed([sound], ["music", "keypad_tones"])
        assert ([each.value for each in result.metrics.values()], result.call.turns) == ([0, ""], [])


@pytest.mark.parametrize("gain", [1, 0.02])
def test_shared_work_gives_the_networks_own_scores(gain):
    speech = gain * prompt("demo-congrats")[: 12 * RATE]
    assert raw_scores(Track.of(speech))[:3] == pytest.approx(quality.p835_by_window(speech), abs=0.05)


@pytest.mark.parametrize("telephone", [False, True])
@pytest.mark.parametrize("talker", ["f1", "m1"])
def test_clean_speech_passes_and_noisy_speech_fails(talker, telephone):
    assert min(quality.scores(quality.clip(f"c0_{talker}", telephone=telephone))) >= 3.5
    for condition in (6, 7):
        overall, _, background = quality.scores(quality.clip(f"c{condition}_{talker}", telephone=telephone))
        assert max(overall, background) < 3.5


def loudest(samples, after_ms):
    return after_ms * PER_MS + int(np.abs(samples[after_ms * PER_MS :][: 500 * PER_MS]).argmax())


def with_dropouts(samples):
    for at in (loudest(samples, 1000), loudest(samples, 4000)):
        samples[at : at + 60 * PER_MS] = 0
    return samples


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda x: x, set()),
        (with_dropouts, {"dropout"}),
        (lambda x: np.clip(8 * x, -1, 1), {"clipping"}),
        (lambda x: x[: loudest(x, 6000)], {"cut-off word"}),
        (lambda x: x + 0.3 * np.r_[np.zeros(180 * PER_MS), x][: len(x)], {"echo"}),
    ],
    ids=["sound", "dropout", "clipping", "cut-off", "echo"],
)
def test_defects(spoil, expected):
    script = Script()
    script.agent(500, spoil(prompt("dir-intro").copy()))
    assert set(analysed(script.channels(), ["audio_defects"]).metrics["audio_defects"].details) == expected


def test_pauses_tone_and_a_jump_in_loudness():
    script, speech = Script(), prompt("digits-7")
    script.agent(script.agent(script.agent(500, speech) + 800, speech) + 200, speech)
    paused = analysed(script.channels(), ["pauses"]).metrics["pauses"]
    assert paused.details["count"] == 1 and paused.details["total_ms"] == pytest.approx(800, abs=30)
    assert paused.value == pytest.approx(60_000 / (3 * ms(speech) + 1000), rel=0.03)

    speech = prompt("dir-intro")
    spectrum = np.fft.rfft(speech)
    dull = np.fft.irfft(spectrum * np.where(np.fft.rfftfreq(len(speech), 1 / RATE) > 300, 0.2, 1))
    assert values([dull], "natural_tone")[0] < 20 < 30 < values([speech], "natural_tone")[0]
    stepped = speech * np.where(np.arange(len(speech)) // RATE % 6 < 3, 1, 0.12)
    counts = [values([each], "volume_pitch_misalignment", agent_speaker="only")[0] for each in (speech, stepped)]
    assert counts[0] == 0 < counts[1]


def test_tempo_counts_phonemes():
    # "Please enter your password followed by the pound key" has 33.
    found = analysed([prompt("agent-pass")], ["speech_tempo"]).metrics["speech_tempo"]
    assert found.details["phonemes"] == pytest.approx(33, rel=0.25)


def test_two_speakers_in_mono():
    found = mono.mixed_calls()
    assert found["detected"] >= 0.9 and found["right speaker"] >= 0.88


def test_one_speaker_in_mono_is_the_agent():
    assert {turn.speaker for turn in analysed([prompt("demo-congrats")], ["duration"]).call.turns} == {"agent"}
