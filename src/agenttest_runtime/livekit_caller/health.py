"""Asking LiveKit whether it is ready for calls, and checking our line's delay with a call to ourselves."""

import asyncio
import random
import string
from contextlib import AsyncExitStack
from statistics import median
from typing import TYPE_CHECKING

from livekit import api

from agenttest_runtime.connections.sip import SipSpec
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import Fault
from agenttest_runtime.livekit_caller.answering import AnsweringLine
from agenttest_runtime.livekit_caller.dialling import DiallingLine
from agenttest_runtime.livekit_caller.janitor import new_client
from agenttest_runtime.livekit_caller.probe import Probe, lags_ms
from agenttest_runtime.livekit_caller.switchboard import asking_livekit
from agenttest_runtime.voice.line import Line

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Scope

_CHECK_SECONDS = 8


async def check_rooms() -> None:
    async with new_client() as client:
        with asking_livekit("list its rooms"):
            await client.room.list_rooms(api.ListRoomsRequest(names=["agenttest"]))


async def stored_trunks() -> dict[str, set[str]]:
    """The ids of the trunks that suit each direction of agent."""
    async with new_client() as client:
        with asking_livekit("list its SIP trunks"):
            out = await client.sip.list_outbound_trunk(api.ListSIPOutboundTrunkRequest())
            into = await client.sip.list_inbound_trunk(api.ListSIPInboundTrunkRequest())
    return {
        "inbound": {trunk.sip_trunk_id for trunk in out.items},
        "outbound": {trunk.sip_trunk_id for trunk in into.items},
    }


async def measure_delay(scope: Scope, address: str) -> tuple[int, int]:
    """The delay that a call to our own SIP address shows, and the delay that we would have taken out.

    A sound goes out by one of our two lines and comes in by the other, which together make one whole path.
    """
    uri = f"sip:agenttest-{''.join(random.choices(string.ascii_lowercase, k=12))}@{address}"
    spec, values, routed = SipSpec(type="sip", number=uri, ring_timeout=10), {"conversation_id": ""}, Call()
    spec.target(scope.runtime, values)
    answering = AnsweringLine(spec.changed(direction="outbound"), scope, routed, values, _CHECK_SECONDS)
    dialling = DiallingLine(spec, scope, Call(), values, _CHECK_SECONDS)
    lines: list[Line] = [answering, dialling]
    probes = [Probe(line.rate) for line in lines]
    async with AsyncExitStack() as stack:
        for line in lines:
            stack.push_async_callback(line.close)
        answered = asyncio.create_task(answering.open())
        stack.callback(answered.cancel)
        while not (routed.touched_real or answered.done()):
            await asyncio.sleep(0.02)
        if not answered.done():
            await dialling.open()
        await answered
        for line, probe in zip(lines, probes, strict=True):
            line.start(probe)
        await asyncio.sleep(_CHECK_SECONDS)
    there, back = lags_ms(probes[0].sent, probes[1].heard), lags_ms(probes[1].sent, probes[0].heard)
    if not there or not back:
        advice = "Check the SIP service's RTP ports and its public address"
        raise Fault("line", f"The call to {address} was answered, but sound did not pass both ways. {advice}.")
    return round((median(there) + median(back)) / 2), round((answering.delay.ms + dialling.delay.ms) / 2)
