"""An agent on a media stream that is light enough to take 500 calls beside their caller. It prints its URL.

It replies a fixed time after the caller's last loud frame arrives, and ends when its input closes.
"""

import argparse
import asyncio
import json
import re
import sys
from base64 import b64decode, b64encode
from hashlib import sha1
from time import monotonic

import uvloop
from aiohttp._websocket.helpers import websocket_mask

from tests.support.stream_agent import _LOUD, speech

QUIET = b"/" * 200
GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
ACCEPT = (
    b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n"
)


def frames(text, frame_ms):
    audio = speech(text)
    size = 8 * frame_ms or len(audio)
    parts = (b64encode(audio[at : at + size]).decode() for at in range(0, len(audio), size))
    messages = (json.dumps({"event": "media", "media": {"payload": part}}).encode() for part in parts)
    return [b"\x81\x7e" + len(message).to_bytes(2) + message for message in messages]


class Call(asyncio.Protocol):
    up = 0

    def connection_made(self, transport):
        self.transport, self.buffer, self.open = transport, b"", False
        self.last_sound, self.timer = 0, None
        Call.up += 1

    def connection_lost(self, error):
        Call.up -= 1
        if self.timer:
            self.timer.cancel()

    def data_received(self, data):
        data = self.buffer + data
        if not self.open:
            if not data.endswith(b"\r\n\r\n"):
                self.buffer = data
                return
            key = re.search(rb"(?i)sec-websocket-key: (\S+)", data)[1]
            self.transport.write(ACCEPT % b64encode(sha1(key + GUID).digest()))
            self.open, data = True, b""
            if Call.up > given.drops_above:
                self.close(1011)
            else:
                self.say(GREETING, monotonic())
        while len(data) >= 6:
            size, start = data[1] & 127, 6
            if size == 126:
                size, start = int.from_bytes(data[2:4]), 8
            if len(data) < start + size:
                break
            if data[0] == 0x88:
                self.close(1000)
                return
            websocket_mask(data[start - 4 : start], message := bytearray(data[start : start + size]))
            data = data[start + size :]
            if QUIET not in message and (at := message.find(b'"payload"')) > 0:
                self.hear(b64decode(message[at:].split(b'"')[3]))
        self.buffer = data

    def hear(self, audio):
        if audio.translate(_LOUD).count(1) >= 20:
            self.last_sound = monotonic()
            self.timer = self.timer or loop.call_later(given.delay_ms / 1000, self.reply)

    def reply(self):
        delay_ms = given.slow_ms if Call.up > given.slows_above else given.delay_ms
        if (left := self.last_sound + delay_ms / 1000 - monotonic()) > 0.001:
            self.timer = loop.call_later(left, self.reply)
        else:
            self.timer = None
            self.say(REPLY, monotonic())

    def say(self, sound, began, index=0):
        if index < len(sound) and not self.transport.is_closing():
            self.transport.write(sound[index])
            loop.call_later(
                began + (index + 1) * given.frame_ms / 1000 - monotonic(), self.say, sound, began, index + 1
            )

    def close(self, code):
        if not self.transport.is_closing():
            self.transport.write(b"\x88\x02" + code.to_bytes(2))
            self.transport.close()


async def serve():
    server = await loop.create_server(Call, "127.0.0.1", 0, backlog=1024)
    print(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/media", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--delay-ms", type=int, default=700)
    parser.add_argument("--frame-ms", type=int, default=0, help="Speak in real time in such frames, not all at once.")
    parser.add_argument("--slows-above", type=int, default=sys.maxsize)
    parser.add_argument("--slow-ms", type=int, default=2000)
    parser.add_argument("--drops-above", type=int, default=sys.maxsize)
    given = parser.parse_args()
    GREETING = frames("Hello, how can I help?", given.frame_ms)
    REPLY = frames("All right, I have noted that. What else do you need?", given.frame_ms)
    loop = uvloop.new_event_loop()
    loop.run_until_complete(serve())
