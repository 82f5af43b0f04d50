"""An observer sees more of a conversation than its connection does, and works with any kind of connection."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from agenttest_runtime.connections.base import Abilities
from agenttest_runtime.registry import Registry

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case


class Observer(ABC):
    """Subclasses register in `OBSERVERS`, and are entered in the order of their names, which start with a number."""

    @abstractmethod
    def applies(self, case: Case) -> bool: ...

    @abstractmethod
    def widen(self, can: Abilities) -> Abilities:
        """The connection's abilities, with what this adds."""

    @abstractmethod
    def around(self, attempt: Attempt) -> AbstractAsyncContextManager[None]:
        """Entered just before the connection is made. Left once the call's record is finished, before grading."""


OBSERVERS: Registry[type[Observer]] = Registry("observer", "agenttest_runtime.runs.observers")


def observers_of(case: Case) -> list[Observer]:
    return [observer for _, kind in sorted(OBSERVERS.built_in().items()) if (observer := kind()).applies(case)]
