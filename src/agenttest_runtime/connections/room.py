"""The `room` connection: a LiveKit agent, reached over WebRTC with no phone network."""

from typing import TYPE_CHECKING

from pydantic import Field

from agenttest_runtime.connections.base import CONNECTIONS
from agenttest_runtime.definitions.base import Json
from agenttest_runtime.errors import needs_extra
from agenttest_runtime.livekit_caller.settings import livekit_problems
from agenttest_runtime.voice.line import Line
from agenttest_runtime.voice.spec import AudioSpec

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope


@CONNECTIONS.register("room")
class RoomSpec(AudioSpec):
    """We make a room for each call, and have LiveKit dispatch the agent to it."""

    agent_name: str = Field("", description="The worker's agent_name. Leave it out for a worker that has none.")
    metadata: Json = Field(None, description="The job's metadata. It takes {{conversation_id}} and {{vars.name}}.")
    attributes: dict[str, str] = Field({}, description="Our participant's attributes, with the same placeholders.")
    calls_per_second: float = Field(1, gt=0, le=100, description="The fastest that the agent is dispatched.")
    join_timeout: float = Field(20, ge=1, le=600, description="Seconds for the agent to join and publish its voice.")

    def destination(self) -> str:
        return f"the LiveKit agent {self.agent_name or 'with no name'}"

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        return livekit_problems() or await super().problems(case, scope)

    def line(self, attempt: Attempt) -> Line:
        with needs_extra("voice"):
            from agenttest_runtime.livekit_caller.room import RoomLine
        return RoomLine(self, attempt.scope, attempt.values())
