"""What a call that we place and a call that we answer have in common."""

import asyncio
import math
from typing import TYPE_CHECKING

from livekit import api, rtc

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.livekit_caller.delay import PATHS
from agenttest_runtime.livekit_caller.line import LiveKitLine
from agenttest_runtime.templates import Values
from agenttest_runtime.voice.line import Handset

if TYPE_CHECKING:
    from agenttest_runtime.connections.sip import SipSpec
    from agenttest_runtime.runtime import Scope

_AUDIO_SECONDS = 1
_SPARE_SECONDS = 30
_SILENT_SECONDS = 60  # some phones send nothing at all while they are quiet


def duration(seconds: float) -> dict[str, int]:
    return {"seconds": math.ceil(seconds)}


class PhoneLine(LiveKitLine):
    key_interval = 0.54  # LiveKit's SIP service takes half a second over each key, and queues the rest

    def __init__(self, spec: SipSpec, scope: Scope, call: Call, values: Values, seconds: float) -> None:
        """`seconds` is the longest that the conversation may last."""
        super().__init__(scope, PATHS[spec.codec])
        self._spec = spec
        self._call = call
        self._values = values
        self._longest = duration(spec.ring_timeout + seconds + _SPARE_SECONDS)
        """LiveKit ends the call by then, even if this whole machine has gone."""

    def start(self, handset: Handset) -> None:
        super().start(handset)
        self._spawn(self._require_audio())

    async def _require_audio(self) -> None:
        """What either side says before LiveKit has connected the audio is lost, which is not the agent's fault."""
        await asyncio.sleep(seconds := _AUDIO_SECONDS + self._spec.max_late_ms / 1000)
        if not (self._stream and self._listened_to.is_set()):
            advice = "Place fewer calls at once, and check the SIP service's link to the server."
            self._end("dropped", f"LiveKit had not connected the audio {seconds:g} s after the answer. {advice}")

    def _media(self) -> api.SIPMediaConfig:
        return api.SIPMediaConfig(
            only_listed_codecs=True,
            codecs=[api.SIPCodec(name=name) for name in self._path.codecs],
            media_timeout=duration(_SILENT_SECONDS),
        )

    def _is_far_end(self, participant: rtc.RemoteParticipant, publication: rtc.RemoteTrackPublication) -> bool:
        return participant.kind == rtc.ParticipantKind.PARTICIPANT_KIND_SIP
