"""One call of a load test. However it goes, it is placed once and ends once."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AsyncExitStack
from time import monotonic

from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.errors import shorten
from agenttest_runtime.perf.events import Answered, Ended, Ending, Event, Placed, Replied
from agenttest_runtime.perf.lag import Lag
from agenttest_runtime.perf.tally import cut_off
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.runs.observers.stub_server import StubServer

NORMAL = Ending(outcome="ended_normally")


class Journal:
    """What the calls of one process share."""

    def __init__(self, zero: float) -> None:
        self.zero = zero
        self.events: list[Event] = []
        self.lag = Lag()

    def now(self) -> float:
        return monotonic() - self.zero


class LoadCall(ABC):
    def __init__(self, number: int, attempt: Attempt, journal: Journal) -> None:
        self._number, self._journal = number, journal
        self.attempt, self.lag = attempt, journal.lag
        self.first_response_ms: int | None = None
        self._answered = False

    @abstractmethod
    async def rehearse(self) -> None:
        """Make the connection's objects and free them, without reaching the agent."""

    @abstractmethod
    async def hold(self) -> Ending:
        """Hold the conversation, and hang up."""

    async def run(self) -> Ending:
        journal, usage = self._journal, self.attempt.call.usage
        journal.events.append(Placed(at=journal.now(), call=self._number))
        try:
            async with AsyncExitStack() as observing:
                if (stubs := StubServer()).applies(self.attempt.case):
                    await observing.enter_async_context(stubs.around(self.attempt))
                ending = await self.hold()
        except asyncio.CancelledError:
            ending = cut_off(self._answered)
            raise
        except Exception as error:
            detail = trouble_from(error).reason
            ending = (
                Ending(outcome="ended_abnormally", reason="our_error", detail=detail, ours=True)
                if self._answered
                else Ending(outcome="dispatch_failed", reason="dispatch_failed", detail=detail, ours=True)
            )
        finally:
            if ending.detail:
                ending.detail = shorten(self.attempt.runtime.secrets.mask(ending.detail), 300)
            ended = Ended(at=journal.now(), call=self._number, ending=ending, first_response_ms=self.first_response_ms)
            ended.usage = usage if usage.requests else None
            journal.events.append(ended)
        return ending

    def answered(self, connect_ms: int | None) -> None:
        self._answered = True
        self._journal.events.append(Answered(at=self._journal.now(), call=self._number, connect_ms=connect_ms))

    def replied(self, asked: float, wait: float, late: float) -> None:
        """`asked` is on the monotonic clock, and all three are in seconds."""
        journal, wait_ms, late_ms = self._journal, round(1000 * wait), round(1000 * late)
        journal.events.append(
            Replied(
                at=journal.now(), call=self._number, asked_at=asked - journal.zero, wait_ms=wait_ms, late_ms=late_ms
            )
        )


def needs_reply(text: str, *, last: bool) -> bool:
    """A script's last line is taken for a farewell, unless it is a question."""
    return not last or text.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}"))


def abnormal(reason: str, detail: str | None, *, ours: bool = False) -> Ending:
    return Ending(outcome="ended_abnormally", reason=reason, detail=detail, ours=ours)
