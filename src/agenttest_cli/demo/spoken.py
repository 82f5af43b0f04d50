"""The receptionist on a Twilio media stream, with local speech."""

import asyncio
import json
from base64 import b64decode, b64encode
from contextlib import suppress
from functools import lru_cache
from typing import Any

from aiohttp import web

from agenttest_cli.demo.receptionist import GREETING, Deployed, Rules, with_planted_bug
from agenttest_cli.demo.server import tools_at
from agenttest_runtime.audio.samples import Stretch, from_mulaw, to_mulaw
from agenttest_runtime.audio.speech import find_speech
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import synthesize
from agenttest_runtime.speech.threads import aside

RATE = 8000
LISTENS_EVERY = 0.1


def make_spoken_app() -> web.Application:
    """It blocks while the models load."""
    spoken(GREETING)
    recogniser()
    app = web.Application()
    app.router.add_get("/media", PhoneCall.answer)
    return app


@lru_cache(maxsize=256)
def spoken(text: str) -> bytes:
    return to_mulaw(synthesize(text, "linda", rate=RATE))


class PhoneCall:
    end_of_turn_ms = 500
    barge_in_ms = 500

    def __init__(self, socket: web.WebSocketResponse, sid: str, receptionist: Deployed) -> None:
        self._socket, self._sid, self._receptionist = socket, sid, receptionist
        self._audio = bytearray()
        self._keys = ""
        self._playing = 0

    @classmethod
    async def answer(cls, request: web.Request, rules: Rules = with_planted_bug) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        await socket.receive_json()
        start = (await socket.receive_json())["start"]
        call = cls(socket, start["streamSid"], Deployed(rules, tools_at(start["customParameters"].get("tools", ""))))
        talking = asyncio.create_task(call._talk())
        try:
            await call._listen()
        finally:
            talking.cancel()
            with suppress(asyncio.CancelledError, ConnectionError):
                await talking
        return socket

    async def _listen(self) -> None:
        async for message in self._socket:
            data = json.loads(message.data)
            if data["event"] == "media":
                self._audio += b64decode(data["media"]["payload"])
            elif data["event"] == "dtmf":
                self._press(data["dtmf"]["digit"])
            elif data["event"] == "mark":
                self._playing -= 1

    def _press(self, key: str) -> None:
        self._keys += key

    async def _talk(self) -> None:
        try:
            await self._say(GREETING)
            while not self._receptionist.ended:
                reply, _ = await asyncio.to_thread(self._receptionist.hear, await self._next_words())
                await self._say(reply)
            while self._playing:
                await asyncio.sleep(LISTENS_EVERY)
        finally:
            await self._socket.close()

    async def _say(self, text: str) -> None:
        await self._send("media", media={"payload": b64encode(await aside(self._voice, text)).decode()})
        self._playing += 1
        await self._send("mark", mark={"name": "said"})

    async def _send(self, event: str, **content: Any) -> None:
        await self._socket.send_json({"event": event, "streamSid": self._sid, **content})

    async def _next_words(self) -> str:
        while not self._keys.endswith("#"):
            await asyncio.sleep(LISTENS_EVERY)
            audio = bytes(self._audio)
            if not (speech := await self._speech_in(audio)):
                del self._audio[:-RATE]
                continue
            cuts_in = speech.ms > self.barge_in_ms
            if self._playing and cuts_in:
                await self._send("clear")
            if len(audio) * 1000 // RATE - speech.end_ms > self.end_of_turn_ms:
                del self._audio[: len(audio)]
                if cuts_in or not self._playing:
                    return await aside(self._words_in, audio, speech)
        keys, self._keys = self._keys, ""
        return keys

    async def _speech_in(self, audio: bytes) -> Stretch | None:
        found = await aside(find_speech, from_mulaw(audio), RATE)
        return Stretch(found[0].start_ms, found[-1].end_ms) if found else None

    def _words_in(self, audio: bytes, speech: Stretch) -> str:
        return recogniser().transcribe(from_mulaw(audio), RATE, [speech], quick=True)[0].text

    def _voice(self, text: str) -> bytes:
        return spoken(text)
