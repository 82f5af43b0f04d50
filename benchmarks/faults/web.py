"""The receptionist's web service beside the clinic's price list, and faults in the service."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agenttest_cli.demo.receptionist import Rules, clinic_tool
from agenttest_cli.demo.server import make_app

Handler = Callable[[Request], Awaitable[Response]]
Wrapper = Callable[[Handler], Handler]

MOST_CALLERS = 25


def web_app(rules: Rules, wrapper: Wrapper | None = None, cached_price: int | None = None) -> Starlette:
    """Today's price differs in each deployment, so no test can hold it."""
    price = random.randrange(101, 200)

    def tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"price": cached_price or price} if name == "get_price" else clinic_tool(name, arguments)

    async def prices(_: Request) -> Response:
        return JSONResponse({"cleaning": price})

    routes = [
        Route(route.path, wrapper(route.endpoint), methods=["POST"]) if wrapper and route.path == "/chat" else route
        for route in make_app(rules, tool).routes
    ]
    return Starlette(routes=[*routes, Route("/prices", prices)])


def slow_to_book(chat: Handler) -> Handler:
    async def handle(request: Request) -> Response:
        response = await chat(request)
        await asyncio.sleep(4 if b"booked" in response.body else 0)
        return response

    return handle


def when_crowded(trouble: Callable[[Handler, Request], Awaitable[Response]]) -> Wrapper:
    """Trouble comes only once more than MOST_CALLERS callers have written within five seconds."""

    def wrapper(chat: Handler) -> Handler:
        last_heard: dict[str, float] = {}

        async def handle(request: Request) -> Response:
            now = last_heard[(await request.json())["session"]] = time.monotonic()
            crowded = sum(now - heard < 5 for heard in last_heard.values()) > MOST_CALLERS
            return await (trouble(chat, request) if crowded else chat(request))

        return handle

    return wrapper


async def unavailable(_chat: Handler, _request: Request) -> Response:
    return Response("Out of workers.", 503)


async def queueing(chat: Handler, request: Request) -> Response:
    await asyncio.sleep(4)
    return await chat(request)
