"""Our end of an audio line: it plays clips, presses keys and listens. It needs no model, and records only if asked."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from agenttest_runtime.conversation.call import EndReason
from agenttest_runtime.errors import Blame
from agenttest_runtime.voice.codec import FRAME, Codec
from agenttest_runtime.voice.ear import Ear
from agenttest_runtime.voice.line import Line
from agenttest_runtime.voice.tape import Tape

KEY_LENGTH = 0.1


@dataclass(frozen=True)
class Clip:
    """Something to say, ready for the line. `lead` seconds of padding make it end on a frame's edge."""

    audio: bytes
    lead: float = 0


@dataclass
class Said:
    """When a clip went out. `end` is known from the start, and moves if the line falls behind."""

    start: float
    end: float


@dataclass
class Ending:
    at: float
    reason: EndReason
    detail: str | None
    blame: Blame


class Phone:
    """The `Handset` of a line that has just been answered. `background` is looped whenever nothing is being said."""

    def __init__(self, line: Line, background: bytes = b"", *, record: bool = False) -> None:
        self.line = line
        self.codec = Codec(line.rate, line.encoding)
        self.zero = monotonic()
        self.ear = Ear(self.codec)
        self.tape = Tape(self.codec, self.zero) if record else None
        self.said = Said(self.zero, self.zero)
        """The last thing that the caller said or pressed."""
        self.late = 0.0
        """The most seconds by which our audio was late while the caller spoke or waited for a reply."""
        self.ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self.on_key: Callable[[str], None] = lambda key: None
        self._width, self._rate = self.codec.width, line.rate
        self._background = background or self.codec.silence(self.codec.size(1))
        self._background_at = 0
        self._until = float("inf")
        self._next: tuple[Clip, float, asyncio.Future[Said]] | None = None
        self._playing = b""
        self._played = 0

    async def start_saying(self, clip: Clip, at: float = 0) -> Said:
        """Start a clip at `at` or as soon as the line can. Returns once that is fixed, perhaps ahead of time."""
        started: asyncio.Future[Said] = asyncio.get_running_loop().create_future()
        self._next = clip, at - clip.lead, started
        return await started

    async def finish_saying(self) -> None:
        while self._playing or monotonic() < self.said.end:
            await asyncio.sleep(max(FRAME / 2, self.said.end - monotonic()))

    async def say(self, clip: Clip, at: float = 0) -> Said:
        said = await self.start_saying(clip, at)
        await self.finish_saying()
        return said

    async def press(self, keys: str) -> list[float]:
        """Send keys as events, each as its finger lifts. Gives the time of each."""
        start, times = monotonic(), []
        for number, key in enumerate(keys):
            await asyncio.sleep(self.line.key_interval if number else KEY_LENGTH)
            times.append(monotonic())
            self.said = Said(start, times[-1])
            await self.line.press(key)
        return times

    def wait(self) -> float | None:
        """Seconds from the end of what was said to the agent's next sound, less the line's delay.

        None if there is no sound yet, or the agent was already talking.
        """
        sounds = self.ear.since(self.said.end + (delay := self.line.delay.ms / 1000))
        return wait if sounds and (wait := sounds[0].start - self.said.end - delay) >= 0 else None

    def speak(self, samples: int, at: float) -> bytes:
        until = at + samples / self._rate
        late = max(monotonic() - until, at - self._until)
        if late > self.late and not any(sound.start < at for sound in self.ear.since(self.said.end)):
            self.late = late
        self._until, size = until, samples * self._width
        audio = b""
        if self._next and not self._playing and self._next[1] < until - FRAME / 2:
            audio = self._begin(at)
        if self._playing:
            part = self._playing[self._played : self._played + size - len(audio)]
            self.said.end = at + (len(audio) + len(self._playing) - self._played) / self._width / self._rate
            self._played += len(part)
            audio += part
            if self._played == len(self._playing):
                self._playing = b""
        if len(audio) < size:
            audio += self._fill(size - len(audio))
        if self.tape:
            self.tape.caller.put(audio, at)
        return audio

    def _begin(self, at: float) -> bytes:
        """Take up the next clip, and give the background that comes before it."""
        assert self._next
        (clip, wanted, started), self._next = self._next, None
        if started.cancelled():
            return b""
        offset = max(0, round((wanted - at) / FRAME)) * FRAME
        self._playing, self._played = clip.audio, 0
        self.said = Said(at + offset + clip.lead, at + offset + len(clip.audio) / self._width / self._rate)
        started.set_result(self.said)
        return self._fill(self.codec.size(offset))

    def _fill(self, size: int) -> bytes:
        audio = self._background[self._background_at : self._background_at + size]
        self._background_at = (self._background_at + len(audio)) % len(self._background)
        return audio if len(audio) == size else audio + self._fill(size - len(audio))

    def hear(self, audio: bytes, at: float) -> None:
        if audio:
            self.ear.hear(audio, at)
            if self.tape:
                self.tape.agent.put(audio, at)

    def cut(self, at: float) -> None:
        self.ear.cut(at)
        if self.tape:
            self.tape.agent.cut(at)

    def key(self, key: str) -> None:
        self.on_key(key)

    def ended(self, reason: EndReason, detail: str | None = None, blame: Blame = "line") -> None:
        if not self.ending.done():
            self.ending.set_result(Ending(monotonic(), reason, detail, blame))
