"""The files in a folder that a user named."""

from collections.abc import Iterator
from pathlib import Path

from agenttest_runtime.errors import DefinitionError


def files_under(folder: Path, *, hidden: bool = False) -> Iterator[Path]:
    """At any depth, in order. A folder that cannot be read is refused, where pathlib would leave it out in silence."""
    for place, folders, names in folder.walk(on_error=_refuse):
        folders[:] = sorted(name for name in folders if hidden or not name.startswith("."))
        yield from (place / name for name in sorted(names) if hidden or not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise DefinitionError(f"{error.filename} cannot be read: {error.strerror}. Change its permissions, or move it.")
