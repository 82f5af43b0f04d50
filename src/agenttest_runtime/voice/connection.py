"""A call on any audio line, as the turn loop sees it."""

import asyncio
from time import monotonic
from typing import Literal

from agenttest_runtime.connections.base import Connection
from agenttest_runtime.conversation.call import EndReason, KeyPress, Turn
from agenttest_runtime.conversation.events import AgentStarted, CallersTurn, Ended
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.errors import Blame, Fault
from agenttest_runtime.record import now
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.speech.threads import aside
from agenttest_runtime.voice.codec import Codec
from agenttest_runtime.voice.cues import refuse_machine
from agenttest_runtime.voice.floor import RESPONSE_DELAY
from agenttest_runtime.voice.line import NotConnected
from agenttest_runtime.voice.listener import Listener, Phrase
from agenttest_runtime.voice.phone import Clip, Phone, Said
from agenttest_runtime.voice.readiness import load_models
from agenttest_runtime.voice.speaker import HELLO, Speaker
from agenttest_runtime.voice.spec import AudioSpec
from agenttest_runtime.voice.taped import Taped, complete

SETTING_UP = 7200  # fetching models and ringing bound themselves; the caller's own limit starts at the answer
BEFORE_HELLO = 0.4

Kind = Literal["message", "greeting", "keypad", "interruption", "backchannel"]


