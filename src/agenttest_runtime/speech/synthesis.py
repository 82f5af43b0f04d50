"""Text to speech, with lines kept so that each is rendered once."""

import io
from pathlib import Path

import numpy as np

from agenttest_runtime.audio.samples import FRAME, RATE, Array, Samples, decibels, resample, to_pcm
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.config import Speech
from agenttest_runtime.definitions.writing import write_atomically
from agenttest_runtime.speech.voices import Voice, find_voice

RENDERING = 2  # raised whenever a line would sound different, so that kept lines are rendered again
LEVEL = 0.08  # -22 dB against full scale, as speech on a phone line is
FAINT_DB = 24
EDGES_DB = 30, 25  # below the loudest frame, at the start and at the end


def synthesize(
    text: str,
    voice: Voice | str | None = None,
    settings: Speech | None = None,
    *,
    rate: int = RATE,
    cache: Path | None = None,
) -> Samples:
    """A line from its first sound to its last, at a standard level. It blocks. `cache` is a folder to keep it in."""
    settings = settings or Speech()
    voice = voice if isinstance(voice, Voice) else find_voice(voice, settings)
    provider, _, model = (settings.tts or "").partition(":")
    model = model if provider == voice.provider else ""
    kept = cache / f"{content_hash([RENDERING, text, voice.model_dump(), model])}.npy" if cache else None
    if kept and kept.is_file():
        return _at_rate(np.load(kept), rate)
    if voice.provider == "piper":
        from agenttest_runtime.speech import piper

        sound = piper.speak(text, voice, settings.models_folder)
    else:
        from agenttest_runtime.speech import plugins

        sound = plugins.speak(text, voice, model)
    sound = trimmed(sound)
    line = to_pcm(sound * min(LEVEL / sound.std(), 0.9 / np.abs(sound).max()) if len(sound) else sound)
    if kept:
        np.save(content := io.BytesIO(), line)
        write_atomically(kept, content.getvalue())
    return _at_rate(line, rate)


def _at_rate(line: Array, rate: int) -> Samples:
    """The telephone band leaves almost nothing of an "s". At either end of a line, it is raised so as to be heard."""
    sound, frame = resample(line, RATE, rate), rate // 100
    if rate >= RATE or not len(sound):
        return sound
    levels = decibels(sound[: len(sound) // frame * frame].reshape(-1, frame).var(axis=1))
    lift = np.clip(levels.max() - FAINT_DB - levels, 0, FAINT_DB)
    loud = np.flatnonzero(lift == 0)
    lift[loud[0] : loud[-1]] = 0
    gain = np.interp(np.arange(len(sound)) / frame - 0.5, np.arange(len(lift)), 10 ** (lift / 20))
    return np.asarray(sound * gain, np.float32)


def load_voice(voice: Voice, settings: Speech) -> None:
    if voice.provider == "piper":
        from agenttest_runtime.speech import piper

        piper.load(voice.id, settings.models_folder)
    else:
        from agenttest_runtime.speech import plugins

        plugins.plugin(voice.provider)


def trimmed(sound: Samples) -> Samples:
    """16 kHz sound without its quiet ends, so that any detector finds it starting and stopping where we do."""
    levels = decibels(sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME).var(axis=1))
    first, last = (np.flatnonzero(levels > max(levels.max(initial=-120) - edge, -70)) for edge in EDGES_DB)
    return sound[first[0] * FRAME : (last[-1] + 1) * FRAME] if len(last) else sound[:0]
