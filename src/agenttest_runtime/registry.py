"""Named parts that register themselves: ours from a package's modules, other people's by entry point."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from agenttest_runtime.errors import DefinitionError, nearest


class Registry[T]:
    """Looks a name up at the least cost: the module of that name, then the whole package, then entry points.

    An entry point in `group` names a module that registers its parts when it is imported.
    """

    def __init__(self, what: str, package: str, group: str | None = None) -> None:
        self.what = what
        self._package = package
        self._group = group
        self._parts: dict[str, T] = {}
        self._ours_loaded = self._theirs_loaded = False

    def register[Registered](self, name: str) -> Callable[[Registered], Registered]:
        """A decorator that adds a part under `name`."""

        def add(part: Registered) -> Registered:
            self._parts[name] = part  # type: ignore[assignment]
            return part

        return add

    def get(self, name: str) -> T:
        if name not in self._parts and name.isidentifier() and find_spec(f"{self._package}.{name}"):
            import_module(f"{self._package}.{name}")
        if name not in self._parts and name not in self.built_in() and name not in self.all():
            raise DefinitionError(f"There is no {self.what} '{name}'. {nearest(name, self._parts)}")
        return self._parts[name]

    def built_in(self) -> dict[str, T]:
        """Our own parts, and any others that have registered so far."""
        if not self._ours_loaded:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                import_module(f"{self._package}.{module.name}")
            self._ours_loaded = True
        return self._parts

    def all(self) -> dict[str, T]:
        self.built_in()
        if self._group and not self._theirs_loaded:
            from importlib.metadata import entry_points

            for entry in entry_points(group=self._group):
                entry.load()
            self._theirs_loaded = True
        return self._parts