class VoiceConnection(Connection):
    """The turns that it emits are for the live view and the caller. `finish` replaces them from the recording."""

    _listener: Listener

    def __init__(self, attempt: Attempt, spec: AudioSpec) -> None:
        super().__init__(attempt)
        self.time_limit += SETTING_UP
        self.call.channel = "audio"
        self._spec, self._caller = spec, attempt.case.test.caller
        self._line = spec.line(attempt)
        self._codec = Codec(self._line.rate, self._line.encoding)
        self._speaker = Speaker(attempt.case, attempt.runtime.workspace, self._codec)
        self._phone: Phone | None = None
        self._clips: dict[str, Clip] = {}
        self._steps: asyncio.Queue[Step] = asyncio.Queue()
        self._said: list[tuple[Turn, Said]] = []
        self._pressed: list[tuple[str, float]] = []
        self._reply_began = self._over_at = 0.0
        self._acting = False

    async def open(self) -> None:
        self._recogniser = await load_models(self.attempt.scope)
        answering = self._spec.direction == "outbound"
        for step in [HELLO] * answering + self._caller.script:
            if step.text:
                self._clips[step.model_dump_json()] = await aside(self._speaker.clip, step)
        background = await aside(self._speaker.background)
        dialled = monotonic()
        try:
            await self._line.open()
        except NotConnected as error:
            self.call.end_reason, self.call.end_detail = error.end_reason, str(error)
            raise
        phone = self._phone = Phone(self._line, background, record=True)
        self._line.start(phone)
        self.zero, self.call.started_at = phone.zero, now()
        if self._line.placed:
            self.call.connect_ms = round((phone.zero - (self._line.dialled_at or dialled)) * 1000)
        phone.on_key = lambda key: self.emit(KeyPress(keys=key, speaker="agent", delivery="heard", at_ms=self.now_ms()))
        pause = self._caller.response_delay or RESPONSE_DELAY
        self._listener = Listener(phone, pause, self._spec.hold_timeout, self._recogniser, self._agent_said)
        self.spawn(self._watch(phone))
        self.spawn(self._take_turns(phone, answering))

    async def send(self, step: Step) -> None:
        self._steps.put_nowait(step)

    async def _watch(self, phone: Phone) -> None:
        limit = self._caller.max_duration
        if not (await asyncio.wait([phone.ending], timeout=limit))[0]:
            reason = f"The call was still going after {limit:g} s. Raise caller.max_duration."
            self._fail("max_duration", "agent" if self.awaiting_agent and not self._acting else "caller", reason)
        elif (ending := phone.ending.result()).reason == "dropped":
            self._fail("dropped", ending.blame, ending.detail or "The call dropped. Run the test again.")
        else:
            self.emit(Ended(ending.reason, ending.detail))

    def _fail(self, end_reason: EndReason, blame: Blame, reason: str) -> None:
        self.call.end_reason, self.call.end_detail = end_reason, reason
        self.emit(Fault(blame, reason))

    async def _take_turns(self, phone: Phone, answering: bool) -> None:
        since, patience = phone.zero, self._spec.greeting_timeout
        if answering:  # a dialler takes a long greeting for an answering machine
            await self._say(phone, await self._clip(HELLO), HELLO.text, "greeting", phone.zero + BEFORE_HELLO)
            since, patience = phone.said.end, self._spec.reply_timeout
        while True:
            self._acting = False
            step = await self._next_step(since, patience)
            self._acting = not step.overlaps
            if step.silence:
                await asyncio.sleep(step.silence)
                since, patience = monotonic() - self._listener.pause, 0
                continue
            await self._perform(phone, step)
            over_a_reply = self._said[-1][0].kind == "backchannel"
            since = self._reply_began if over_a_reply else phone.said.end + self._line.delay.ms / 1000
            patience = self._spec.reply_timeout

    async def _next_step(self, since: float, patience: float) -> Step:
        """Listen to the agent until it is the caller's turn, or until the caller wants to cut in."""

        async def offer_to_cut_in() -> None:
            self._reply_began = await self._listener.onset(since)
            self.emit(AgentStarted())

        self._reply_began = 0
        offering = asyncio.create_task(offer_to_cut_in()) if any(s.overlaps for s in self._caller.script) else None
        listening = asyncio.create_task(self._listener.wait(since, patience))
        chosen = asyncio.create_task(self._steps.get())
        try:
            await asyncio.wait([listening, chosen], return_when=asyncio.FIRST_COMPLETED)
            if chosen.done():
                return chosen.result()
            listening.result()
            if offering:
                offering.cancel()
            self._reply_began = 0
            await asyncio.sleep(0)  # the loop records the agent's last words
            self._refuse_machine()
            self.emit(CallersTurn())
            free = monotonic()
            step = await chosen
            if step.text:
                await self._clip(step)
            await self._listener.wait(free, 0)  # the agent may have gone on while the caller was thinking
            return step
        finally:
            for task in filter(None, (offering, listening, chosen)):
                task.cancel()

    async def _clip(self, step: Step) -> Clip:
        if (key := step.model_dump_json()) not in self._clips:
            self._clips[key] = await aside(self._speaker.clip, step, keep=False)
        return self._clips[key]

    async def _perform(self, phone: Phone, step: Step) -> None:
        if step.keypad:
            await self._press(phone, step, step.keypad)
        elif step.overlaps and self._reply_began:
            at = self._reply_began + step.after - self._line.delay.ms / 1000
            await self._say(
                phone, await self._clip(step), step.text, "interruption" if step.interrupt else "backchannel", at
            )
        else:
            await self._say(phone, await self._clip(step), step.text, "message")

    async def _say(self, phone: Phone, clip: Clip, text: str, kind: Kind, at: float = 0) -> None:
        self._caller_did(text, kind, await phone.start_saying(clip, at))
        await phone.finish_saying()

    async def _press(self, phone: Phone, step: Step, keys: str) -> None:
        if self._spec.keys == "tones":
            said = await phone.start_saying(await self._clip(step))
        else:
            times, said = await phone.press(keys), phone.said
            self._pressed += zip(keys, times, strict=True)
        self.emit(KeyPress(keys=keys, at_ms=self._ms(said.start)))
        self._caller_did(keys, "keypad", said)
        await phone.finish_saying()

    def _caller_did(self, text: str, kind: Kind, said: Said) -> None:
        turn = Turn(speaker="caller", text=text, kind=kind, start_ms=self._ms(said.start), end_ms=self._ms(said.end))
        turn.intended = None if kind == "keypad" else text
        self._said.append((turn, said))
        self.emit(turn)

    def _agent_said(self, phrase: Phrase) -> None:
        text, start, end = phrase.heard.text, self._ms(phrase.start), self._ms(phrase.end)
        self.emit(Turn(speaker="agent", text=text, start_ms=start, end_ms=end, doubtful=phrase.heard.doubtful))

    def _refuse_machine(self) -> None:
        if self._spec.direction == "inbound":
            refuse_machine(self.call)

    def _ms(self, time: float) -> int:
        return round((time - self.zero) * 1000)

    def now_ms(self) -> int:
        return self._ms(self._over_at or monotonic()) if self._phone else 0

    async def close(self) -> None:
        phone = self._phone
        self._over_at = phone.ending.result().at if phone and phone.ending.done() else monotonic()
        try:
            await super().close()
        finally:
            await self._line.close()

    async def finish(self) -> None:
        if not (phone := self._phone):
            return
        call, workspace = self.call, self.attempt.runtime.workspace
        call.metadata["voice"] = {"voice": self._speaker.voice.name, "noise": self._caller.noise}
        taped = Taped(phone, self._over_at, self._said, self._pressed)
        await aside(complete, call, taped, workspace, self._recogniser, self.attempt.case.test.checks)
        self._refuse_machine()
        if shortfall := self._shortfall(phone):
            call.trouble = None  # whatever else went wrong may have followed from this
            raise Fault("line", f"{shortfall}. Run fewer calls at once, or use a machine that is less busy.")

    def _shortfall(self, phone: Phone) -> str | None:
        """How our own side failed to keep time, if it did."""
        if (late := round(phone.late * 1000)) > self._spec.max_late_ms:
            return f"We sent this call's audio up to {late} ms late, so its timing says nothing about the agent"
        if (unsteady := self._line.unsteady_ms) > self._spec.max_late_ms:
            return f"Our line's delay varied by {unsteady} ms, so this call's timing says nothing about the agent"
        if silent := self._listener.kept_waiting(self._over_at):
            return f"Our transcription fell behind, and the caller left the agent in silence for {silent:.0f} s"
        return None
