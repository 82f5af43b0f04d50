"""Twilio's side of the Media Streams protocol. The agent's audio is played out in real time, however it arrives."""

import asyncio
import json
import secrets
from binascii import a2b_base64, b2a_base64
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

import aiohttp
from pydantic_core import from_json
from yarl import URL

from agenttest_runtime.conversation.call import LineDelay
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.templates import render_header, render_text, render_url
from agenttest_runtime.voice.clock import shared_clock
from agenttest_runtime.voice.codec import FRAME
from agenttest_runtime.voice.line import Handset, Line, NotConnected
from agenttest_runtime.voice.websocket import guarded_session, refusal, where

if TYPE_CHECKING:
    from agenttest_runtime.connections.stream import StreamSpec
    from agenttest_runtime.runs.job import Attempt

FRAME_SAMPLES = 160
JITTER = 0.06  # in the middle of a sound, a frame this late still follows the last
MOST_QUEUED = 600
CLOSING = 1.0
HANG_UPS = (0, 1000, 1001, 1005)
_TEXT = aiohttp.WSMsgType.TEXT
_MEDIA = (
    b'{"event":"media","sequenceNumber":"%d","media":{"track":"inbound","chunk":"%d","timestamp":"%d","payload":"%s"},'
    b'"streamSid":"%s"}'
)


class StreamLine(Line):
    encoding = "ulaw"
    delay = LineDelay(ms=0, method="A stream adds none: frames are timed as they are sent and played.")

    _socket: aiohttp.ClientWebSocketResponse
    _handset: Handset

    def __init__(self, spec: StreamSpec, attempt: Attempt) -> None:
        self._spec, self._attempt, self._network = spec, attempt, attempt.runtime.network
        self._sid = f"MZ{secrets.token_hex(16)}"
        self._ids = {"accountSid": f"AC{'0' * 32}", "callSid": f"CA{secrets.token_hex(16)}"}
        self._session: aiohttp.ClientSession | None = None
        self._reading: asyncio.Task[None] | None = None
        self._marks: deque[tuple[float, Any]] = deque()
        self._sequence = self._chunk = 0
        self._first_at = self._played_until = 0.0
        self._mid_sound = False

    async def open(self) -> None:
        spec, network = self._spec, self._network
        self._attempt.call.metadata["call_sid"] = self._ids["callSid"]
        used = network.secrets.values_for([spec.url, spec.headers, spec.parameters])
        values = {**self._attempt.values(), **used}
        try:
            self._url = url = URL(render_url(spec.url, values))
        except ValueError:
            raise DefinitionError(f"{spec.url} is not a valid URL. Correct its host and port.") from None
        headers = {name: render_header(value, values) for name, value in spec.headers.items()}
        start = {
            **self._ids,
            "streamSid": self._sid,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": self.rate, "channels": 1},
            "customParameters": {name: render_text(value, values) for name, value in spec.parameters.items()},
        }
        self._session = await guarded_session(network, url, used)
        try:
            async with asyncio.timeout(spec.ring_timeout):
                self._socket = await self._session.ws_connect(url, headers=headers, max_msg_size=16 << 20)
        except TimeoutError:
            reason = f"{where(network, url)} did not answer within {spec.ring_timeout:g} s. See its logs."
            raise NotConnected("no_answer", reason) from None
        except aiohttp.ClientError as error:
            raise refusal(network, url, error) from None
        with suppress(ConnectionError):
            await self._socket.send_json({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        await self._send("start", start)

    def start(self, handset: Handset) -> None:
        self._handset, self._clock = handset, shared_clock()
        self._clock.add(self._tick)
        self._first_at = self._clock.due
        self._reading = asyncio.create_task(self._read())

    async def press(self, key: str) -> None:
        await self._send("dtmf", {"track": "inbound_track", "digit": key})

    async def close(self) -> None:
        try:
            if self._reading:
                self._clock.remove(self._tick)
                self._reading.cancel()
                await asyncio.wait([self._reading])
                await self._send("stop", self._ids)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._socket.close(), CLOSING)
        finally:
            if self._session:
                await self._session.close()

    async def _send(self, event: str, content: Any) -> None:
        self._sequence += 1
        message = {"event": event, "sequenceNumber": str(self._sequence), event: content, "streamSid": self._sid}
        with suppress(ConnectionError):  # the reader reports the end
            await self._socket.send_str(json.dumps(message))

    async def _tick(self, time: float) -> None:
        """A frame leaves once it has been spoken, as it does from a telephone."""
        try:
            while (at := self._first_at + self._chunk * FRAME) < time - FRAME / 2:
                payload = b2a_base64(self._handset.speak(FRAME_SAMPLES, at), newline=False)
                self._sequence += 1
                self._chunk += 1
                message = _MEDIA % (self._sequence, self._chunk, 20 * (self._chunk - 1), payload, self._sid.encode())
                await self._socket.send_frame(message, _TEXT)
        except ConnectionError:
            return
        while self._marks and self._marks[0][0] <= time:
            await self._send("mark", self._marks.popleft()[1])

    async def _read(self) -> None:
        while (message := await self._socket.receive()).type in (_TEXT, aiohttp.WSMsgType.BINARY):
            try:
                self._take(from_json(message.data))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                sent = self._network.secrets.mask(str(message.data[:1000]))
                problem = error.args[0] if isinstance(error, _Unplayable) else "that is not of Twilio Media Streams"
                reason = f"The agent sent a message {problem}: {shorten(sent, 100)}. Check its serializer."
                return self._handset.ended("dropped", reason, "agent")
        code = message.data if message.type is aiohttp.WSMsgType.CLOSE else None
        if code in HANG_UPS:
            unplayed = self._played_until - monotonic()
            lost = f" The caller never heard its last {unplayed:.1f} s of audio." if unplayed > 0.2 else ""
            return self._handset.ended("agent_hangup", f"The agent closed the stream.{lost}")
        how = f"closed with code {code}" if code else "broke"
        reason = f"The stream to {where(self._network, self._url)} {how}. See the agent's logs."
        return self._handset.ended("dropped", reason, "agent" if code else "line")

    def _take(self, message: dict[str, Any]) -> None:
        event = message["event"]
        if message.get("streamSid", self._sid) != self._sid:
            raise _Unplayable("with a streamSid that is not this stream's")
        if event == "media":
            self._play(a2b_base64(message["media"]["payload"]))
        elif event == "mark":
            self._marks.append((self._played_until, message["mark"]))
        elif event == "clear":
            self._played_until, self._mid_sound = min(self._played_until, monotonic()), False
            self._handset.cut(self._played_until)
            self._marks = deque((0, mark) for _, mark in self._marks)
        elif event == "dtmf":
            self._handset.key(str(message["dtmf"]["digit"])[:1])

    def _play(self, audio: bytes) -> None:
        now, at = monotonic(), self._played_until
        # If we were held up, the audio may have been waiting for us since the tick that we missed.
        if at < min(now, self._clock.due) - JITTER * self._mid_sound:
            at = now
        elif at > now + MOST_QUEUED:
            raise _Unplayable(f"on top of {MOST_QUEUED // 60} minutes of audio that is still to be played")
        self._played_until = at + len(audio) / self.rate
        self._mid_sound = bool(audio[-8:].strip(b"\xff\x7f"))
        self._handset.hear(audio, at)


class _Unplayable(ValueError):
    pass
