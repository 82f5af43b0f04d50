"""The CPU that a scripted turn costs on each way of reaching an agent: python -m benchmarks.endpoints

It is this process's CPU over one warm run, so the agent's server is not counted.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agenttest_sdk import AgentTest
from tests.support.folders import Folder

TURNS = 5
WORDS = "Certainly, I have found it. Your total is $49.99, and it arrives on March 22."
CODE = f"""
from livekit.agents import Agent

async def reply(message):
    return {WORDS!r}

class Voice(Agent):
    def __init__(self):
        super().__init__(instructions="Help.")

    async def llm_node(self, chat_ctx, tools, model_settings):
        return {WORDS!r}
"""


def serve():
    from aiohttp import ClientSession, web

    events = "".join(f"data: {json.dumps({'reply': word + ' '})}\n\n" for word in WORDS.split())
    answer = {"reply": WORDS, "token": "a-long-token", "id": "1", "total": 49.99, "day": "2027-03-22"}

    async def handle(request):
        if request.path == "/tool":
            async with app["tools"].post((await request.json())["url"] + "/tools/find", json={}) as response:
                await response.read()
        await request.read()
        is_stream = request.path == "/stream"
        return web.Response(text=events, content_type="text/event-stream") if is_stream else web.json_response(answer)

    async def tools(app):
        async with ClientSession() as app["tools"]:
            yield

    app = web.Application()
    app.router.add_route("*", "/{path}", handle)
    app.cleanup_ctx.append(tools)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)


def measure(url, folder):
    plain = {"type": "http", "url": f"{url}/chat"}
    phases = {
        "login": {"url": f"{url}/login", "extract": {"token": "$.token"}},
        "session": {"url": f"{url}/open", "extract": {"id": "$.id"}},
        "headers": {"Authorization": "Bearer {{token}}"},
    }
    stubbed = {"url": f"{url}/tool", "stub_server": True, "body": {"said": "{{message}}", "url": "{{stub_url}}"}}
    connections = {
        "plain": plain,
        "login and session": plain | phases,
        "streamed": plain | {"url": f"{url}/stream"},
        "stub server": plain | stubbed,
        "python": {"type": "python", "function": "code_agent:reply"},
        "livekit_agent": {"type": "livekit_agent", "agent": "code_agent:Voice"},
    }
    folder.configure(allow={"python": ["code_agent"]}, listen={"stub_server": "127.0.0.1:0"})
    folder.write("code_agent.py", CODE)
    folder.agent(connections=connections)
    facts = [{"label": "total", "json_path": "$.total"}, {"label": "delivery_date", "json_path": "$.day"}]
    lookup = {"name": "orders", "url": f"{url}/order", "validation_mappings": facts}
    folder.write("agents/clinic/validations/orders.yaml", {"endpoints": [lookup]})
    folder.write("agents/clinic/suites/validated.yaml", {"validation": "orders"})
    folder.test("t", ["Where is it?"] * TURNS, checks=[{"type": "reply_contains", "text": "Certainly"}])
    with AgentTest(folder) as client:
        for via, suite in [*((name, None) for name in connections), ("plain", "validated")]:
            for repeat in (2, 20 if via == "livekit_agent" else 100):
                started = time.process_time()
                run = client.run_suite("clinic", suite, via=via, repeat=repeat)
                assert run.status == "passed", run.tests[0].attempts[0]
            print(f"{suite or via:20}{(time.process_time() - started) / repeat / TURNS * 1000:6.2f} ms a turn")


if __name__ == "__main__" and sys.argv[1:] == ["serve"]:
    serve()
elif __name__ == "__main__":
    command = [sys.executable, "-m", "benchmarks.endpoints", "serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, tempfile.TemporaryDirectory() as root:
        try:
            measure(server.stdout.readline().strip(), Folder(Path(root)))
        finally:
            server.kill()
