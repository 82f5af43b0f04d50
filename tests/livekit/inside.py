"""Small programs that run inside an exchange, where the tests themselves cannot reach.

run WORKSPACE AGENT...    run all of these agents' tests at once, and print each agent's calls
made                      print the names of LiveKit's rooms, inbound trunks and dispatch rules
store KIND JSON           store an `inbound` or `outbound` trunk, and print its id
dialler PORT SIP_PORT     an outbound agent's API: for each request, SIPp calls its `to` from its `from`
"""

import asyncio
import itertools
import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.livekit import sipp
from tests.livekit.exchange import SIP_ADDRESS


async def run(workspace, *agents):
    from agenttest_sdk import AsyncAgentTest

    async with AsyncAgentTest(workspace) as client:
        runs = await asyncio.gather(*(client.run_suite(agent) for agent in agents))
    calls = [[attempt.call_id for test in each.tests for attempt in test.attempts] for each in runs]
    return dict(zip(agents, calls, strict=True))


async def made():
    from livekit import api

    async with api.LiveKitAPI() as client:
        rooms = (await client.room.list_rooms(api.ListRoomsRequest())).rooms
        trunks = (await client.sip.list_inbound_trunk(api.ListSIPInboundTrunkRequest())).items
        rules = (await client.sip.list_dispatch_rule(api.ListSIPDispatchRuleRequest())).items
    return [each.name for each in (*rooms, *trunks, *rules)]


async def store(kind, described):
    from livekit import api

    async with api.LiveKitAPI() as client:
        request = getattr(api, f"CreateSIP{kind.title()}TrunkRequest")(trunk=json.loads(described))
        return (await getattr(client.sip, f"create_{kind}_trunk")(request)).sip_trunk_id


async def dialler(port, first_sip_port):
    ports = itertools.count(int(first_sip_port))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked, sip_port = json.loads(self.rfile.read(int(self.headers["content-length"]))), next(ports)
            number = asked["to"].removeprefix("sip:").partition("@")[0]
            scenario = sipp.calls(number, asked.get("media_port"), asked["from"])
            command = sipp.command(Path.cwd(), f"from{asked['from']}", sip_port, scenario)
            # It replies only when the call is over, as some platforms do.
            subprocess.run([*map(str, command), "-m", "1", "-timeout", "120", SIP_ADDRESS], stdout=subprocess.DEVNULL)
            self.send_response(204)
            self.end_headers()

    ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    print(json.dumps(asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))))
