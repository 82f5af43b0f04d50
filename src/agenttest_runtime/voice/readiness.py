"""What a run's calls need before the first is placed. Loading a model holds up every thread, so none loads later."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import cache

from agenttest_runtime.audio.channel import survey
from agenttest_runtime.audio.track import Track
from agenttest_runtime.definitions.config import Speech
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runtime import Scope
from agenttest_runtime.speech.models import speech_settings
from agenttest_runtime.speech.recognition import Recogniser, recogniser
from agenttest_runtime.speech.synthesis import load_voice
from agenttest_runtime.speech.threads import aside
from agenttest_runtime.speech.voices import Voice, find_voice, require_installed
from agenttest_runtime.voice.files import audio_file
from agenttest_runtime.voice.noises import find_noise
from agenttest_runtime.voice.speaker import key_tones


async def _voices_of(scope: Scope) -> dict[tuple[str, str], Voice]:
    voices: dict[tuple[str, str], Voice] = {}
    return await scope.shared.get("voices", lambda: nullcontext(voices))


async def check_ready(case: Case, scope: Scope) -> None:
    """Raise for a voice, a noise or a file that is not there. It is quick, and loads nothing."""
    workspace, caller = scope.runtime.workspace, case.test.caller
    settings = workspace.config.speech
    voice = find_voice(caller.voice, settings)
    require_installed(voice.provider)
    require_installed((settings.stt or "whisper").partition(":")[0])
    find_noise(caller.noise, workspace, case.agent_name)
    for step in caller.script:
        if step.play:
            audio_file(step.play, workspace, case.agent_name)
    (await _voices_of(scope))[voice.provider, voice.id] = voice


async def load_models(scope: Scope) -> Recogniser:
    """Load every model that the run's cases were found to need, once."""

    @asynccontextmanager
    async def load() -> AsyncIterator[Recogniser]:
        voices = list((await _voices_of(scope)).values())
        yield await aside(load_speech, voices, speech_settings(scope.runtime.workspace))

    return await scope.shared.get("speech models", load)


def load_speech(voices: list[Voice], settings: Speech) -> Recogniser:
    for voice in voices:
        load_voice(voice, settings)
    loaded = recogniser(settings)
    _settle()
    return loaded


@cache
def _settle() -> None:
    """Do now what would stall the calls that are still going when the first of them is graded."""
    from agenttest_runtime.audio.dnsmos_graphs import p808, p835

    survey([Track.of(key_tones("123"))])
    p835()
    p808()
    gc.collect()
    gc.freeze()  # a full collection that walks all the libraries' objects takes up to 0.3 s
