"""An agent whose delay is known: it replies exactly so many milliseconds after the caller's last loud sample.

    python -m tests.livekit.steady_agent [--reply FILE] rtp PORT=DELAY...     the audio of calls that SIPp takes
    python -m tests.livekit.steady_agent [--reply FILE] worker NAME           a job's metadata gives its delay

Without a file it replies with a tone. Over RTP it sends one packet for each that it receives, so it needs no clock and
costs little, and it prints a line of JSON for each stretch of sound that it heard.
"""

import argparse
import asyncio
import json
import math
import socket
import struct
from pathlib import Path

import numpy as np

from agenttest_runtime.audio.samples import from_mulaw, to_mulaw, to_pcm

LOUD = 250
QUIET = b"\xff"
IS_LOUD = bytes(abs(int(sample)) > LOUD for sample in from_mulaw(bytes(range(256))))


def loud_in(samples):
    return np.flatnonzero((samples > LOUD) | (samples < -LOUD))


def reply_of(file, rate):
    if file is None:
        return to_pcm(0.25 * np.sin(2 * np.pi * 660 * np.arange(rate // 5) / rate))
    from agenttest_runtime.audio.decoding import read_audio

    return to_pcm(read_audio(file, rate=rate)[0])


class Responder:
    """It works on mu-law bytes, since NumPy's overhead on each packet would take a tenth of a core at 30 calls."""

    def __init__(self, delay_ms, reply, **about):
        self._delay, self._reply, self._about = 8 * delay_ms, reply, about
        self._position = 0
        self._sound = None
        self._reply_at = -len(reply)

    def exchange(self, heard):
        start, self._position = self._position, self._position + len(heard)
        if (first := (loud := heard.translate(IS_LOUD)).find(1)) >= 0:
            self._sound = (self._sound[0] if self._sound else start + first, start + loud.rfind(1) + 1)
        if self._sound and self._sound[1] + self._delay < self._position:
            print(json.dumps({**self._about, "heard_ms": [edge // 8 for edge in self._sound]}), flush=True)
            self._reply_at, self._sound = self._sound[1] + self._delay, None
        offset = self._reply_at - start
        part = self._reply[max(-offset, 0) : len(heard) - offset]
        return (QUIET * offset + part).ljust(len(heard), QUIET)


class Rtp(asyncio.DatagramProtocol):
    def __init__(self, port, delay_ms, reply):
        self._new = lambda: Responder(delay_ms, reply, port=port)
        self._calls = {}

    def connection_made(self, transport):
        self._transport = transport

    def datagram_received(self, packet, sender):
        if len(packet) <= 12 or packet[1] & 0x7F != 0:  # only G.711 mu-law
            return
        call = self._calls.get(key := (sender, packet[8:12])) or self._calls.setdefault(key, [self._new(), 0, 0])
        said = call[0].exchange(packet[12:])
        self._transport.sendto(struct.pack("!BBHII", 0x80, 0, call[1] % 65536, call[2], 1) + said, sender)
        call[1:] = call[1] + 1, call[2] + len(said)


async def serve_rtp(settings, file):
    reply = to_mulaw(reply_of(file, 8000))
    for setting in settings:
        port, delay_ms = map(int, setting.split("="))
        await asyncio.get_running_loop().create_datagram_endpoint(
            lambda port=port, delay_ms=delay_ms: Rtp(port, delay_ms, reply), ("127.0.0.1", port), family=socket.AF_INET
        )
    print("ready", flush=True)
    await asyncio.Event().wait()


async def serve_rooms(names, file):
    from livekit import agents, rtc

    reply, listening = reply_of(file, 16000), set()
    server = agents.AgentServer(
        job_executor_type=agents.JobExecutorType.THREAD,
        load_fnc=lambda: 0,
        load_threshold=math.inf,
        host="127.0.0.1",
        port=0,
    )
    server.on("worker_registered", lambda *_: print("ready", flush=True))

    @server.rtc_session(agent_name=names[0])
    async def answer(job):
        await job.connect()
        caller = await job.wait_for_participant()
        settings = json.loads(job.job.metadata or "{}")
        print(json.dumps({"joined": job.room.name, "metadata": settings, "caller": caller.attributes}), flush=True)
        job.room.on("sip_dtmf_received", lambda key: print(json.dumps({"key": key.digit}), flush=True))
        source = rtc.AudioSource(16000, 1, queue_size_ms=5000)
        track = rtc.LocalAudioTrack.create_audio_track("voice", source)
        microphone = rtc.TrackSource.SOURCE_MICROPHONE
        voice = await job.room.local_participant.publish_track(track, rtc.TrackPublishOptions(source=microphone))
        stream = rtc.AudioStream.from_participant(
            participant=caller, track_source=microphone, sample_rate=16000, frame_size_ms=100
        )
        job.add_shutdown_callback(stream.aclose)
        job.add_shutdown_callback(source.aclose)
        loop, due = asyncio.get_running_loop(), None
        if "leaves_after" in settings:
            await voice.wait_for_subscription()
            loop.call_later(settings["leaves_after"], job.shutdown)

        async def reply_in(seconds):
            await asyncio.sleep(seconds)
            await source.capture_frame(rtc.AudioFrame(reply.tobytes(), 16000, 1, len(reply)))

        async def listen():
            nonlocal due
            async for event in stream:
                heard = np.frombuffer(event.frame.data, np.int16)
                if len(loud := loud_in(heard)):
                    if due:
                        due.cancel()
                    ago = (len(heard) - loud[-1]) / 16000
                    due = asyncio.create_task(reply_in(settings.get("delay_ms", 700) / 1000 - ago))

        listening.add(task := asyncio.create_task(listen()))
        task.add_done_callback(listening.discard)

    await server.run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--reply", type=Path)
    parser.add_argument("kind", choices=["rtp", "worker"])
    parser.add_argument("settings", nargs="+")
    given = parser.parse_args()
    asyncio.run((serve_rtp if given.kind == "rtp" else serve_rooms)(given.settings, given.reply))
