"""What every audio connection in agent.yaml has. This module is light: chat runs import it."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from agenttest_runtime.connections.base import Abilities, Connection, ConnectionSpec
from agenttest_runtime.errors import AgentTestError, needs_extra
from agenttest_runtime.voice.line import Line

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope


class AudioSpec(ConnectionSpec):
    """A subclass supplies its `line`, and gets the voice layer."""

    direction: Literal["inbound", "outbound"] = Field(
        "inbound", description="`outbound` is an agent that places the call. We answer it with a short hello."
    )
    keys: Literal["events", "tones"] = Field("events", description="Send keys as events, or as tones in the audio.")
    greeting_timeout: float = Field(4, ge=0, le=120, description="Seconds to wait for the agent to speak first.")
    reply_timeout: float = Field(10, gt=0, le=600, description="Seconds of silence after which the caller goes on.")
    hold_timeout: float = Field(60, gt=0, le=3600, description="Seconds to wait after 'one moment', or on hold.")
    max_late_ms: int = Field(200, ge=20, description="Audio that we send later than this voids the call.")

    @abstractmethod
    def line(self, attempt: Attempt) -> Line:
        """A line for one call, not yet opened. Import its libraries here."""

    def abilities(self, case: Case) -> Abilities:
        return Abilities(audio=True, takes_keys=True, sees_hangup=True)

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        try:
            with needs_extra("voice"):
                from agenttest_runtime.voice.readiness import check_ready
            await check_ready(case, scope)
        except AgentTestError as error:
            return [str(error)]
        return []

    def connect(self, attempt: Attempt) -> Connection:
        with needs_extra("voice"):
            from agenttest_runtime.voice.connection import VoiceConnection

            return VoiceConnection(attempt, self)
