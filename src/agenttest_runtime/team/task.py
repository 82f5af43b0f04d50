"""Work that a run hands to a worker. It goes there and back as JSON."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from agenttest_runtime.definitions.config import Team
from agenttest_runtime.registry import Registry
from agenttest_runtime.runtime import Scope

APPLICATION = "agenttest"
PROTOCOL = "1"
"""Workers take only the work of their own protocol. Raise it when a task's JSON changes."""


@dataclass
class Assignment:
    run_id: str
    payload: Any
    scope: Scope
    """Shared by the run's tasks on this worker."""
    tries: int
    """More than 1 when an earlier worker died while it had this work."""
    run_over: bool = False
    """Tells a task that is cancelled whether its run has ended, or only this worker is stopping."""


@dataclass(frozen=True)
class Task:
    run: Callable[[Assignment], Awaitable[Any]]
    at_once: Callable[[Team], int]
    """How many one worker takes at a time."""


TASKS: Registry[Task] = Registry("task", "agenttest_runtime.team.tasks")
