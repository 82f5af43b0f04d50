"""An audio line. It only moves frames, keys and call state; the voice layer above it does the rest.

Every time here is on `time.monotonic()`, as our end of the line sees it. A line never corrects a time for its own
delay: it reports that in `delay`, and the voice layer aligns the two channels once.
"""

from abc import ABC, abstractmethod
from typing import Literal, Protocol

from agenttest_runtime.conversation.call import EndReason, LineDelay
from agenttest_runtime.errors import Blame, Fault

Encoding = Literal["ulaw", "pcm16"]


class NotConnected(Fault):
    """Nobody answered. `end_reason` is `busy`, `no_answer` or `not_connected`."""

    def __init__(
        self, end_reason: EndReason, reason: str, *, blame: Blame = "line", capacity: bool = False, ours: bool = False
    ) -> None:
        super().__init__(blame, reason)
        self.end_reason: EndReason = end_reason
        self.capacity = capacity
        """The far side said that it is full, so a later call may get through."""
        self.ours = ours
        """Our own side refused the call, which says nothing about the agent."""


class Handset(Protocol):
    """Our end of a line. Its methods are quick, never raise, and must be called on the event loop."""

    def speak(self, samples: int, at: float) -> bytes:
        """The caller's next samples, silence included, whose first goes out at `at`.

        Ask for consecutive stretches of any length, as far ahead as suits the line. Where `at` jumps past the end
        of the last stretch, or the stretch is asked for after it should have ended, the audio counts as late.
        """

    def hear(self, audio: bytes, at: float) -> None:
        """The agent's next samples, whose first reaches our ear at `at`: in the past, or ahead if it is queued.

        Stretches come in order and do not overlap. A gap between two is silence.
        """

    def cut(self, at: float) -> None:
        """What was given to `hear` for after `at` will never be played."""

    def key(self, key: str) -> None:
        """The far end pressed a key."""

    def ended(self, reason: EndReason, detail: str | None = None, blame: Blame = "line") -> None:
        """The call is over, and not because of `close`. `dropped` voids the checks, and `blame` says who dropped it."""


class Line(ABC):
    """One call. It is opened, started once it is answered, and always closed."""

    rate = 8000
    encoding: Encoding = "pcm16"
    """Of the mono audio in both directions. `pcm16` is little-endian."""

    delay = LineDelay(ms=0, method="The line adds none.")
    """The round trip that our own path adds to a reply. Replace it whenever it is better known, up to `close`."""

    unsteady_ms = 0
    """How far the path's delay strayed from `delay` during the call."""

    key_interval = 0.2
    """Seconds from one key to the next."""

    placed = True
    """Whether we place the call. One that we answer has no time to connect: we cannot see it being dialled."""

    dialled_at: float | None = None
    """Set this when the ringing starts, if `open` has slow work to do first. Time to connect counts from it."""

    def delay_at(self, time: float) -> tuple[int, int]:
        """The delay in ms of a sound that was heard at a time on the monotonic clock, and by how much it may be off."""
        return self.delay.ms, self.unsteady_ms

    def economise(self) -> None:  # noqa: B027
        """Before `open`: spend less CPU and react more slowly, which suits a caller that never cuts in."""

    @abstractmethod
    async def open(self) -> None:
        """Dial and wait for the answer, or wait for the agent's call and answer it. The call's clock starts on return.

        Raise `NotConnected` if there is no call, and a `Fault` for any other trouble. The line bounds the ringing.
        """

    @abstractmethod
    def start(self, handset: Handset) -> None:
        """Move audio from now until `close`. Called straight after `open`, with nothing awaited in between."""

    @abstractmethod
    async def press(self, key: str) -> None:
        """Send one key out of band, now. The voice layer spaces the keys. Raise a `Fault` if it cannot be sent."""

    @abstractmethod
    async def close(self) -> None:
        """Hang up and free everything. Also called when `open` failed, was cancelled, or never ran."""
