"""Every tool call of a LiveKit agent under test passes through here, whichever agent, subclass or toolset owns it.

LiveKit's own `mock_tools` matches one exact class and lets any other tool run for real. So the one method that runs a
tool is wrapped. Outside a test's conversation the wrapper does nothing.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from livekit.agents.voice.tool_executor import _ToolExecutor

Run = Callable[[Callable[[], Awaitable[Any]] | None], Awaitable[Any]]
"""Checks the arguments against the tool's own schema, then runs the given stand-in, or with None the tool."""

Interceptor = Callable[[str, str, dict[str, Any], Run], Awaitable[Any]]
"""Takes the call's id, the tool's name, the arguments and how to run it."""

interceptor: ContextVar[Interceptor | None] = ContextVar("interceptor", default=None)

_execute = _ToolExecutor.execute


async def _intercepted(self: _ToolExecutor, **given: Any) -> Any:
    if (intercept := interceptor.get()) is None:
        return await _execute(self, **given)
    call = given["run_ctx"].function_call

    async def run(stand_in: Callable[[], Awaitable[Any]] | None) -> Any:
        given["mock"] = stand_in
        return await _execute(self, **given)

    return await intercept(call.call_id, call.name, dict(given["raw_arguments"]), run)


_ToolExecutor.execute = _intercepted  # type: ignore[method-assign]
