"""The line to an agent that LiveKit dispatches to our room."""

import time
from typing import TYPE_CHECKING

from livekit import api, rtc

from agenttest_runtime.livekit_caller.delay import PATHS
from agenttest_runtime.livekit_caller.line import LiveKitLine
from agenttest_runtime.livekit_caller.switchboard import Switchboard
from agenttest_runtime.templates import Values, as_text, render_json, render_text
from agenttest_runtime.voice.line import NotConnected

if TYPE_CHECKING:
    from agenttest_runtime.connections.room import RoomSpec
    from agenttest_runtime.runtime import Scope


class RoomLine(LiveKitLine):
    _came = False

    def __init__(self, spec: RoomSpec, scope: Scope, values: Values) -> None:
        super().__init__(scope, PATHS["room"])
        self._spec = spec
        self._values = values

    async def open(self) -> None:
        spec = self._spec
        metadata = "" if spec.metadata is None else as_text(render_json(spec.metadata, self._values))
        attributes = {key: render_text(text, self._values) for key, text in spec.attributes.items()}
        # A worker refuses a burst of jobs, since it counts each as a large load until it has measured it.
        await (await Switchboard.of(self._scope)).pace(("agent", spec.agent_name), spec.calls_per_second)
        self.dialled_at = time.monotonic()
        await self._join([api.RoomAgentDispatch(agent_name=spec.agent_name, metadata=metadata)], attributes)
        await self._wait_to_settle(spec.join_timeout)
        if not (self._came or self._ending or (self._room and self._room.remote_participants)):
            reason = f"No worker took the call for {spec.destination()} in {spec.join_timeout:g} s."
            advice = "Check agent_name, and that the worker is running and not full."
            raise NotConnected("no_answer", f"{reason} {advice}")
        if not self._stream:
            reason = "The agent joined the room, and we never heard it: it published no audio, or left. See its logs."
            raise NotConnected("no_answer", reason, blame="agent")

    def _is_far_end(self, participant: rtc.RemoteParticipant, publication: rtc.RemoteTrackPublication) -> bool:
        return publication.name != "background_audio"  # the name that livekit-agents gives its ambient sound

    def _on_attributes(self, changed: dict[str, str], participant: rtc.Participant) -> None:
        self._came = True

    def _on_voice(self, participant: rtc.RemoteParticipant) -> None:
        self._far_end = participant.identity
        self._settled.set()
