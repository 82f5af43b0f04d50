"""An agent and a model server that each answer after a set delay: python far_end.py AGENT_SECONDS MODEL_SECONDS"""

import asyncio
import json
import socket
import sys

from aiohttp import web

# One answer that has every key that either tool's caller and judge ask for.
ANSWER = {
    "say": "And the next thing, please.",
    "grades": [{"criterion": 1, "reasoning": "It does.", "quote": "Certainly", "verdict": "pass"}],
    "simulated_input": "And the next thing, please.",
    "is_complete": False,
    "reason": "It does.",
    "score": 10,
}
agent_seconds, model_seconds = map(float, sys.argv[1:])
counts = {"agent": 0, "model": 0}


async def chat(request):
    counts["agent"] += 1
    message = (await request.json())["message"]
    await asyncio.sleep(agent_seconds)
    return web.json_response({"reply": f"Certainly. You said: {message}"})


async def complete(request):
    counts["model"] += 1
    await request.read()
    await asyncio.sleep(model_seconds)
    choice = {"index": 0, "message": {"role": "assistant", "content": json.dumps(ANSWER)}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 300, "completion_tokens": 30, "total_tokens": 330}
    return web.json_response(
        {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    )


async def take_counts(request):
    taken = web.json_response(counts)
    counts.update(agent=0, model=0)
    return taken


app = web.Application()
app.add_routes([web.post("/chat", chat), web.post("/v1/chat/completions", complete), web.get("/counts", take_counts)])
listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)
