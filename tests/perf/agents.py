"""Agents that count their calls."""

import asyncio

import numpy as np
from starlette.responses import JSONResponse

from agenttest_runtime.audio.samples import to_mulaw
from tests.support.stream_agent import answers

TONE = to_mulaw(0.3 * np.sin(np.arange(1600) / 2).astype(np.float32))


class Chat:
    """It slows down above `slows_above` requests at once, and fails above `fails_above`."""

    def __init__(self, slows_above=10_000, fails_above=10_000, seconds=0.3):
        self._slows_above, self._fails_above, self._seconds = slows_above, fails_above, seconds
        self.busy, self.most, self.messages = 0, 0, []

    async def __call__(self, body, request):
        self.messages.append(body["message"])
        if self.busy >= self._fails_above:
            return JSONResponse({}, 500)
        self.busy += 1
        self.most = max(self.most, self.busy)
        await asyncio.sleep(self._seconds * (8 if self.busy > self._slows_above else 1))
        self.busy -= 1
        return {"reply": "OK"}


class Switchboard:
    """The behaviour of a stream agent that answers with a tone."""

    def __init__(self, delay=0.5):
        self._answer = answers(delay, TONE, TONE)
        self.up, self.streams = 0, []

    async def __call__(self, stream):
        self.streams.append(stream)
        self.up += 1
        try:
            await self._answer(stream)
        finally:
            self.up -= 1


def on_a_stream(folder, url, script=("Hello.",), **connection):
    folder.agent(connections={"line": {"type": "stream", "url": url, **connection}})
    folder.test("call", script)
