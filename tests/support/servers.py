"""HTTP servers on loopback: an agent or a tool from one function, and a scripted stand-in for a paid model."""

import inspect
import json

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route


def app_of(handle):
    """An app that gives every request to `handle(body, request)`, which returns JSON or a Response."""

    async def endpoint(request):
        raw = await request.body()
        body = json.loads(raw) if raw and "json" in request.headers.get("content-type", "") else raw
        answer = handle(body, request)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, Response) else JSONResponse(answer)

    return Starlette(routes=[Route("/{path:path}", endpoint, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])])


def uses(tool, text=None, /, **arguments):
    """A model's answer that calls a tool."""
    return {
        "content": text,
        "tool_calls": [{"id": "use", "function": {"name": tool, "arguments": json.dumps(arguments)}}],
    }


class FakeModels:
    """An OpenAI-compatible server. The workspace's `agent`, `caller`, `judge` and `author` are its models.

    `script("judge", a, b)` gives a model its answers in order, and the last repeats. An answer is text, `uses(...)`,
    an object to send as JSON text, a Response, or a function of the request body that returns one of those.
    """

    def __init__(self):
        self.requests = []
        self._answers = {}

    def script(self, model, *answers):
        self._answers[model] = list(answers)

    def asked(self, model):
        return [body for body in self.requests if body["model"] == model]

    async def handle(self, body, request):
        self.requests.append(body)
        queue = self._answers.get(body["model"]) or [JSONResponse({"error": "no script"}, 400)]
        answer = queue.pop(0) if len(queue) > 1 else queue[0]
        if callable(answer) and not isinstance(answer, Response):
            answer = answer(body)
            answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Response):
            return answer
        if not (isinstance(answer, dict) and "tool_calls" in answer):
            answer = {"content": answer if isinstance(answer, str) else json.dumps(answer)}
        choice = {"message": {"role": "assistant", **answer}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
