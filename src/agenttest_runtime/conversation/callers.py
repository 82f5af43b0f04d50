"""The caller's side of the turn loop, and the scripted caller."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.events import Ended
from agenttest_runtime.definitions.caller import Step


class Caller(ABC):
    @abstractmethod
    async def next(self, call: Call) -> Step | Ended:
        """What to do now that the agent has finished its turn."""

    async def keys(self, call: Call, asked: str, /) -> str | None:
        """The keys to type when the agent asks for them in the middle of its turn."""
        return None

    def cut_in(self) -> Step | None:
        """A step to take over the reply that the agent has just begun."""
        return None

    def unsent(self) -> int:
        """How many scripted messages and keypad entries it has not come to."""
        return 0


class ScriptedCaller(Caller):
    """Follows a script. Where it ends, `then` takes over."""

    def __init__(self, script: Iterable[Step], then: Caller | None = None) -> None:
        self._steps = deque(script)
        self._then = then
        self._after_message = False

    async def next(self, call: Call) -> Step | Ended:
        if not self._steps:
            return await self._then.next(call) if self._then else Ended("completed")
        step = self._steps.popleft()
        self._after_message = bool(step.text)
        return Ended("caller_hangup") if step.hang_up else step

    async def keys(self, call: Call, asked: str, /) -> str | None:
        # Only entries right after a message answer a capture. One that follows a keypad turn is a turn of its own.
        if self._steps:
            return self._steps.popleft().keypad if self._after_message and self._steps[0].keypad else None
        return await self._then.keys(call, asked) if self._then else None

    def cut_in(self) -> Step | None:
        return self._steps.popleft() if self._steps and self._steps[0].overlaps else None

    def unsent(self) -> int:
        return sum(bool(step.text or step.keypad) for step in self._steps)
