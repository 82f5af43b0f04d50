"""Making the user's objects, and finding the tools that their agents have."""

import inspect
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

from livekit.agents import Agent, Plugin, llm
from livekit.agents.utils import http_context

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.runtime import Scope
from agenttest_runtime.safety.code import import_allowed, module_listed, users_code

if TYPE_CHECKING:
    from agenttest_runtime.connections.livekit_agent import LiveKitAgentSpec


@contextmanager
def _plugins_on_any_thread() -> Iterator[None]:
    """A plugin refuses to be imported off the main thread, which is where the blocking client works."""
    registering = vars(Plugin)["register_plugin"]
    if threading.current_thread() is not threading.main_thread():
        Plugin.register_plugin = classmethod(lambda cls, plugin: cls.registered_plugins.append(plugin))  # type: ignore[assignment,method-assign]
    try:
        yield
    finally:
        Plugin.register_plugin = registering  # type: ignore[method-assign]


async def make(workspace: Workspace, target: str) -> Any:
    with _plugins_on_any_thread(), users_code(target):
        made = import_allowed(workspace, target)()
    with users_code(target):
        return await made if inspect.isawaitable(made) else made


async def make_agent(workspace: Workspace, target: str) -> Agent:
    agent = await make(workspace, target)
    if not isinstance(agent, Agent):
        raise DefinitionError(
            f"{target} made a {type(agent).__name__}. Name an Agent class, or a function that returns one."
        )
    return agent


async def tool_names(spec: LiveKitAgentSpec, scope: Scope) -> list[str]:
    """Those of the first agent, and all that the allowed modules hold, since any agent there may be handed to."""

    @asynccontextmanager
    async def find() -> AsyncIterator[list[str]]:
        workspace = scope.runtime.workspace
        async with http_context.open():
            agents = [await make_agent(workspace, target) for target in (spec.agent, *spec.handoffs.values())]
        tools: list[Any] = [tool for agent in agents for tool in llm.ToolContext(agent.tools).flatten()]
        modules = [module for name, module in list(sys.modules.items()) if module_listed(workspace, name)]
        for value in (value for module in modules for value in vars(module).values()):
            is_agent = inspect.isclass(value) and issubclass(value, Agent)
            tools += llm.find_function_tools(value) if is_agent else [value]
        yield sorted({tool.info.name for tool in tools if isinstance(tool, llm.FunctionTool | llm.RawFunctionTool)})

    return await scope.shared.get(("livekit tools", spec.model_dump_json()), find)
