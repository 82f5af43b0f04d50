import io
import os

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttest_runtime.analysis.hearing import survey_file
from agenttest_runtime.audio import track
from agenttest_runtime.audio.decoding import decode, read_audio
from agenttest_runtime.audio.samples import from_mulaw, runs, to_float, to_mulaw
from agenttest_runtime.audio.tones import FREQUENCIES, KEYS, find_keys
from agenttest_runtime.audio.wav import wav_bytes
from agenttest_runtime.errors import AgentTestError


def tones(keys, rate, on=0.1, off=0.1, detune=1.0):
    time = np.arange(int(on * rate)) / rate
    pairs = [FREQUENCIES[[KEYS.index(key) // 4, 4 + KEYS.index(key) % 4]] * detune for key in keys]
    gap = np.zeros(int(off * rate))
    return np.concatenate(
        [part for pair in pairs for part in (gap, 0.2 * np.sin(2 * np.pi * np.outer(pair, time)).sum(axis=0), gap)]
    )


def encoded(path, codec, rate, channels):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.array(channels, np.float32), "fltp", "stereo")
        frame.rate = rate
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.wav", "pcm_s16le", 44_100),
        ("a.wav", "pcm_s24le", 96_000),
        ("a.wav", "pcm_f32le", 11_025),
        ("a.wav", "pcm_u8", 8000),
        ("a.wav", "pcm_mulaw", 8000),
        ("a.wav", "pcm_alaw", 8000),
        ("a.mp3", "libmp3lame", 22_050),
        ("a.ogg", "libopus", 48_000),
        ("a.flac", "flac", 16_000),
        ("é 1:2.m4a", "aac", 32_000),
    ],
)
def test_each_format_keeps_its_channels_and_times(tmp_path, name, codec, rate):
    decoded = decode(encoded(tmp_path / name, codec, rate, [tones("123", rate), tones("#0*", rate)]))
    assert not decoded.cut_off
    found = [find_keys(each) for each in decoded.tracks]
    assert ["".join(tone.key for tone in each) for each in found] == ["123", "#0*"]
    # An encoder may put silence of its own in front.
    assert np.diff([tone.start_ms for tone in found[0]]) == pytest.approx([300, 300], abs=8)


def test_mulaw_without_a_header(tmp_path):
    (tmp_path / "a.ulaw").write_bytes(to_mulaw(tones("42", 8000)))
    assert [tone.key for tone in find_keys(read_audio(tmp_path / "a.ulaw")[0])] == ["4", "2"]


def test_mulaw_agrees_with_the_decoder(tmp_path):
    (tmp_path / "a.ulaw").write_bytes(codes := bytes(range(256)))
    assert np.array_equal(read_audio(tmp_path / "a.ulaw", 8000)[0], to_float(from_mulaw(codes)))
    assert np.array_equal(from_mulaw(to_mulaw(from_mulaw(codes))), from_mulaw(codes))


def test_a_file_that_ends_on_an_empty_packet_is_read_whole(recordings):
    assert decode(recordings / "dtmf-audio" / "very_short_dtmf_tones.ogg").ms == pytest.approx(12_430, abs=30)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>Access denied</html>", "is not audio"),
        (b"RIFF\x00\x00", "is not audio"),
        (wav_bytes([np.zeros(8000)], 8000)[:44], "holds no sound|is not audio"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n", "is not audio"),
        (wav_bytes([np.zeros(80)] * 9, 8000), "has 9 channels"),
        (wav_bytes([np.zeros(600_000)], 40), "longer than 4 hours"),
    ],
    ids=range(7),
)
def test_what_is_not_a_recording_is_named(tmp_path, content, message):
    (tmp_path / "call.wav").write_bytes(content)
    with pytest.raises(AgentTestError, match=f"^call.wav .*({message})"):
        decode(tmp_path / "call.wav")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="It needs named pipes.")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "call.wav")
    with pytest.raises(AgentTestError, match="not a file"):
        decode(tmp_path / "call.wav")


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.mp3", "libmp3lame"), ("a.flac", "flac")])
def test_half_a_file_is_known_to_be_cut_off(tmp_path, name, codec):
    whole = encoded(tmp_path / name, codec, 16_000, [tones("1234567890" * 2, 16_000)] * 2).read_bytes()
    decoded = decode(whole[: len(whole) * 2 // 3])
    assert decoded.cut_off and 2000 < decoded.ms < 5000


@settings(max_examples=40)
@given(st.integers(0, 80), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_never_gives_a_traceback(place, damage):
    file = io.BytesIO(wav_bytes([tones("1", 8000)], 8000))
    file.seek(place)
    file.write(damage)
    try:
        assert decode(file.getvalue()).ms >= 0
    except AgentTestError as error:
        assert str(error).startswith("The audio")


@settings(max_examples=25)
@given(st.text(KEYS, min_size=1, max_size=6), st.floats(0.04, 0.3), st.floats(0.985, 1.015))
def test_every_key_is_heard_once_through_noise(keys, length, detune):
    sound = tones(keys, 8000, length, 0.025, detune)
    sound += np.random.default_rng(0).normal(0, 0.03, len(sound))
    assert "".join(tone.key for tone in find_keys(sound, 8000)) == keys


def test_tones_that_are_out_of_tune_are_no_keys():
    assert find_keys(tones("159", 8000, detune=1.04), 8000) == []


@pytest.mark.parametrize(("gain", "codec", "name"), [(1, "pcm_s16le", "a.wav"), (-0.3, "libmp3lame", "a.mp3")])
def test_one_signal_on_both_channels_is_mono(tmp_path, gain, codec, name):
    sound = tones("123", 16_000)
    assert len(survey_file(encoded(tmp_path / name, codec, 16_000, [sound, gain * sound])).channels) == 1


def test_a_track_on_disk_reads_like_one_in_memory(monkeypatch):
    monkeypatch.setattr(track, "IN_MEMORY_BYTES", 1000)
    sound = np.random.default_rng(0).normal(0, 0.1, 200_000).astype(np.float32)
    kept = track.Track.of(sound)
    assert np.array_equal(kept.read(-5, 200_003), np.r_[np.zeros(5), sound, np.zeros(3)])
    assert kept.power.mean() == pytest.approx(0.01, rel=0.02) == kept.bands.sum(axis=1).mean()


@given(st.lists(st.booleans(), max_size=30))
def test_runs_cover_exactly_what_is_true(mask):
    assert [at for start, end in runs(np.array(mask)) for at in range(start, end)] == np.flatnonzero(mask).tolist()
