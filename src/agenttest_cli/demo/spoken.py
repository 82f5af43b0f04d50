"""The receptionist on a Twilio media stream, with local speech."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

import httpx2
from aiohttp import web

from agenttest_cli.demo.receptionist import GREETING, PLANTED_BUG, Deployed, clinic_tool
from agenttest_runtime.audio.samples import from_mulaw, to_mulaw
from agenttest_runtime.audio.speech import find_speech
from agenttest_runtime.safety.network import ssl_context
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import synthesize
from agenttest_runtime.speech.threads import aside

RATE = 8000
LISTENS_EVERY = 0.1
END_OF_TURN_MS = 500
BARGE_IN_MS = 500


def make_spoken_app(faults: Collection[str] = (PLANTED_BUG,)) -> web.Application:
    """It blocks while the models load."""
    _spoken(GREETING)
    recogniser()

    async def answer(request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        await socket.receive_json()
        start = (await socket.receive_json())["start"]
        stubs = start["customParameters"].get("tools", "")
        tool = partial(_stubbed_tool, stubs) if urlsplit(stubs).hostname == "127.0.0.1" else clinic_tool
        call = _Call(socket, start["streamSid"], Deployed(faults, tool))
        talking = asyncio.create_task(call.talk())
        try:
            await call.listen()
        finally:
            talking.cancel()
            with suppress(asyncio.CancelledError, ConnectionError):
                await talking
        return socket

    app = web.Application()
    app.router.add_get("/media", answer)
    return app


@lru_cache(maxsize=256)
def _spoken(text: str) -> str:
    return b64encode(to_mulaw(synthesize(text, "linda", rate=RATE))).decode()


def _stubbed_tool(stubs: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return dict(httpx2.post(f"{stubs}/tools/{name}", json=arguments, verify=ssl_context(), trust_env=False).json())


class _Call:
    def __init__(self, socket: web.WebSocketResponse, sid: str, receptionist: Deployed) -> None:
        self._socket, self._sid, self._receptionist = socket, sid, receptionist
        self._audio = bytearray()
        self._keys = ""
        self._playing = 0

    async def listen(self) -> None:
        async for message in self._socket:
            data = json.loads(message.data)
            if data["event"] == "media":
                self._audio += b64decode(data["media"]["payload"])
            elif data["event"] == "dtmf":
                self._keys += data["dtmf"]["digit"]
            elif data["event"] == "mark":
                self._playing -= 1

    async def talk(self) -> None:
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
        await self._send("media", media={"payload": await aside(_spoken, text)})
        self._playing += 1
        await self._send("mark", mark={"name": "said"})

    async def _send(self, event: str, **content: Any) -> None:
        await self._socket.send_json({"event": event, "streamSid": self._sid, **content})

    async def _next_words(self) -> str:
        while not self._keys.endswith("#"):
            await asyncio.sleep(LISTENS_EVERY)
            sound = from_mulaw(bytes(self._audio))
            if not (speech := await aside(find_speech, sound, RATE)):
                del self._audio[:-RATE]
                continue
            start, end = speech[0].start_ms, speech[-1].end_ms
            if self._playing and end - start > BARGE_IN_MS:
                await self._send("clear")
            if len(sound) * 1000 // RATE - end > END_OF_TURN_MS:
                del self._audio[: len(sound)]
                if not self._playing or end - start > BARGE_IN_MS:
                    return (await aside(recogniser().transcribe, sound, RATE, [(start, end)], quick=True))[0].text
        keys, self._keys = self._keys, ""
        return keys
