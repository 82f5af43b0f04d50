"""Speech from a livekit-agents plugin. Each request has an event loop of its own, away from the audio clock."""

import asyncio
import inspect
import threading
from annotationlib import Format
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
from livekit import rtc
from livekit.agents import Plugin, stt
from livekit.agents.utils import http_context

from agenttest_runtime.audio.samples import RATE, Array, Samples, resample, to_pcm
from agenttest_runtime.conversation.call import Word
from agenttest_runtime.errors import AgentTestError, DefinitionError, Fault, shorten
from agenttest_runtime.speech.recognition import Heard, Recogniser
from agenttest_runtime.speech.voices import Voice, require_installed

PATIENCE = 120
AT_ONCE = 8
MARGIN_MS = 100
SURE = 0.6

_importing = threading.Lock()


@cache
def plugin(provider: str) -> ModuleType:
    require_installed(provider)
    # A plugin adds itself to a worker's list on import, which is refused off the main thread. We are no worker.
    with _importing, patch.object(Plugin, "register_plugin"):
        return import_module(f"livekit.plugins.{provider}")


@asynccontextmanager
async def _using(provider: str, kind: str, **wanted: str) -> AsyncIterator[Any]:
    """Plugins do not agree on the name of the argument that chooses a voice."""
    if not (make := getattr(plugin(provider), kind, None)):
        raise DefinitionError(f"The speech provider '{provider}' has no {kind}. Name another under [speech].")
    accepted = inspect.signature(make, annotation_format=Format.FORWARDREF).parameters
    options = {key: value for key, value in wanted.items() if value and key != "voice" and key in accepted}
    if voice := wanted.get("voice"):
        options[next((key for key in ("voice", "voice_id", "voice_name", "speaker") if key in accepted), "model")] = (
            voice
        )
    try:
        async with asyncio.timeout(PATIENCE), http_context.open(), make(**options) as engine:
            yield engine
    except AgentTestError:
        raise
    except Exception as error:
        what = shorten(str(error) or type(error).__name__, 160).rstrip(".")
        raise Fault("line", f"The {provider} {kind} failed ({what}). Check its key and [speech].") from None


def speak(text: str, voice: Voice, model: str) -> Samples:
    async def ask() -> Samples:
        async with (
            _using(voice.provider, "TTS", voice=voice.id, model=model) as engine,
            engine.synthesize(text) as parts,
        ):
            frame = await parts.collect()
            return resample(np.frombuffer(frame.data, np.int16)[:: frame.num_channels], frame.sample_rate, RATE)

    return asyncio.run(ask())


class PluginRecogniser(Recogniser):
    def __init__(self, provider: str, model: str, language: str) -> None:
        plugin(provider)
        self._provider, self._options = provider, {"model": model, "language": language}

    def transcribe(
        self,
        samples: Array,
        rate: int,
        stretches: Sequence[tuple[int, int]],
        *,
        quick: bool = False,
        careful: bool = False,
    ) -> list[Heard]:
        async def one(engine: Any, turn: asyncio.Semaphore, start: int, end: int) -> Heard:
            async with turn:
                low = max(0, start - MARGIN_MS)
                sound = to_pcm(resample(samples[low * rate // 1000 : (end + MARGIN_MS) * rate // 1000], rate, RATE))
                found = await _recognise(engine, rtc.AudioFrame(sound.tobytes(), RATE, 1, len(sound)))

            def at(seconds: float) -> int:
                return min(end, max(start, low + round(seconds * 1000)))

            timed = [word for each in found for word in each.words or () if isinstance(word.end_time, float | int)]
            words = [Word(text=word.strip(), start_ms=at(word.start_time), end_ms=at(word.end_time)) for word in timed]
            text = " ".join(each.text.strip() for each in found).strip()
            return Heard(text, words, not text or any(0 < each.confidence < SURE for each in found))

        async def ask() -> list[Heard]:
            turn = asyncio.Semaphore(AT_ONCE)
            async with _using(self._provider, "STT", **self._options) as engine:
                return await asyncio.gather(*(one(engine, turn, *stretch) for stretch in stretches))

        return asyncio.run(ask()) if stretches else []


async def _recognise(engine: Any, frame: rtc.AudioFrame) -> list[Any]:
    if engine.capabilities.offline_recognize:
        return list((await engine.recognize(frame)).alternatives[:1])
    async with engine.stream() as stream:
        stream.push_frame(frame)
        stream.end_input()
        final = stt.SpeechEventType.FINAL_TRANSCRIPT
        return [event.alternatives[0] async for event in stream if event.type == final and event.alternatives]
