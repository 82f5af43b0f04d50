"""The line on which we call the agent."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from livekit import api

from agenttest_runtime.cancelling import shielded
from agenttest_runtime.livekit_caller.line import NO_AGENT
from agenttest_runtime.livekit_caller.outcomes import not_connected
from agenttest_runtime.livekit_caller.phone import PhoneLine, duration
from agenttest_runtime.livekit_caller.switchboard import API_ERRORS, Switchboard, asking_livekit
from agenttest_runtime.safety.dialling import Target


class DiallingLine(PhoneLine):
    _rang = False
    _dial: asyncio.Task[api.SIPParticipantInfo] | None = None

    async def open(self) -> None:
        spec = self._spec
        target = spec.target(self._scope.runtime, self._values)
        request = self._request(target)
        board = await Switchboard.of(self._scope)
        way = target.host or spec.trunk.address or spec.trunk.id
        await board.pace(("join", way), spec.calls_per_second)  # setting up is a call's peak of work
        request.room_name = await self._join([NO_AGENT])
        self._far_end = request.participant_identity
        await board.pace(("dial", way), spec.calls_per_second)

        self._call.touched_real = True
        self.dialled_at = time.monotonic()
        self._dial = asyncio.create_task(board.client.sip.create_sip_participant(request))
        self._spawn(self._watch_for_ringing(self._dial, request))
        with asking_livekit("place the call"):
            try:
                placed = await shielded(self._dial)
            except api.ServerError as error:
                raise not_connected(error, spec, rang=self._rang) or error from None
        self._call.metadata["livekit"] = {"room": request.room_name, "sip_call_id": placed.sip_call_id}

    def _request(self, target: Target) -> api.CreateSIPParticipantRequest:
        spec, trunk, runtime = self._spec, self._spec.trunk, self._scope.runtime
        request = api.CreateSIPParticipantRequest(
            sip_call_to=target.user,
            participant_identity="phone",
            headers=spec.filled(runtime, target, spec.headers, self._values),
            media=self._media(),
            ringing_timeout=duration(spec.ring_timeout),
            max_call_duration=self._longest,
            wait_until_answered=True,
        )
        if trunk.id:
            request.sip_trunk_id, request.sip_number = trunk.id, trunk.from_ or ""
            return request
        request.sip_number = trunk.from_ or self._values.get("caller_number") or "agenttest"
        request.trunk.hostname = target.host or trunk.address or ""
        request.trunk.transport = getattr(api.SIPTransport, f"SIP_TRANSPORT_{trunk.transport.upper()}")
        request.trunk.auth_username, request.trunk.auth_password = spec.login(runtime, target)
        return request

    async def _watch_for_ringing(self, dial: asyncio.Task[Any], request: api.CreateSIPParticipantRequest) -> None:
        """Only this tells a phone that nobody answers from a dead trunk. The room's own events can come too late."""
        phone = api.RoomParticipantIdentity(room=request.room_name, identity=request.participant_identity)
        while not self._rang and not (await asyncio.wait([dial], timeout=self._spec.ring_timeout / 8))[0]:
            with suppress(*API_ERRORS):
                known = await self._board.client.room.get_participant(phone)
                self._rang = known.attributes.get("sip.callStatus") == "ringing"

    async def _hang_up(self, name: str) -> None:
        """A call that is still being placed would make the room again, so that is seen to its end first."""
        try:
            while self._dial and not self._dial.done():
                await super()._hang_up(name)
                await asyncio.wait([self._dial], timeout=0.3)
            await super()._hang_up(name)
        finally:
            if self._dial:
                self._dial.cancel()
