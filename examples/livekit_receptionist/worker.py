"""The demo receptionist as a livekit-agents worker. It speaks and listens on this machine, and needs no key.

python worker.py start
"""

import asyncio
import math
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from livekit import agents, rtc
from livekit.agents import inference, llm, stt

from agenttest_cli.demo.receptionist import GREETING, Deployed
from agenttest_runtime.audio.samples import RATE, to_pcm
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import synthesize


class LocalStt(stt.STT[Any]):
    def __init__(self) -> None:
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))

    async def _recognize_impl(self, buffer: agents.utils.AudioBuffer, **_: Any) -> stt.SpeechEvent:
        frame = rtc.combine_audio_frames(buffer)
        samples, whole = np.frombuffer(frame.data, np.int16), [(0, int(frame.duration * 1000))]
        [heard] = await asyncio.to_thread(recogniser().transcribe, samples, frame.sample_rate, whole, quick=True)
        words = stt.SpeechData(agents.LanguageCode("en"), heard.text)
        return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[words])


async def spoken(text: str) -> AsyncIterator[rtc.AudioFrame]:
    samples = to_pcm(await asyncio.to_thread(synthesize, text))
    yield rtc.AudioFrame(samples.tobytes(), RATE, 1, len(samples))


class Receptionist(agents.Agent):
    def __init__(self, job: agents.JobContext) -> None:
        super().__init__(instructions="")
        self._job, self._rules, self._keys = job, Deployed(), ""
        job.room.on("sip_dtmf_received", self._on_key)

    async def on_enter(self) -> None:
        self.session.say(GREETING, audio=spoken(GREETING))

    async def on_user_turn_completed(self, turn_ctx: llm.ChatContext, new_message: llm.ChatMessage) -> None:
        self._answer(new_message.text_content or "")

    def _on_key(self, key: rtc.SipDTMF) -> None:
        self._keys += key.digit
        if key.digit == "#":
            self._answer(self._keys)
            self._keys = ""

    def _answer(self, heard: str) -> None:
        reply, _ = self._rules.hear(heard)
        speech = self.session.say(reply, audio=spoken(reply))
        if self._rules.ended:
            speech.add_done_callback(self._hang_up)

    def _hang_up(self, _: object) -> None:
        asyncio.get_running_loop().call_later(0.7, self._job.delete_room)  # once the last word has got through


# Calls share one process, and so one copy of the speech models. It takes calls however busy the machine is.
server = agents.AgentServer(
    job_executor_type=agents.JobExecutorType.THREAD, load_fnc=lambda: 0, load_threshold=math.inf, host="127.0.0.1"
)


@server.rtc_session(agent_name="receptionist")
async def answer(job: agents.JobContext) -> None:
    # Turns are found by the local voice detector. The defaults may use LiveKit Cloud's models.
    turns = agents.TurnHandlingOptions(turn_detection="vad", interruption={"mode": "vad"})
    session: agents.AgentSession[None] = agents.AgentSession(
        stt=LocalStt(), vad=inference.VAD(min_silence_duration=0.5), turn_handling=turns
    )
    await job.connect()
    await job.wait_for_participant()
    await session.start(Receptionist(job), room=job.room, record=False)


if __name__ == "__main__":
    recogniser()
    synthesize(GREETING)
    agents.cli.run_app(server)
