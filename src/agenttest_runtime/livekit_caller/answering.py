"""The line on which the agent calls us.

A call is matched to its test by routing: while one test waits, the number leads to that test's room and no other.
The route is removed as the call arrives, so the next test can wait on the same number while this one talks.
"""

import asyncio
import time
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from livekit import api, rtc

from agenttest_runtime.cancelling import shielded
from agenttest_runtime.errors import Fault
from agenttest_runtime.livekit_caller.janitor import PREFIX, remove_routes
from agenttest_runtime.livekit_caller.line import NO_AGENT
from agenttest_runtime.livekit_caller.phone import PhoneLine
from agenttest_runtime.livekit_caller.switchboard import API_ERRORS, Switchboard, asking_livekit
from agenttest_runtime.safety.dialling import Target
from agenttest_runtime.voice.line import NotConnected

if TYPE_CHECKING:
    from agenttest_runtime.safety.network import Network


class AnsweringLine(PhoneLine):
    placed = False
    _number: asyncio.Lock | None = None
    _routing: asyncio.Task[None] | None = None
    _unrouting: asyncio.Task[None] | None = None

    async def open(self) -> None:
        spec = self._spec
        target = spec.target(self._scope.runtime, self._values)
        login = spec.login(self._scope.runtime, target)
        network = self._scope.runtime.network
        board = await Switchboard.of(self._scope)
        number = board.number(target.user)
        await number.acquire()
        self._number = number
        await board.pace("answer", spec.calls_per_second)
        name = await self._join([NO_AGENT])
        self._routing = asyncio.create_task(self._route(name, target, login))
        await shielded(self._routing)

        self._call.touched_real = True
        await self._wait_for_call(target, network)
        self._unrouting = asyncio.create_task(self._unroute(name))

    async def _route(self, name: str, target: Target, login: tuple[str, str]) -> None:
        """LiveKit gives a number to one route at a time. If another run of ours has it, wait for that."""
        deadline = time.monotonic() + self._spec.call_timeout
        with asking_livekit(f"route {target} to us"):
            while not self._ending:
                try:
                    await self._add_route(name, target, login)
                    return
                except api.ServerError as error:
                    if "Conflicting" not in error.message:
                        raise
                    await remove_routes(self._board.client, name)
                    await self._refuse_if_taken(target, error.message)
                    if time.monotonic() > deadline:
                        advice = "Wait for it to end, or use another number"
                        raise Fault("line", f"Another run is waiting for calls to {target}. {advice}.") from None
                    await asyncio.sleep(0.5)

    async def _add_route(self, name: str, target: Target, login: tuple[str, str]) -> None:
        sip, trunk = self._board.client.sip, self._spec.trunk
        callers = [trunk.from_] if trunk.from_ else []
        if not (trunk_id := trunk.id):
            described = api.SIPInboundTrunkInfo(
                name=name,
                numbers=[target.user],
                auth_username=login[0],
                auth_password=login[1],
                max_call_duration=self._longest,
            )
            trunk_id = (await sip.create_inbound_trunk(api.CreateSIPInboundTrunkRequest(trunk=described))).sip_trunk_id
        rule = api.SIPDispatchRuleInfo(
            name=name,
            trunk_ids=[trunk_id],
            numbers=[target.user],
            inbound_numbers=callers,
            rule=api.SIPDispatchRule(dispatch_rule_direct=api.SIPDispatchRuleDirect(room_name=name)),
            media=self._media(),
        )
        await sip.create_dispatch_rule(api.CreateSIPDispatchRuleRequest(dispatch_rule=rule))

    async def _refuse_if_taken(self, target: Target, conflict: str) -> None:
        """What the user set up in LiveKit is never changed."""
        sip = self._board.client.sip
        for trunk in (await sip.list_inbound_trunk(api.ListSIPInboundTrunkRequest())).items:
            if trunk.sip_trunk_id in conflict and not trunk.name.startswith(PREFIX):
                advice = f"Give the connection `trunk: {trunk.sip_trunk_id}`"
                raise Fault("test", f"LiveKit already has an inbound trunk for {target}. {advice}.")
        for rule in (await sip.list_dispatch_rule(api.ListSIPDispatchRuleRequest())).items:
            if rule.sip_dispatch_rule_id in conflict and not rule.name.startswith(PREFIX):
                advice = "Use a number that nothing else answers"
                raise Fault("test", f"The dispatch rule {rule.sip_dispatch_rule_id} already takes {target}. {advice}.")

    async def _wait_for_call(self, target: Target, network: Network) -> None:
        """A trigger may reply only once its call has been answered, or has ended, so it runs beside the wait."""
        spec = self._spec
        failed: list[Exception] = []

        async def trigger() -> None:
            try:
                async with aclosing(network.client()) as client:
                    assert spec.trigger
                    (await client.send(spec.trigger, {**self._values, "number": str(target)})).require_success()
            except Exception as error:
                failed.append(error)
                self._settled.set()

        if spec.trigger:
            self._spawn(trigger())
        await self._wait_to_settle(spec.call_timeout)
        if self._far_end:
            return
        if failed:
            raise failed[0]
        advice = "See its logs, check that the number leads to LiveKit, or raise call_timeout."
        raise NotConnected("no_answer", f"The agent did not call {target} within {spec.call_timeout:g} s. {advice}")

    def _on_attributes(self, changed: dict[str, str], participant: rtc.Participant) -> None:
        if changed.get("sip.callStatus") == "active" and not self._far_end:
            self._far_end = participant.identity
            self._call.metadata["livekit"] = {
                "room": self._name,
                "sip_call_id": participant.attributes.get("sip.callID"),
                "from": participant.attributes.get("sip.phoneNumber"),
            }
            self._settled.set()

    async def _unroute(self, name: str) -> None:
        with suppress(*API_ERRORS):  # hanging up tries again
            await remove_routes(self._board.client, name)
            self._free_number()

    def _free_number(self) -> None:
        if self._number:
            self._number.release()
        self._number = None

    async def _hang_up(self, name: str) -> None:
        try:
            await asyncio.gather(*filter(None, (self._routing, self._unrouting)), return_exceptions=True)
            if self._routing and self._number:
                await remove_routes(self._board.client, name)
        finally:
            await super()._hang_up(name)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            self._free_number()
