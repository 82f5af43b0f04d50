"""Turn-taking: when the caller may speak."""

import asyncio
from time import monotonic

from agenttest_runtime.voice.phone import Phone

RESPONSE_DELAY = 0.8
AFTER_TALKING_OVER = 3.0  # what ran on from before the caller finished is not yet the answer


class Floor:
    """Goes by loudness alone: the agent's turn is over once it has been quiet for `pause` seconds."""

    look_every = 0.25

    def __init__(self, phone: Phone, pause: float = RESPONSE_DELAY) -> None:
        self.phone = phone
        self.pause = pause

    async def wait(self, since: float, patience: float) -> None:
        """Until the agent has spoken after `since` and finished, or has let `patience` seconds pass in silence."""
        while (left := await self.free_at(since, patience) - monotonic()) > 0:
            await asyncio.sleep(min(left, self.look_every))

    async def free_at(self, since: float, patience: float) -> float:
        """When the caller may speak, if the agent makes no further sound."""
        if not (sounds := self.phone.ear.since(since)):
            return since + patience
        return sounds[-1].end + self._pause_after(sounds[-1].start, since, patience)

    def _pause_after(self, began: float, since: float, patience: float) -> float:
        return max(self.pause, min(patience, AFTER_TALKING_OVER)) if began < since else self.pause

    async def onset(self, since: float) -> float:
        """Wait for the agent to start a sound after `since`, and give its time."""
        while not (starts := [sound.start for sound in self.phone.ear.since(since) if sound.start >= since]):
            await asyncio.sleep(0.04)
        return starts[0]
