"""Stock livekit-agents sessions as callers: their own speech detection, and rendered lines in place of any model."""

import asyncio
import itertools
import json
import os
import sys
import time

from livekit import api, rtc
from livekit.agents import Agent, AgentSession

from agenttest_runtime.audio.samples import to_pcm
from agenttest_runtime.speech.synthesis import synthesize
from benchmarks.load.common import SCRIPT

RATE = 24_000
LINES = [to_pcm(synthesize(line, "linda", rate=RATE)) for line in SCRIPT]


async def frames(samples):
    for at in range(0, len(samples), RATE // 10):
        part = samples[at : at + RATE // 10]
        yield rtc.AudioFrame(part.tobytes(), RATE, 1, len(part))


async def call(client, name, trunk, number, replies):
    token = api.AccessToken().with_identity("caller").with_grants(api.VideoGrants(room_join=True, room=name))
    await (room := rtc.Room()).connect(os.environ["LIVEKIT_URL"], token.to_jwt())
    session = AgentSession(turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}})
    finished = asyncio.Event()
    session.on("user_state_changed", lambda change: change.old_state == "speaking" and finished.set())
    await session.start(Agent(instructions=""), room=room, record=False)
    request = api.CreateSIPParticipantRequest(
        room_name=name, sip_call_to=number, sip_number="+15555550199", wait_until_answered=True
    )
    request.trunk.hostname = trunk
    await client.sip.create_sip_participant(request)
    for text, line in itertools.cycle(zip(SCRIPT, LINES, strict=True)):
        await session.say(text, audio=frames(line))
        finished.clear()
        await finished.wait()
        replies.append(name)


async def main(trunk, number, calls, seconds):
    replies, tasks = [], []
    async with api.LiveKitAPI() as client:
        for each in range(int(calls)):
            tasks.append(asyncio.create_task(call(client, f"stock-{each}", trunk, number, replies)))
            await asyncio.sleep(0.5)
        await asyncio.sleep(2)
        began = time.time()
        for failed in (await asyncio.wait(tasks, timeout=float(seconds)))[0]:
            failed.result()
        assert len(set(replies)) == len(tasks), "Some calls heard no reply."
        print(json.dumps({"from": began, "until": time.time(), "replies": len(replies)}), flush=True)
        os._exit(0)  # the exchange ends with this benchmark, and its calls with it


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
