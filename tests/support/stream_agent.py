"""An agent on a Twilio media stream whose delay is known. It shares no timing code with the caller.

`with stream_agent(behave) as url` serves one from a thread. As a process of its own, which prints its URL:
python -m tests.support.stream_agent DELAY_MS
"""

import asyncio
import json
import sys
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from functools import cache
from time import monotonic

import numpy as np
from aiohttp import WSMsgType, web

from agenttest_runtime.audio.samples import from_mulaw, to_mulaw

_LOUD = bytes((np.abs(from_mulaw(bytes(range(256))).astype(int)) > 100).astype(np.uint8))


@cache
def speech(text, voice="linda"):
    """Words as 8 kHz μ-law, from their first sound to their last."""
    from agenttest_runtime.speech.synthesis import synthesize

    return to_mulaw(synthesize(text, voice, rate=8000))


def quiet(seconds):
    return b"\xff" * round(seconds * 8000)


class Stream:
    """The agent's end of one call. Its times are on `monotonic`."""

    def __init__(self, socket, request, start):
        self.socket, self.request, self.start = socket, request, start
        self.began = monotonic()
        self.audio = bytearray()
        self.keys = ""
        self.events = []
        self.last_sound = 0
        self._answered = 0
        self._marks = {}
        self._changed = asyncio.Event()

    async def send(self, event, **content):
        message = {"event": event, "streamSid": self.start["streamSid"], **({event: content} if content else {})}
        await self.socket.send_json(message)

    async def queue(self, audio):
        """Send audio all at once, as a synthesiser that is faster than speech does."""
        await self.send("media", payload=b64encode(audio).decode())

    async def played(self):
        """Wait for all that is queued to have been played."""
        name = str(len(self._marks))
        self._marks[name] = asyncio.Event()
        await self.send("mark", name=name)
        await self._marks[name].wait()

    async def say(self, audio):
        await self.queue(audio)
        await self.played()

    async def caller_starts(self):
        while self.last_sound <= self._answered:
            self._changed.clear()
            await self._changed.wait()

    async def caller_stops(self, delay=0.5):
        """Return exactly `delay` seconds after the caller's last sound or key arrived."""
        await self.caller_starts()
        while (left := self.last_sound + delay - monotonic()) > 0:
            await asyncio.sleep(left)
        self._answered = self.last_sound

    async def read(self):
        async for message in self.socket:
            if message.type is not WSMsgType.TEXT:
                break
            data = json.loads(message.data)
            if data["event"] == "media":
                self.audio += (frame := b64decode(data["media"]["payload"]))
                if frame.translate(_LOUD).count(1) < 20:
                    continue
            else:
                self.events.append(data)
                if data["event"] == "mark":
                    self._marks[data["mark"]["name"]].set()
                if data["event"] != "dtmf":
                    continue
                self.keys += data["dtmf"]["digit"]
            self.last_sound = monotonic()
            self._changed.set()


def answers(delay, reply, greeting=b""):
    """An agent that gives the same reply `delay` seconds after each thing that the caller says."""

    async def behave(stream):
        if greeting:
            await stream.queue(greeting)
        while True:
            await stream.caller_stops(delay)
            await stream.queue(reply)

    return behave


def make_app(behave, ring=0):
    """`behave(stream)` runs for each call, and hangs up by returning."""

    async def answer(request):
        await asyncio.sleep(ring)
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        assert (await socket.receive_json())["event"] == "connected"
        stream = Stream(socket, request, (await socket.receive_json())["start"])
        tasks = [asyncio.create_task(stream.read()), asyncio.create_task(behave(stream))]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            with suppress(ConnectionError):
                done.pop().result()
            await socket.close()
        finally:
            for task in tasks:
                task.cancel()
        return socket

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    return app


@contextmanager
def stream_agent(behave, ring=0):
    from agenttest_cli.demo.sockets import serving_sockets

    with serving_sockets(make_app(behave, ring)) as port:
        yield f"ws://127.0.0.1:{port}/media"


if __name__ == "__main__":
    with stream_agent(
        answers(int(sys.argv[1]) / 1000, speech("Certainly. What else?"), speech("How can I help?"))
    ) as url:
        print(url, flush=True)
        sys.stdin.read()
