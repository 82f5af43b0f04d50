"""Real-time calls, each to an agent of its own, held side by side so that a module's calls take as long as one."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass, field

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.store import calls
from agenttest_sdk import AsyncAgentTest
from tests.support.stream_agent import speech, stream_agent

ANY_REPLY = [{"type": "reply_contains", "regex": "."}]
# A test of turn-taking should not depend on how busy the machine is.
FORGIVING = {"max_late_ms": 5000}


@dataclass
class Scene:
    """`stream` is the agent's end of the call. `call` and `grade` are what was stored."""

    behave: object
    script: list
    checks: list = field(default_factory=lambda: ANY_REPLY)
    caller: dict = field(default_factory=dict)
    connection: dict = field(default_factory=dict)
    ring: float = 0

    async def answer(self, stream):
        self.stream = stream
        await self.behave(stream)

    def turns(self, speaker):
        return [turn for turn in self.call.turns if turn.speaker == speaker]

    @property
    def heard(self):
        return " ".join(turn.text for turn in self.turns("agent")).lower()

    @property
    def recording(self):
        return read_audio(self.folder.root / self.call.recording.path, 8000)


def rehearse(*lines):
    """Render an agent's lines beforehand, so that it never does so during a call."""
    for line in lines:
        speech(line)


def perform(folder, scenes, at_once=6):
    async def one(client, turn, name, scene):
        async with turn:
            run = await client.run_suite(name)
        assert run.tests[0].status != "invalid", run.tests[0]
        stored = await client.runtime.stored(calls.get, run.tests[0].attempts[0].call_id)
        scene.folder, scene.call, scene.grade = folder, stored.call, stored.grade

    async def every():
        turn = asyncio.Semaphore(at_once)
        async with AsyncAgentTest(folder) as client:
            await asyncio.gather(*(one(client, turn, *each) for each in scenes.items()))

    with ExitStack() as stack:
        for name, scene in scenes.items():
            url = stack.enter_context(stream_agent(scene.answer, scene.ring))
            folder.agent(name, connections={"local": {"type": "stream", "url": url, **FORGIVING, **scene.connection}})
            folder.test("call", scene.script, agent=name, caller=scene.caller, checks=scene.checks)
        asyncio.run(every())
    return scenes


async def stay(stream):
    await asyncio.Event().wait()
