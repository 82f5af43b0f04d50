"""The `stream` connection: we play Twilio's side of the Media Streams protocol."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from agenttest_runtime.connections.base import CONNECTIONS
from agenttest_runtime.definitions.base import matching
from agenttest_runtime.voice.line import Line
from agenttest_runtime.voice.spec import AudioSpec

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt


@CONNECTIONS.register("stream")
class StreamSpec(AudioSpec):
    """An agent's WebSocket that takes Twilio Media Streams. Its URL, headers and parameters may hold placeholders."""

    url: Annotated[str, matching(r"(?i)wss?://\S+", "is not a WebSocket URL. Start it with ws:// or wss://")]
    headers: dict[str, str] = {}
    parameters: dict[str, str] = Field({}, description="Sent as the start message's customParameters.")
    ring_timeout: float = Field(30, gt=0, le=600, description="Seconds to wait for the agent to accept the stream.")

    def line(self, attempt: Attempt) -> Line:
        from agenttest_runtime.voice.stream import StreamLine

        return StreamLine(self, attempt)

    def destination(self) -> str:
        return self.url
