"""Paths that a user named, and the files under them."""

import os
from collections.abc import Iterator
from pathlib import Path

from agenttest_runtime.errors import DefinitionError


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Unlike pathlib, it takes `~Downloads` for a name when there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def files_under(folder: Path, *, hidden: bool = False) -> Iterator[Path]:
    """At any depth, in order. A folder that cannot be read is refused, where pathlib would leave it out in silence."""
    for place, folders, names in folder.walk(on_error=_refuse):
        folders[:] = sorted(name for name in folders if hidden or not name.startswith("."))
        yield from (place / name for name in sorted(names) if hidden or not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise DefinitionError(f"{error.filename} cannot be read: {error.strerror}. Change its permissions, or move it.")
