"""A connection: a two-way stream of timed events between the turn loop and an agent."""

import asyncio
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import Field

from agenttest_runtime.conversation.call import KeyPress, Turn
from agenttest_runtime.conversation.events import CallersTurn, Ended, Event, KeysWanted
from agenttest_runtime.definitions.base import Model
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.record import now
from agenttest_runtime.registry import Registry

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope


@dataclass(frozen=True)
class Abilities:
    """What a connection can do. A test that needs more is invalid."""

    sees_tools: bool = False
    stubs_tools: bool = False
    sees_disposition: bool = False
    sees_variables: bool = False
    sees_hangup: bool = False
    takes_keys: bool = False
    takes_files: bool = False
    takes_caller_record: bool = False  # a contact and a memory
    audio: bool = False
    dials: bool = False


class ConnectionSpec(Model):
    """A connection as agent.yaml describes it. Subclasses register in `CONNECTIONS`."""

    type: str
    live_tools: bool = Field(False, description="The agent may run its own tools, so a test's stubs are set aside.")
    stub_server: bool = Field(False, description="The agent's tools point to our stub server.")
    traces: bool = Field(False, description="The agent sends its traces to our OTLP receiver.")

    @abstractmethod
    def abilities(self, case: Case) -> Abilities: ...

    @abstractmethod
    def connect(self, attempt: Attempt) -> Connection: ...

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        """Reasons of this connection's own why the case cannot run on it. Asked once a case, before any attempt."""
        return []

    def destination(self) -> str:
        """Where it leads, as the user should see it when asked to approve a run."""
        return self.type


CONNECTIONS: Registry[type[ConnectionSpec]] = Registry(
    "connection type", "agenttest_runtime.connections", "agenttest.connections"
)


class Connection(ABC):
    """The loop calls `open`, then `send` and `receive` in any order, then always `close` and `finish`.

    A connection emits the turns of both sides, since only it knows their times, and `CallersTurn` whenever the
    caller may go on. Emitting an exception ends the conversation as trouble.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.call = attempt.call
        self.time_limit = attempt.case.test.caller.max_duration
        self.ended = False
        self.awaiting_agent = True
        self.zero, self.call.started_at = time.monotonic(), now()
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def open(self) -> None:
        """Reach the agent."""

    @abstractmethod
    async def send(self, step: Step) -> None:
        """Start the caller's step, and return without waiting for the agent."""

    async def close(self) -> None:
        """Hang up, and stop the work that `spawn` started. Also called when `open` failed or was cancelled."""
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def finish(self) -> None:  # noqa: B027
        """Complete the call's record after the line is down: transcribe, align, fetch late evidence."""

    def now_ms(self) -> int:
        return round((time.monotonic() - self.zero) * 1000)

    def emit(self, event: Event) -> None:
        self.ended = self.ended or isinstance(event, Ended | Exception)
        self._events.put_nowait(event)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run work beside the loop until `close`. If it raises, the loop hears of it."""

        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self.emit(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)

    async def receive(self) -> Event:
        return await self._events.get()

    def unread(self) -> Iterator[Event]:
        while not self._events.empty():
            yield self._events.get_nowait()


_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")


class ChatConnection(Connection):
    """A text connection, whose agent acts only when it is opened or spoken to."""

    _asked_ms: int | None = None
    _asking: Turn | None = None

    async def begin(self) -> None:
        """Start the session, and call `agent_says` if the agent speaks first."""

    @abstractmethod
    async def respond(self, step: Step) -> None:
        """Deliver a message or keys, and emit all that the agent does in answer."""

    async def open(self) -> None:
        self.spawn(self._then_callers_turn(self.begin()))

    async def send(self, step: Step) -> None:
        self.caller_does(step)
        self.spawn(self._then_callers_turn(self.respond(step)))

    def caller_does(self, step: Step) -> None:
        at = self._asked_ms = self.now_ms()
        if step.keypad:
            self.emit(KeyPress(keys=step.keypad, at_ms=at))
        kind = "keypad" if step.keypad else "message"
        self._asking = Turn(speaker="caller", text=step.keypad or step.text, kind=kind, start_ms=at, end_ms=at)
        self.emit(self._asking)

    def left_at(self, moment: float) -> None:
        """The caller's message left only now. Connecting, logging in and retrying are not the agent's delay."""
        if self._asking and self._asked_ms is not None and self._asked_ms >= 0:
            self._asked_ms = self._asking.end_ms = round((moment - self.zero) * 1000)

    def agent_says(self, text: str) -> Turn | None:
        if not _VISIBLE.search(text):
            return None
        at = self.now_ms()
        turn = Turn(speaker="agent", text=text, start_ms=at, end_ms=at)
        if self._asked_ms is None:
            turn.kind = "greeting"
        else:
            turn.wait_ms = at - self._asked_ms if self._asked_ms >= 0 else None
            self._asked_ms = -1  # a second reply to the same message was not waited for
        self.emit(turn)
        return turn

    async def ask_for_keys(self, prompt: str) -> str | None:
        wanted = KeysWanted(prompt, asyncio.get_running_loop().create_future())
        self.emit(wanted)
        return await wanted.answer

    async def _then_callers_turn(self, work: Coroutine[Any, Any, None]) -> None:
        await work
        self.emit(CallersTurn())
