"""The typed Python SDK. `AgentTest` blocks, `AsyncAgentTest` is awaited, and both have every operation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agenttest_runtime.errors import (
    AgentTestError,
    DefinitionError,
    ModelError,
    NotAllowedError,
    NotFoundError,
    StorageError,
)
from agenttest_runtime.loading import without_collecting

if TYPE_CHECKING:
    from agenttest_sdk.client import AgentTest, AsyncAgentTest

__all__ = [
    "AgentTest",
    "AgentTestError",
    "AsyncAgentTest",
    "DefinitionError",
    "ModelError",
    "NotAllowedError",
    "NotFoundError",
    "StorageError",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The clients load on first use, because pytest imports this package for its plugin in every project."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with without_collecting():
            return getattr(import_module("agenttest_sdk.client"), name)
