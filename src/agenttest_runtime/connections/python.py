"""The `python` connection: the agent is a function of the user's, called in this process."""

import asyncio
import inspect
from annotationlib import Format
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from pydantic import Field
from pydantic_core import to_jsonable_python

from agenttest_runtime.connections.base import CONNECTIONS, Abilities
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.endpoints.replies import JsonChat, ReplyPaths
from agenttest_runtime.errors import AgentTestError, DefinitionError, nearest
from agenttest_runtime.safety.code import import_allowed, users_code

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope

_OFFERED = ("message", "keypad", "history", "conversation_id", "caller_number", "variables", "state", "call_tool")


@CONNECTIONS.register("python")
class PythonSpec(ReplyPaths):
    """A callable that takes the caller's message, and returns text or an object that the paths read."""

    function: str = Field(description="module:name. The module must be in [allow] python.")
    call_tool: bool = Field(False, description="It makes every tool call through its `call_tool` argument.")

    def abilities(self, case: Case) -> Abilities:
        can = super().abilities(case)
        if self.call_tool:
            seen = dict.fromkeys(("sees_tools", "sees_disposition", "sees_variables", "sees_hangup"), True)
            return replace(can, stubs_tools=True, **seen)
        return can

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        try:
            self.wanted_by(import_allowed(scope.runtime.workspace, self.function))
        except AgentTestError as error:
            return [str(error)]
        real = [name for name, stub in case.test.tools.items() if stub.call_for_real and self.call_tool]
        return [f"call_tool only answers from stubs, so it cannot call {name} for real. Stub it." for name in real]

    def wanted_by(self, target: Any) -> list[str]:
        """The arguments that it names after the first, which is the message whatever it is called."""
        if not callable(target) or (inspect.isclass(target) and "__call__" not in dir(target)):
            raise DefinitionError(f"{self.function} cannot be called. Name a function, or a class with __call__.")
        is_class = inspect.isclass(target)
        signature = inspect.signature(target.__call__ if is_class else target, annotation_format=Format.FORWARDREF)
        parameters = list(signature.parameters.values())[1 + is_class :]
        for each in parameters:
            if (
                each.name not in _OFFERED
                and each.default is each.empty
                and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            ):
                raise DefinitionError(f"Nothing fills {each.name} of {self.function}. {nearest(each.name, _OFFERED)}")
        wanted = [each.name for each in parameters if each.name in _OFFERED]
        if self.call_tool != ("call_tool" in wanted):
            raise DefinitionError(
                f"`call_tool: true` and a call_tool argument of {self.function} go together. Give both."
            )
        return wanted

    def connect(self, attempt: Attempt) -> PythonConnection:
        return PythonConnection(self, attempt)

    def destination(self) -> str:
        return self.function


class ToolFailed(Exception):
    """What `call_tool` raises for a stub with an `error`."""


class PythonConnection(JsonChat):
    _function: Callable[..., Any]
    _wanted: list[str]

    def __init__(self, spec: PythonSpec, attempt: Attempt) -> None:
        from agenttest_runtime.runs.stubs import Stubs

        super().__init__(spec, attempt)
        self.call.tools_complete = spec.call_tool
        self._spec, self._stubs = spec, Stubs(attempt.case.test.tools)
        self._state: dict[str, Any] = {}

    async def begin(self) -> None:
        target = import_allowed(self.attempt.runtime.workspace, self._spec.function)
        self._wanted = self._spec.wanted_by(target)
        with users_code(self._spec.function):
            self._function = cast(Any, target()).__call__ if inspect.isclass(target) else target
        if self._spec.speaks_first:
            await self._exchange("", "")

    async def respond(self, step: Step) -> None:
        keys = step.keypad or ""
        self.history.append({"role": "user", "content": keys or step.text})
        await self._exchange(step.text if "keypad" in self._wanted else keys or step.text, keys)

    async def _exchange(self, message: str, keys: str) -> None:
        test = self.attempt.case.test
        offered = {
            "message": message,
            "keypad": keys,
            "history": [dict(entry) for entry in self.history],
            "conversation_id": self.attempt.conversation_id,
            "caller_number": test.caller.number,
            "variables": dict(test.variables),
            "state": self._state,
            "call_tool": self._call_tool,
        }
        with users_code(self._spec.function):
            answer = await _outcome(self._function, message, {name: offered[name] for name in self._wanted})
        answer = self.attempt.runtime.secrets.mask_json(to_jsonable_python(answer, fallback=repr))
        if isinstance(answer, list) and all(isinstance(each, str) for each in answer):
            for text in answer:
                self.say(text)
        elif isinstance(answer, str):
            self.say(answer)
        elif answer is not None:
            self.read([answer])
        self.end_if_over()

    async def _call_tool(self, name: str, arguments: dict[str, Any] | None = None, /, **more: Any) -> Any:
        started = self.now_ms()
        made = await self._stubs.answer(name, to_jsonable_python({**(arguments or {}), **more}, fallback=repr))
        made.at_ms, made.duration_ms = started, self.now_ms() - started
        self.emit(made)
        self.follow(made)
        if made.error is not None:
            raise ToolFailed(made.error)
        return deepcopy(made.result)


async def _outcome(function: Callable[..., Any], message: str, arguments: dict[str, Any]) -> Any:
    """An async generator's pieces are one reply. A blocking function runs on a thread."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        answer = function(message, **arguments)
    else:
        answer = await asyncio.to_thread(function, message, **arguments)
    answer = await answer if inspect.isawaitable(answer) else answer
    if inspect.isgenerator(answer):
        return await asyncio.to_thread("".join, map(str, answer))
    return "".join([piece async for piece in answer]) if hasattr(answer, "__aiter__") else answer
