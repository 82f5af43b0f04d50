"""Pitch, noise, tempo, keys and music against references: python -m benchmarks.signals.acoustics"""

import json

import numpy as np

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import RATE
from benchmarks.signals.common import DATA, Script, analysed, harper_valley, ms, prompt, prompt_texts, show

SENTENCES = ("agent-pass", "invalid", "vm-intro", "ss-noservice", "queue-youarenext")


def voices():
    """One speaker's speech at a time, from four sources."""
    yield from ((name, prompt(name)) for name in ("demo-congrats", "dir-intro", "vm-intro", "basic-pbx-ivr-main"))
    yield from (
        (name, read_audio(DATA / "p835-mos" / f"{name}.wav")[0]) for name in ("c0_f1", "c0_m1", "c8_f1", "c8_m1")
    )
    yield from ((path.name[:15], read_audio(path)[1]) for path in sorted((DATA / "vapi-barge-in").glob("*.wav")))
    yield from ((path.name[:8], read_audio(path)[1]) for path, _ in harper_valley())


def pitch_errors(clips):
    """For each clip, the relative error against the median of Praat's pitch at its default settings."""
    import parselmouth

    errors = []
    for _, samples in clips:
        hertz = parselmouth.Sound(samples.astype(float), RATE).to_pitch().selected_array["frequency"]
        ours = analysed([samples], ["average_pitch"], agent_speaker="only").metrics["average_pitch"]
        errors.append(ours.value / np.median(hertz[hertz > 0]) - 1)
    return np.abs(errors)


def noise_errors(ratios=(0, 5, 10, 20, 30, 40)):
    script, at = Script(), 500
    for name in SENTENCES:
        at = script.agent(script.caller(at, prompt("conf-getpin")) + 800, prompt(name)) + 900
    measured = (analysed(script.channels(noise_db=db), ["signal_to_noise"], 8000 if db % 10 else RATE) for db in ratios)
    # Saving at 8 kHz leaves out the upper half of the noise.
    return [
        round(each.metrics["signal_to_noise"].value - db - (3 if db % 10 else 0), 1)
        for db, each in zip(ratios, measured, strict=True)
    ]


def expected_keys():
    listed = json.loads((DATA / "dtmf-audio" / "expected.json").read_text())
    return {
        "long_dtmf_tones.mp3": "123456789#0*1",
        "stereo_dtmf_tones.wav": "1234567890",
        "very_short_dtmf_tones.ogg": listed["very_short_dtmf_tones.ogg"]["keys"],
    }


def keys_and_music(path):
    metrics = analysed(path, ["keypad_tones", "music"]).metrics
    return metrics["keypad_tones"].value, metrics["music"].details["total_ms"]


def tempo_errors():
    """Against the phonemes that eSpeak gives for each prompt's script."""
    from piper_tts.phonemize_espeak import EspeakPhonemizer

    phonemizer, errors = EspeakPhonemizer(), []
    for name, text in prompt_texts().items():
        if ms(prompt(name)) > 3000:
            symbols = "".join("".join(sentence) for sentence in phonemizer.phonemize("en-us", text))
            for pair in ("aɪ", "eɪ", "oʊ", "aʊ", "ɔɪ", "tʃ", "dʒ"):
                symbols = symbols.replace(pair, "x")
            phonemes = sum(symbol.isalpha() and symbol not in "ˈˌː" for symbol in symbols)
            metrics = analysed([prompt(name)], ["speech_tempo"], agent_speaker="only").metrics
            errors.append(metrics["speech_tempo"].details["phonemes"] / phonemes - 1)
    return np.array(errors)


if __name__ == "__main__":
    errors = pitch_errors(voices())
    show({f"pitch within 3%, of {len(errors)}": int((errors <= 0.03).sum()), "  worst": errors.max()})
    show({"signal to noise at 0, 5, 10, 20, 30, 40 dB: errors": noise_errors()})
    show(
        {
            "tempo: median error": np.median(np.abs(errors := tempo_errors())),
            "  worst": np.abs(errors).max(),
            "  bias": errors.mean(),
        }
    )
    show({name: keys_and_music(DATA / "dtmf-audio" / name) == (keys, 0) for name, keys in expected_keys().items()})
    show({"short_dtmf_sequence.mp3, four keys": keys_and_music(DATA / "dtmf-audio" / "short_dtmf_sequence.mp3")})
    show({f"{path.name}: keys, ms of music": keys_and_music(path) for path in (DATA / "hold-music").glob("*.wav")})
    speech = [path for path in DATA.glob("*/*.wav") if path.parent.name not in ("dtmf-audio", "hold-music")]
    show({f"of {len(speech)} speech files, with keys or music": [p.name for p in speech if any(keys_and_music(p))]})
