"""Local text to speech."""

import json
import os
import threading
from dataclasses import replace
from functools import cache

import numpy as np

from agenttest_runtime.audio.networks import session  # before piper, which imports onnxruntime

# isort: split
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

from agenttest_runtime.audio.samples import FRAME, RATE, Samples, decibels, resample, runs
from agenttest_runtime.speech.models import model_file
from agenttest_runtime.speech.voices import ACCENTS, PITCHES, SPEEDS, Voice
from agenttest_runtime.speech.wording import as_said

SENTENCE_GAP = 0.15
LONG_PAUSE, SHORT_PAUSE = 40, 30  # frames. Many agents take half a second of quiet for the end of a turn
QUIET_DB = 30
UNHURRIED = 1.15  # without their randomness, the models speak faster than people do

_loading = threading.Lock()
_cores = threading.Semaphore(os.cpu_count() or 1)


def load(model: str, folder: str | None) -> PiperVoice:
    with _loading:
        return _load(model, folder)


@cache
def _load(model: str, folder: str | None) -> PiperVoice:
    locale, speaker, quality = model.split("-")
    name = f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{model}.onnx"
    config, network = (model_file("rhasspy/piper-voices", each, folder) for each in (f"{name}.json", name))
    return PiperVoice(session(network), PiperConfig.from_dict(json.loads(config.read_bytes())))


def speak(text: str, voice: Voice, folder: str | None) -> Samples:
    speaker, pitch = load(voice.id, folder), PITCHES[voice.pitch]
    if voice.accent in ACCENTS:
        speaker = replace(speaker, config=replace(speaker.config, espeak_voice=ACCENTS[voice.accent]))
    # With none of the model's own randomness, the same line is the same sound on every run.
    style = SynthesisConfig(length_scale=UNHURRIED * pitch / SPEEDS[voice.speed], noise_scale=0, noise_w_scale=0)
    text = as_said(text) if voice.id.startswith("en_") else text
    rate = speaker.config.sample_rate
    gap = np.zeros(round(SENTENCE_GAP * rate), np.float32)
    with _cores:
        parts = [part for sentence in speaker.synthesize(text, style) for part in (sentence.audio_float_array, gap)]
    return _without_long_pauses(resample(np.concatenate([gap, *parts]), round(rate * pitch), RATE))


def _without_long_pauses(sound: Samples) -> Samples:
    """A model may rest for a second at a comma, and the agent would rightly answer in the gap."""
    levels = decibels(sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME).var(axis=1))
    kept = np.ones(len(sound), bool)
    for start, end in runs(levels < levels.max() - QUIET_DB):
        if start and end < len(levels) and end - start > LONG_PAUSE:
            kept[(start + SHORT_PAUSE // 2) * FRAME : (end - SHORT_PAUSE // 2) * FRAME] = False
    return sound[kept]
