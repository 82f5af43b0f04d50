"""The receptionist's phone line, and faults in how it listens and speaks."""

import asyncio

import numpy as np

from agenttest_cli.demo.receptionist import GREETING
from agenttest_cli.demo.spoken import RATE, PhoneCall, spoken
from agenttest_runtime.audio.samples import Stretch, from_mulaw, to_mulaw

_remembered: dict[bytes, str] = {}


class SoundCall(PhoneCall):
    """The demo's call, made cheap so that a busy machine does not make it slow.

    The suite's line has no noise, so a level tells speech from silence. Audio that it has heard before is not
    transcribed again.
    """

    async def _speech_in(self, audio: bytes) -> Stretch | None:
        loud = _loud(audio) * 1000 // RATE
        return Stretch(int(loud[0]), int(loud[-1]) + 1) if len(loud) else None

    def _words_in(self, audio: bytes, speech: Stretch) -> str:
        loud = _loud(audio)
        if (words := audio[loud[0] : loud[-1]]) not in _remembered:
            _remembered[words] = super()._words_in(audio, speech)
        return _remembered[words]


def _loud(audio: bytes) -> np.ndarray:
    return np.flatnonzero(np.abs(from_mulaw(audio).astype(int)) > 300)


class TalksOver(SoundCall):
    """It starts its reply a second into any long sentence."""

    _cut_in = False

    async def _speech_in(self, audio: bytes) -> Stretch | None:
        speech = await super()._speech_in(audio)
        if speech and speech.ms > 1000 and not self._cut_in:
            self._cut_in = True
            await self._say("Yes, of course, I can help with that.")
        self._cut_in &= speech is not None
        return speech

    async def _send(self, event: str, **content: object) -> None:
        if not (event == "clear" and self._cut_in):
            await super()._send(event, **content)


class TalksOn(SoundCall):
    async def _send(self, event: str, **content: object) -> None:
        if event != "clear":
            await super()._send(event, **content)


class StopsForAnySound(SoundCall):
    async def _speech_in(self, audio: bytes) -> Stretch | None:
        if (speech := await super()._speech_in(audio)) and self._playing:
            await self._send("clear")
        return speech


class LosesARepeatedKey(SoundCall):
    def _press(self, key: str) -> None:
        if not self._keys.endswith(key):
            super()._press(key)


class SlowToReply(SoundCall):
    end_of_turn_ms = 3600


class SlowToGreet(SoundCall):
    async def _say(self, text: str) -> None:
        await asyncio.sleep(2.5 if text == GREETING else 0)
        await super()._say(text)


class Hisses(SoundCall):
    def _voice(self, text: str) -> bytes:
        voice = from_mulaw(spoken(text))
        hiss = np.random.default_rng(0).normal(0, voice.std() / 2, len(voice))
        return to_mulaw(np.clip(voice + hiss, -32768, 32767).astype(np.int16))


class DropsAtAKey(SoundCall):
    async def _say(self, text: str) -> None:
        if text.startswith("Thank you"):
            await self._socket.close(code=1011)
        await super()._say(text)
