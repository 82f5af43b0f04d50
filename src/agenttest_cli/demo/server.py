"""The receptionist as an HTTP server: as a deployed agent at /chat, and as a model at /v1/chat/completions."""

import asyncio
import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from agenttest_cli.demo.receptionist import GREETING, Deployed, Rules, Say, Tool, Use, clinic_tool, with_planted_bug


def make_app(rules: Rules = with_planted_bug, tool: Tool = clinic_tool) -> Starlette:
    sessions: dict[str, Deployed] = {}

    async def chat(request: Request) -> JSONResponse:
        body = await request.json()
        session = sessions.setdefault(body["session"], Deployed(rules, tools_at(body.get("tools", ""), tool)))
        reply, used = await asyncio.to_thread(session.hear, body["message"]) if body["message"] else (GREETING, [])
        return JSONResponse({"reply": reply, "tool_calls": used})

    async def complete(request: Request) -> JSONResponse:
        message = _next_message(rules, (await request.json())["messages"])
        return JSONResponse({"choices": [{"message": message, "finish_reason": "stop"}]})

    return Starlette(
        routes=[Route("/chat", chat, methods=["POST"]), Route("/v1/chat/completions", complete, methods=["POST"])]
    )


def tools_at(stubs: str, otherwise: Tool = clinic_tool) -> Tool:
    """The tools of the stub server at that URL, if it is on this machine."""

    def stubbed(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        import httpx2

        from agenttest_runtime.safety.network import ssl_context

        return dict(httpx2.post(f"{stubs}/tools/{name}", json=arguments, verify=ssl_context(), trust_env=False).json())

    return stubbed if urlsplit(stubs).hostname == "127.0.0.1" else otherwise


def _next_message(rules: Rules, messages: list[dict[str, Any]]) -> dict[str, Any]:
    """A model keeps no state, so the dialogue is played again from the history."""
    first, *later = [message for message in messages if message["role"] in ("user", "tool")]
    dialogue = rules(first["content"])
    given: Any = None
    while True:
        act, aside = dialogue.send(given), None
        if isinstance(act, Say) and not act.listen:
            aside, act = act.text, next(dialogue)
        if not later:
            break
        given = later.pop(0)["content"]
        given = json.loads(given) if isinstance(act, Use) else given
    if isinstance(act, Say):
        return {"role": "assistant", "content": act.text}
    function = {"name": act.name, "arguments": json.dumps(act.arguments)}
    return {
        "role": "assistant",
        "content": aside,
        "tool_calls": [{"id": f"call_{len(messages)}", "function": function}],
    }


@contextmanager
def serving(app: Any, port: int = 0) -> Iterator[int]:
    """Serve an ASGI app on loopback from a thread. Gives the port."""
    with socket.create_server(("127.0.0.1", port), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(
            uvicorn.Config(
                app, log_config=None, access_log=False, lifespan="off", loop="asyncio", timeout_graceful_shutdown=1
            )
        )
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
