"""Give the receptionist its number: LiveKit will dispatch the worker to each call that comes for it. Run it once."""

import asyncio

from livekit import api

NUMBER = "+15555550100"


async def main() -> None:
    async with api.LiveKitAPI() as livekit:
        described = api.SIPInboundTrunkInfo(name="receptionist", numbers=[NUMBER])
        trunk = await livekit.sip.create_inbound_trunk(api.CreateSIPInboundTrunkRequest(trunk=described))
        rule = api.SIPDispatchRuleInfo(
            name="receptionist",
            trunk_ids=[trunk.sip_trunk_id],
            rule=api.SIPDispatchRule(dispatch_rule_individual=api.SIPDispatchRuleIndividual(room_prefix="clinic")),
            room_config=api.RoomConfiguration(agents=[api.RoomAgentDispatch(agent_name="receptionist")]),
        )
        await livekit.sip.create_dispatch_rule(api.CreateSIPDispatchRuleRequest(dispatch_rule=rule))
    print(f"The receptionist answers {NUMBER}.")


asyncio.run(main())
