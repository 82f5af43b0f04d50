"""What passes between a load test and the processes that hold its calls. `at` is in seconds on the test's clock."""

from bisect import bisect_right
from math import inf
from operator import attrgetter
from typing import Annotated, Literal

from pydantic import Field

from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import Record

Outcome = Literal["dispatch_failed", "not_connected", "ended_normally", "ended_abnormally", "ended_by_test"]

_AT = attrgetter("at")


class Placed(Record):
    kind: Literal["placed"] = "placed"
    at: float
    call: int


class Answered(Record):
    kind: Literal["answered"] = "answered"
    at: float
    call: int
    connect_ms: int | None = Field(default=None, description="None for a chat, which may yet prove unreachable.")


class Replied(Record):
    kind: Literal["replied"] = "replied"
    at: float
    call: int
    asked_at: float
    wait_ms: int
    late_ms: int = Field(default=0, description="How much of the wait may be our own lateness.")


class Ending(Record):
    outcome: Outcome
    reason: str | None = Field(default=None, description="The kind of failure, such as `dropped`.")
    detail: str | None = None
    ours: bool = Field(default=False, description="It says nothing about the agent.")
    capacity: bool = False


class Ended(Record):
    kind: Literal["ended"] = "ended"
    at: float
    call: int
    ending: Ending
    first_response_ms: int | None = None
    usage: Usage | None = None


Event = Annotated[Placed | Answered | Replied | Ended, Field(discriminator="kind")]


class Report(Record):
    """The events since the last report, in order. None that is still to come is earlier than `until`."""

    until: float
    events: list[Event] = []
    last: bool = False


class Orders(Record):
    level: int = Field(default=0, description="Place calls while fewer than this are up, over the whole test.")
    hang_up: bool = False


class Merger:
    """Makes one stream of reports from several. An event is held back until no source can have an earlier one."""

    def __init__(self, sources: int) -> None:
        self._until = [-inf] * sources
        self._open = set(range(sources))
        self._events: list[Event] = []

    def add(self, source: int, report: Report) -> None:
        self._events += report.events
        self._until[source] = report.until
        if report.last:
            self.close(source)

    def close(self, source: int) -> None:
        self._open.discard(source)

    def take(self) -> Report | None:
        """None until every source has been heard from."""
        until = min((self._until[source] for source in self._open), default=max(0, *self._until))
        if until == -inf:
            return None
        self._events.sort(key=_AT)
        cut = bisect_right(self._events, until, key=_AT)
        ready, self._events = self._events[:cut], self._events[cut:]
        return Report(until=until, events=ready, last=not self._open)
