"""DeepEval's WebSocket voice connector as the caller, in DeepEval's own environment.

It has no Twilio dialect, so the two methods that frame audio are replaced, with a codec written in C: install
audioop-lts beside it.
"""

import asyncio
import itertools
import json
import os
import sys
import time
from base64 import b64decode, b64encode
from pathlib import Path

import audioop
from deepeval.test_case import Audio
from deepeval.voice.connectors.transports.websocket import InboundEvent, WebSocketConnector


class Twilio(WebSocketConnector):
    def _encode_outbound(self, pcm):
        return json.dumps({"event": "media", "media": {"payload": b64encode(audioop.lin2ulaw(pcm, 2)).decode()}})

    def _decode_inbound(self, raw):
        return InboundEvent(audio=audioop.ulaw2lin(b64decode(json.loads(raw)["media"]["payload"]), 2))


async def call(url, rate, lines, replies):
    connector = Twilio(url, sample_rate=rate)
    connector._send_rate = connector._recv_rate = 8000
    await connector.connect()
    for line in itertools.cycle(lines):
        replies.append((await connector.exchange_turn(line)).latency_ms is not None)


async def main(url, rate, calls, seconds, *files):
    lines = [Audio.from_bytes(Path(file).read_bytes(), "audio/wav") for file in files]
    replies, tasks = [], []
    for _ in range(int(calls)):
        tasks.append(asyncio.create_task(call(url, int(rate), lines, replies)))
        await asyncio.sleep(0.05)
    began = time.time()
    for failed in (await asyncio.wait(tasks, timeout=float(seconds)))[0]:
        failed.result()
    print(json.dumps({"from": began, "until": time.time(), "turns": len(replies), "replies": sum(replies)}), flush=True)
    os._exit(0)  # a turn that is under way outlasts being cancelled


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
