"""An audio call under load. It plays lines that are already rendered, and listens only for loudness."""

import asyncio
from base64 import b64decode
from collections.abc import Iterator
from time import monotonic

from agenttest_runtime.cancelling import shielded
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.perf.call import NORMAL, Journal, LoadCall, abnormal, needs_reply
from agenttest_runtime.perf.events import Ending
from agenttest_runtime.perf.share import Share
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.voice.floor import RESPONSE_DELAY, Floor
from agenttest_runtime.voice.line import NotConnected
from agenttest_runtime.voice.phone import Clip, Phone
from agenttest_runtime.voice.spec import AudioSpec

SPARE_PACE = 1.25


class Voices:
    """A share's sounds, of which its calls hold no copies."""

    def __init__(self, share: Share) -> None:
        self._share = share
        self._sounds = {name: b64decode(sound) for name, sound in share.sounds.items()}

    def call(self, number: int, attempt: Attempt, journal: Journal, index: int) -> SpokenCall:
        share, script = self._share, self._share.scripts[index]
        call = SpokenCall(number, attempt, journal)
        call.clips = [Clip(self._sounds[clip[0]], clip[1]) if clip else None for clip in script.clips]
        call.background = self._sounds[script.background] if script.background else b""
        # Calls that ended faster than the connection lets us place them could never add up to the target.
        call.least_seconds = SPARE_PACE * share.target / share.per_second if share.per_second else 0
        return call


class SpokenCall(LoadCall):
    clips: list[Clip | None]
    background: bytes
    least_seconds: float
    _heard_reply = False

    @property
    def _spec(self) -> AudioSpec:
        spec = self.attempt.case.connection
        assert isinstance(spec, AudioSpec)
        return spec

    async def rehearse(self) -> None:
        await self._spec.line(self.attempt).close()

    async def hold(self) -> Ending:
        line, dialled = self._spec.line(self.attempt), monotonic()
        line.economise()
        try:
            await line.open()
            phone = Phone(line, self.background)
            line.start(phone)
            self.answered(round(1000 * (phone.zero - (line.dialled_at or dialled))))
            return await self._watch(phone)
        except NotConnected as error:
            ours = error.ours or error.blame == "test"
            reason = "our_capacity" if error.ours else "dispatch_failed" if ours else error.end_reason
            outcome = Ending(outcome="dispatch_failed" if ours else "not_connected")
            return outcome.model_copy(
                update={"reason": reason, "detail": str(error), "ours": ours, "capacity": error.capacity}
            )
        finally:
            closing = asyncio.create_task(line.close())
            try:
                await shielded(closing)
            finally:  # the end of the test must not cut a hang-up short
                await closing

    async def _watch(self, phone: Phone) -> Ending:
        limit = self.attempt.case.test.caller.max_duration
        talking = asyncio.create_task(self._talk(phone))
        phone.ending.add_done_callback(lambda _: talking.cancel())
        try:
            done, _ = await asyncio.wait([talking], timeout=limit)
        finally:
            talking.cancel()
            await asyncio.wait([talking])
            if sounds := phone.ear.since(phone.zero):
                self.first_response_ms = max(0, round(1000 * (sounds[0].start - phone.zero)) - phone.line.delay.ms)
        if not done:
            return abnormal("max_duration", f"The call was still going after {limit:g} s.")
        if not talking.cancelled():
            return talking.result()
        ending = phone.ending.result()
        if ending.reason == "dropped":  # a line that adds no delay has no parts of ours that could have dropped it
            return abnormal("dropped", ending.detail, ours=ending.blame != "agent" and phone.line.delay.ms > 0)
        if self._heard_reply or self.attempt.case.test.caller.script[0].silence:
            return NORMAL
        return abnormal("dropped", "The agent hung up before it had replied to anything.")

    def _steps(self, phone: Phone) -> Iterator[tuple[Step, Clip | None, bool]]:
        """Each step, its sound, and whether it is the script's last."""
        caller = self.attempt.case.test.caller
        steps = [(step, clip) for step, clip in zip(caller.script, self.clips, strict=True) if not step.hang_up]
        turns = [(step, clip, number == len(steps)) for number, (step, clip) in enumerate(steps, 1)]
        yield from turns
        until = phone.zero + min(self.least_seconds, caller.max_duration / 2)
        while turns:
            for turn in turns:
                if monotonic() >= until:
                    return
                yield turn

    async def _talk(self, phone: Phone) -> Ending:
        spec, spoke = self._spec, False
        floor = Floor(phone, self.attempt.case.test.caller.response_delay or RESPONSE_DELAY)
        await floor.wait(phone.zero, spec.greeting_timeout)
        for step, clip, last in self._steps(phone):
            if step.silence:
                await asyncio.sleep(step.silence)
                await floor.wait(monotonic() - floor.pause, 0)
                continue
            phone.late, spoke = 0, True
            await (phone.say(clip) if clip else phone.press(step.keypad or ""))
            # Keys and a farewell may go unanswered.
            if not await self._reply(phone, floor) and not step.keypad and needs_reply(step.text or "", last=last):
                return self._silence(phone)
        return NORMAL if self._heard_reply or not spoke else self._silence(phone)

    async def _reply(self, phone: Phone, floor: Floor) -> bool:
        asked = phone.said.end
        since = asked + phone.line.delay.ms / 1000
        try:
            await floor.wait(since, self._spec.reply_timeout)
        finally:
            self._heard_reply |= (heard := bool(phone.ear.since(since)))
            if (wait := phone.wait()) is not None:
                held_up = self.lag.at(asked) + self.lag.at(since + wait)
                # The line's delay grows with the load, so each reply has that of its own moment taken out.
                heard_at = asked + wait + phone.line.delay.ms / 1000
                delay_ms, doubt_ms = phone.line.delay_at(heard_at)
                self.replied(asked, max(0, heard_at - asked - delay_ms / 1000), max(held_up, doubt_ms / 1000))
        return heard

    def _silence(self, phone: Phone) -> Ending:
        if 1000 * phone.late > self._spec.max_late_ms:
            return abnormal("our_lateness", "The agent did not answer audio that we had sent late.", ours=True)
        return abnormal("silence_timeout", f"The agent did not reply within {self._spec.reply_timeout:g} s.")
