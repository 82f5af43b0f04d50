"""An operation is written once, as an async method. Its blocking twin, MCP tool and command come from that."""

import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, Self, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.reading import explain
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, nearest
from agenttest_runtime.folders import expanded
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.safety.approvals import ApprovalNeeded, Need, unwaived
from agenttest_sdk.surface import surface


@dataclass(frozen=True)
class Effects:
    read_only: bool = False
    destructive: bool = False
    open_world: bool = False


READS = Effects(read_only=True)
ADDS = Effects()
CHANGES = Effects(destructive=True)
REACHES_OUT = Effects(open_world=True)

OPERATIONS: dict[str, Operation[..., Any]] = {}


class Operations:
    """The base of each group of operations. In an operation's body, `self` is always the async client."""

    runtime: Runtime

    @property
    def workspace(self) -> Workspace:
        return self.runtime.workspace

    def _path(self, given: str | Path) -> Path:
        """A file that the caller named. An assistant or a remote client may name only those that we may read."""
        return self.workspace.readable(given) if surface().confined else expanded(given).resolve()

    async def _require_approval(self, title: str, needs: list[Need], identity: Any, tokens: int = 0) -> None:
        """Return only if an assistant may go ahead. `identity` is JSON that differs whenever the work does."""
        asked = unwaived(needs, tokens, self.workspace.config.approve) if surface().assistant else []
        if not asked:
            return
        from agenttest_runtime.store import approvals

        plan = "\n".join([f"{title}:", *(f"- {need.what}" for need in asked)])
        key = content_hash([plan, identity])[:12]
        if surface().approved != key and not await self.runtime.stored(approvals.take_or_ask, key, plan):
            raise ApprovalNeeded(plan, key)


class Blocking:
    """Marks a client whose operations return their results and not coroutines."""


class Operation[**P, R: BaseModel]:
    def __init__(
        self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]], effects: Effects, toolset: str | None
    ) -> None:
        self.method, self.effects, self.toolset = method, effects, toolset
        self.name = method.__name__
        self.__doc__ = self.description = inspect.cleandoc(method.__doc__ or "")
        OPERATIONS[self.name] = self

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.method).parameters.items())[1:])

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.method, include_extras=True)

    @cached_property
    def arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (self.hints[name], ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in self.parameters.items()
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)

    def checked(self, arguments: dict[str, Any]) -> BaseModel:
        for name in arguments.keys() - self.parameters.keys():
            raise DefinitionError(f"{self.name} has no argument '{name[:60]}'. {nearest(name, self.parameters)}")
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise DefinitionError(explain(error, self.name)) from None

    async def run(self, client: Operations, arguments: dict[str, Any]) -> R:
        method: Callable[..., Coroutine[Any, Any, R]] = self.method
        checked = self.checked(arguments)
        client.workspace.reload()
        client.runtime.serving += 1
        try:
            return await method(client, **dict(checked))
        finally:
            client.runtime.serving -= 1

    @overload
    def __get__(self, client: None, owner: Any = None) -> Self: ...
    @overload
    def __get__(self, client: Blocking, owner: Any = None) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: Operations, owner: Any = None) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: Any, owner: Any = None) -> Any:
        if client is None:
            return self

        def blocking(*args: Any, **named: Any) -> Any:
            by_position = dict(zip(self.parameters, args, strict=False))
            if len(args) > len(by_position) or by_position.keys() & named.keys():
                raise TypeError(f"{self.name}() was given too many arguments, or one of them twice")
            return client._dispatch(self, by_position | named)

        async def awaitable(*args: Any, **named: Any) -> Any:
            return await blocking(*args, **named)

        return wraps(self.method.__get__(client))(blocking if isinstance(client, Blocking) else awaitable)


def operation[**P, R: BaseModel](
    effects: Effects, toolset: str | None = "default"
) -> Callable[[Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]], Operation[P, R]]:
    """Its docstring is the tool's description. With `toolset=None` it is for people only, and never an MCP tool."""
    return lambda method: Operation(method, effects, toolset)
