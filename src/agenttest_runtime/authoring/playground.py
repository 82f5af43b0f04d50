"""A conversation that a person or an assistant holds turn by turn, over the same loop as any test."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Literal

from agenttest_runtime.authoring.target import call_inputs
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.callers import Caller
from agenttest_runtime.conversation.events import Ended
from agenttest_runtime.conversation.loop import converse, note_trouble
from agenttest_runtime.conversation.transcript import Entry, entries
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.errors import NotAllowedError
from agenttest_runtime.runs.attempt import mask_observed
from agenttest_runtime.runs.job import Attempt, Case
from agenttest_runtime.runs.observer import observers_of
from agenttest_runtime.runtime import Runtime, Scope

IDLE_SECONDS = 900.0
IDLE_SECONDS_ON_A_CALL = 120.0
MOST_OPEN = 50

State = Literal["your_turn", "wants_keys", "agent_busy", "ended"]


class Talk(Caller):
    """The caller's side, fed one step at a time."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.call = Call(source="talk", metadata=call_inputs(case.test))
        self.state: State = "agent_busy"
        self.asked: str | None = None
        self._idle = IDLE_SECONDS_ON_A_CALL if case.abilities.audio else IDLE_SECONDS
        self._steps: deque[Step] = deque()
        self._given, self._settled = asyncio.Event(), asyncio.Event()
        self._shown: set[int] = set()
        self._attempt: Attempt | None = None

    def give(self, step: Step) -> None:
        self._steps.append(step)
        self._become("agent_busy")
        self._given.set()

    async def settle(self, seconds: float | None) -> None:
        """Wait until it is the caller's move or the conversation is over, or for `seconds`."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), seconds)

    def news(self) -> list[Entry]:
        """What has happened since this was last asked."""
        self._mask()
        fresh = [entry for _, entry in entries(self.call) if id(entry) not in self._shown]
        self._shown.update(map(id, fresh))
        return fresh

    async def next(self, call: Call) -> Step | Ended:
        if not await self._await_step("your_turn"):
            return Ended("idle_timeout", f"The caller did nothing for {self._idle:g} s.")
        step = self._steps.popleft()
        return Ended("caller_hangup") if step.hang_up else step

    async def keys(self, call: Call, asked: str, /) -> str | None:
        """Words in place of keys leave the capture empty, and are said when the agent has finished its turn."""
        self.asked = asked
        answered = await self._await_step("wants_keys")
        self.asked = None
        return self._steps.popleft().keypad if answered and self._steps[0].keypad else None

    async def hold(self, scope: Scope, run_id: str | None = None) -> None:
        """Hold the conversation, and store it however it ends."""
        from agenttest_runtime.runs.lease import reserve_calls
        from agenttest_runtime.store import calls

        call, case, runtime = self.call, self.case, scope.runtime
        try:
            async with scope, AsyncExitStack() as observing:
                if run_id:
                    await reserve_calls(runtime, run_id, 1, all_or_nothing=True)
                attempt = self._attempt = Attempt(case, scope, call, run_id)
                for observer in observers_of(case):
                    await observing.enter_async_context(observer.around(attempt))
                await converse(self, case.connection.connect(attempt))
        except Exception as error:
            note_trouble(call, error)
        finally:
            if call.end_reason == "unknown":
                call.end_reason = "cancelled"
            try:
                self._mask()
                place = calls.Place(agent=case.agent_name, via=case.via)
                await runtime.stored(calls.add, [calls.Finished(call, None, place)])
            finally:
                self._become("ended")

    def _mask(self) -> None:
        if self._attempt:
            mask_observed(self._attempt)

    async def _await_step(self, state: State) -> bool:
        if not self._steps:
            self._given.clear()
            self._become(state)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._given.wait(), self._idle)
            self._become("agent_busy")
        return bool(self._steps)

    def _become(self, state: State) -> None:
        self.state = state
        if state == "agent_busy":
            self._settled.clear()
        else:
            self._settled.set()


@asynccontextmanager
async def _no_talks() -> AsyncIterator[dict[str, Talk]]:
    yield {}


async def talks_of(runtime: Runtime) -> dict[str, Talk]:
    """The conversations of this process whose end has not been reported yet, by call id."""
    return await runtime.shared.get("talks", _no_talks)


async def begin(scope: Scope, case: Case) -> Talk:
    """Start a conversation in the background, which then owns `scope`."""
    runtime = scope.runtime
    talks = await talks_of(runtime)
    if len(talks) >= MOST_OPEN:
        for call_id in [call_id for call_id, talk in talks.items() if talk.state == "ended"]:
            del talks[call_id]
    if len(talks) >= MOST_OPEN:
        raise NotAllowedError(f"{MOST_OPEN} conversations are open. End one first, such as {next(iter(talks))}.")
    talk = Talk(case)
    if case.abilities.audio:  # a run, so that it counts toward the workspace's cap on calls and can be cancelled
        from agenttest_runtime.authoring.work import start_work

        def verdict() -> dict[str, str]:
            return {"call_id": talk.call.id, "status": "error" if talk.call.trouble else "incomplete"}

        where = {"agent": case.agent_name, "via": case.via}
        await start_work(runtime, lambda run_id: talk.hold(scope, run_id), verdict, kind="talk", **where)
    else:
        runtime.start(talk.call.id, talk.hold(scope))
    talks[talk.call.id] = talk
    return talk
