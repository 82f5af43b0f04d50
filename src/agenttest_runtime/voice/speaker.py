"""The caller's steps as sound, in its voice and surroundings, ready for a line."""

from functools import cached_property

import numpy as np

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import RATE, Samples, resample
from agenttest_runtime.audio.tones import FREQUENCIES, KEYS
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, Fault, shorten
from agenttest_runtime.runs.job import Case
from agenttest_runtime.speech.models import speech_settings
from agenttest_runtime.speech.synthesis import synthesize, trimmed
from agenttest_runtime.speech.voices import find_voice
from agenttest_runtime.voice.codec import FRAME, Codec
from agenttest_runtime.voice.files import audio_file
from agenttest_runtime.voice.noise import Noise
from agenttest_runtime.voice.noises import find_noise
from agenttest_runtime.voice.phone import KEY_LENGTH, Clip

HELLO = Step(say="Hello?")


def key_tones(keys: str, rate: int = RATE) -> Samples:
    """The tones of keys, with as long a silence between each two."""
    times = np.arange(round(KEY_LENGTH * rate)) / rate
    parts = []
    for key in keys:
        row, column = divmod(KEYS.index(key), 4)
        parts += [0 * times, 0.15 * np.sin(2 * np.pi * np.outer(times, FREQUENCIES[[row, 4 + column]])).sum(axis=1)]
    return np.concatenate(parts[1:]).astype(np.float32)


class Speaker:
    """Its methods block. A scripted line is kept on disk, so it is only ever synthesised once."""

    def __init__(self, case: Case, workspace: Workspace, codec: Codec) -> None:
        self._case, self._workspace, self._codec = case, workspace, codec
        self.settings = speech_settings(workspace)
        self.voice = find_voice(case.test.caller.voice, self.settings)
        self._choice = find_noise(case.test.caller.noise, workspace, case.agent_name)

    @cached_property
    def _noise(self) -> Noise | None:
        return Noise.of(self._choice) if self._choice else None

    def background(self) -> bytes:
        return self._encoded(self._noise.background) if self._noise else b""

    def clip(self, step: Step, *, keep: bool = True) -> Clip:
        """The sound of a step that has words or keys."""
        sound = self._sound(step, keep)
        lead = -len(sound) % round(FRAME * RATE)
        sound = np.concatenate([np.zeros(lead, np.float32), sound])
        if self._noise and not step.keypad:
            sound = self._noise.over(sound, step.text)
        return Clip(self._encoded(sound), lead / RATE)

    def _sound(self, step: Step, keep: bool) -> Samples:
        rate = self._codec.rate
        if step.keypad:
            return key_tones(step.keypad)
        if step.play:
            path = audio_file(step.play, self._workspace, self._case.agent_name)
            sound = trimmed(resample(read_audio(path, rate).mean(axis=0), rate, RATE))
            if not len(sound):
                raise DefinitionError(f"{step.play} is silent. Play another file, or use a silence step.")
            return sound
        cache = self._workspace.data_folder / "speech" if keep else None
        if not len(sound := synthesize(step.text, self.voice, self.settings, rate=rate, cache=cache)):
            advice = "Write words, or use a silence step"
            raise Fault("test" if keep else "caller", f'"{shorten(step.text, 60)}" makes no sound. {advice}.')
        return resample(sound, rate, RATE)

    def _encoded(self, sound: Samples) -> bytes:
        return self._codec.encode(resample(sound, RATE, self._codec.rate))
