"""Removing what a run made in LiveKit, which leaves a call up when its caller has gone.

Run as a program, this waits beside a run, and does the removing if the run's process ends without having done it.
"""

import asyncio
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from livekit.api import LiveKitAPI

PREFIX = "agenttest-"
DONE = b"done"
# A call that was being placed as the process ended makes its room again, so one sweep is not enough.
_PAUSES = (0, 1, 2, 3, 20)


def new_client() -> LiveKitAPI:
    from livekit.api import LiveKitAPI

    return LiveKitAPI(failover=False)  # a request that is sent twice could dial twice


async def remove_routes(client: LiveKitAPI, prefix: str) -> None:
    """Remove the dispatch rules and inbound trunks whose names start with `prefix`."""
    from livekit import api

    for rule in (await client.sip.list_dispatch_rule(api.ListSIPDispatchRuleRequest())).items:
        if rule.name.startswith(prefix):
            request = api.DeleteSIPDispatchRuleRequest(sip_dispatch_rule_id=rule.sip_dispatch_rule_id)
            await client.sip.delete_dispatch_rule(request)
    for trunk in (await client.sip.list_inbound_trunk(api.ListSIPInboundTrunkRequest())).items:
        if trunk.name.startswith(prefix):
            await client.sip.delete_trunk(api.DeleteSIPTrunkRequest(sip_trunk_id=trunk.sip_trunk_id))


async def delete_room(client: LiveKitAPI, name: str) -> None:
    """This also hangs up the room's phone call."""
    from livekit import api

    try:
        await client.room.delete_room(api.DeleteRoomRequest(room=name))
    except api.ServerError as error:
        if error.code != "not_found":
            raise


async def _sweep(prefix: str) -> None:
    from livekit import api

    async with new_client() as client:
        with suppress(api.ServerError):  # a server without SIP still has rooms
            await remove_routes(client, prefix)
        rooms = (await client.room.list_rooms(api.ListRoomsRequest())).rooms
        ours = [room.name for room in rooms if room.name.startswith(prefix)]
        await asyncio.gather(*(delete_room(client, name) for name in ours), return_exceptions=True)


def main(prefix: str) -> None:
    if sys.stdin.buffer.read() == DONE:
        return
    for pause in _PAUSES:
        time.sleep(pause)
        with suppress(Exception):  # nobody is left to tell, and the server may be back for the next sweep
            asyncio.run(_sweep(prefix))


if __name__ == "__main__":
    main(sys.argv[1])
