"""The line to an agent that LiveKit dispatches to our room."""

import asyncio
import time
from typing import TYPE_CHECKING

from livekit import api, rtc

from agenttest_runtime.livekit_caller.delay import PATHS
from agenttest_runtime.livekit_caller.line import LiveKitLine
from agenttest_runtime.templates import Values, as_text, render_json, render_text
from agenttest_runtime.voice.line import NotConnected

if TYPE_CHECKING:
    from agenttest_runtime.connections.room import RoomSpec
    from agenttest_runtime.runtime import Scope


class RoomLine(LiveKitLine):
    def __init__(self, spec: "RoomSpec", scope: "Scope", values: Values) -> None:
        super().__init__(scope, PATHS["room"])
        self._spec = spec
        self._values = values

    async def open(self) -> None:
        spec = self._spec
        metadata = "" if spec.metadata is None else as_text(render_json(spec.metadata, self._values))
        attributes = {key: render_text(text, self._values) for key, text in spec.attributes.items()}
        self.dialled_at = time.monotonic()
        await self._join([api.RoomAgentDispatch(agent_name=spec.agent_name, metadata=metadata)], attributes)
        try:
            await asyncio.wait_for(self._settled.wait(), spec.join_timeout)
        except TimeoutError:
            if not (self._room and self._room.remote_participants):
                reason = f"No worker took the call for {spec.destination()} in {spec.join_timeout:g} s."
                raise NotConnected("no_answer", f"{reason} Start the worker, or correct agent_name.") from None
        if not self._stream:
            reason = "The agent joined the room and published no audio. See its logs."
            raise NotConnected("no_answer", reason, blame="agent")

    def _is_far_end(self, participant: rtc.RemoteParticipant, publication: rtc.RemoteTrackPublication) -> bool:
        return publication.name != "background_audio"  # the name that livekit-agents gives its ambient sound

    def _on_voice(self, participant: rtc.RemoteParticipant) -> None:
        self._far_end = participant.identity
        self._settled.set()
