"""The folder that holds agenttest.toml, and the definition files in it."""

import os
import re
import time
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenttest_runtime.definitions.base import Definition, content_hash
from agenttest_runtime.definitions.config import FILE_NAME, STARTER, Config, read_config
from agenttest_runtime.definitions.reading import MAX_BYTES, load
from agenttest_runtime.definitions.writing import rewritten, to_yaml, write_atomically
from agenttest_runtime.errors import DefinitionError, NotAllowedError, NotFoundError, nearest, shorten
from agenttest_runtime.folders import expanded
from agenttest_runtime.text.files import content_of

if TYPE_CHECKING:
    from agenttest_runtime.definitions.bundle import Bundle


_SUFFIXES = (".yaml", ".yml")
_MISNAMED = (".json", ".yaml.txt", ".yml.txt")
_CLOCK_GRAIN_NS = 2_000_000_000  # within this long, a file system may give two changes the same time
_SAFE_NAME = re.compile(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]{0,159}')


def slug(name: str) -> str:
    """A file name for a title. Letters of any script are kept."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower().replace("'", "").replace("’", ""))
    return "-".join(words).encode()[:120].decode(errors="ignore").rstrip("-") or "test"


@dataclass
class Loaded[D: Definition]:
    """A definition file: its model, or else why it has none."""

    value: D | None
    problem: str = ""
    stamp: tuple[int, int, int] = (0, 0, 0)

    @cached_property
    def hash(self) -> str:
        return content_hash(self.value.dump()) if self.value else ""


class Workspace:
    """Files are the only truth about definitions. A parsed file is reused until it changes on disk."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._files: dict[str, Loaded[Any]] = {}
        self._listings: dict[Path, tuple[int, dict[str, str]]] = {}
        self._config: tuple[tuple[int, int] | None, Config] | None = None

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> Workspace:
        """The given folder, AGENTTEST_WORKSPACE, or the nearest one upward. It need not exist until it is used."""
        if given := given or os.environ.get("AGENTTEST_WORKSPACE"):
            return cls(expanded(given))
        here = Path.cwd()
        return cls(next((folder for folder in (here, *here.parents) if (folder / FILE_NAME).is_file()), here))

    @property
    def exists(self) -> bool:
        return (self.root / FILE_NAME).is_file()

    def require(self) -> None:
        if not self.exists:
            raise NotFoundError(f"{self.root} has no {FILE_NAME}. Run `agenttest init` there, or pass --workspace.")

    def create(self) -> None:
        """Make this folder a workspace. Settings that are already there are left alone."""
        if not self.exists:
            write_atomically(self.root / FILE_NAME, STARTER)
        (self.root / "agents").mkdir(exist_ok=True)
        self.reload()

    @property
    def config(self) -> Config:
        return self._config[1] if self._config else self.reload()

    def reload(self) -> Config:
        """Pick up a change to agenttest.toml."""
        path = self.root / FILE_NAME
        stamp = ((stat := path.stat()).st_mtime_ns, stat.st_size) if self.exists else None
        if self._config is None or self._config[0] != stamp or (stamp and time.time_ns() - stamp[0] < _CLOCK_GRAIN_NS):
            self._config = stamp, read_config(path) if stamp else Config()
        return self._config[1]

    @cached_property
    def data_folder(self) -> Path:
        """Where the database and recordings go. Git ignores it."""
        self.require()
        folder = self.root / ".agenttest"
        if not (folder / ".gitignore").exists():
            write_atomically(folder / ".gitignore", "*\n")
        return folder

    def readable(self, path: str | os.PathLike[str], base: Path | None = None) -> Path:
        """Resolve a path that a definition or an assistant gave. It must be in the workspace or in [allow] paths."""
        resolved = ((base or self.root) / expanded(path)).resolve()
        roots = [self.root, *((self.root / expanded(each)).resolve() for each in self.config.allow.paths)]
        if not any(resolved.is_relative_to(root) for root in roots):
            raise NotAllowedError(f"{path} is outside the workspace. Add its folder to [allow] paths in {FILE_NAME}.")
        return resolved

    def agents(self) -> list[str]:
        self.require()
        return sorted({path.parent.name for suffix in _SUFFIXES for path in self.root.glob(f"agents/*/agent{suffix}")})

    def agent_folder(self, agent: str) -> Path:
        """The folder of an agent that exists."""
        folder = self.root / "agents" / _safe(agent)
        if not any((folder / f"agent{suffix}").is_file() for suffix in _SUFFIXES):
            raise NotFoundError(f"There is no agent '{agent}'. {nearest(agent, self.agents())}")
        return folder

    def bundle(self, agent: str, version: str | int | None = None) -> Bundle:
        """The agent's draft, or a published version, with its files and the agents that it consults."""
        from agenttest_runtime.definitions.versions import resolve

        return resolve(self, agent, version)[1]

    def path(self, kind: type[Definition], agent: str, name: str) -> Path:
        """Where a definition is, or would be. An agent's own file has no `name`."""
        if kind.folder == ".":
            self.require()
            stem = self.root / "agents" / _safe(agent) / "agent"
        else:
            stem = self.agent_folder(agent) / kind.folder / _safe(name)
        choices = [stem.with_name(stem.name + suffix) for suffix in _SUFFIXES]
        return next((choice for choice in choices if choice.is_file()), choices[0])

    def names(self, kind: type[Definition], agent: str) -> list[str]:
        return list(self._entries(kind, agent))

    def read[D: Definition](self, kind: type[D], agent: str, name: str = "") -> D:
        loaded = self._load(kind, str(self._existing(kind, agent, name)))
        if loaded.value is None:
            raise DefinitionError(loaded.problem)
        return loaded.value

    def read_all[D: Definition](self, kind: type[D], agent: str, only: set[str] | None = None) -> dict[str, Loaded[D]]:
        """Every file of a kind, or `only` some, by name. One bad file does not hide the others."""
        entries = self._entries(kind, agent)
        return {name: self._load(kind, path) for name, path in entries.items() if only is None or name in only}

    def write(self, definition: Definition, agent: str, name: str = "", *, overwrite: bool = False) -> Path:
        kind = type(definition)
        path, data = self.path(kind, agent, name), definition.dump()
        source, exists = self.relative(path), path.exists()
        if not exists and kind.folder != "." and len(self._entries(kind, agent)) >= kind.most:
            raise DefinitionError(f"An agent holds at most {kind.most:,} {kind.folder}. Delete one first.")
        text = rewritten(content_of(path, MAX_BYTES), data, source) if exists and overwrite else to_yaml(data)
        load(kind, text.encode(), source)  # never save what could not be read back
        try:
            write_atomically(path, text, replace=overwrite)
        except FileExistsError:
            raise DefinitionError(
                f"{source} already exists. Pass overwrite to replace it, or use another id."
            ) from None
        return path

    def delete(self, kind: type[Definition], agent: str, name: str = "") -> Path:
        path = self._existing(kind, agent, name)
        path.unlink()
        return path

    def relative(self, path: str | Path) -> str:
        return str(path).removeprefix(f"{self.root}{os.sep}").replace(os.sep, "/")

    def _existing(self, kind: type[Definition], agent: str, name: str) -> Path:
        self.agent_folder(agent)
        path = self.path(kind, agent, name)
        if not path.is_file():
            raise NotFoundError(f"{agent} has no '{name}' in {kind.folder}. {nearest(name, self.names(kind, agent))}")
        return path

    def _entries(self, kind: type[Definition], agent: str) -> dict[str, str]:
        """Each file's path by its name. A listing is reused while the folder is unchanged."""
        folder = self.agent_folder(agent) / kind.folder
        if not folder.is_dir():
            return {}
        changed = folder.stat().st_mtime_ns
        if (known := self._listings.get(folder)) and known[0] == changed:
            return known[1]
        entries: dict[str, str] = {}
        reusable = time.time_ns() - changed > _CLOCK_GRAIN_NS
        for entry in os.scandir(folder):
            if entry.name.startswith("."):
                continue
            stem, dot, suffix = entry.name.rpartition(".")
            if dot + suffix.lower() in _SUFFIXES:
                if not stem.isascii() and stem.encode(errors="replace").decode() != stem:
                    raise DefinitionError(f"The name {entry.name!a} is not text in this locale. Rename the file.")
                if stem in entries:
                    raise DefinitionError(f"{self.relative(folder)} has two files named {stem}. Remove or rename one.")
                entries[stem] = entry.path
            elif kind.folder == "tests" and entry.name.lower().endswith(_MISNAMED) and _holds_a_test(entry.path):
                raise DefinitionError(f"{self.relative(entry.path)} is not read. End its name in .yaml, or move it.")
            elif entry.is_dir():
                reusable = False
                if any(Path(entry.path).rglob("*.y*ml")):  # skipping them would hide their failures
                    raise DefinitionError(f"{self.relative(entry.path)} is not read. Move its files up, and use tags.")
        if len(entries) > kind.most:
            raise DefinitionError(f"{agent} has {len(entries):,} {kind.folder}; the limit is {kind.most:,}. Split it.")
        entries = {name: entries[name] for name in sorted(entries)}
        if reusable:
            self._listings[folder] = changed, entries
        return entries

    def _load[D: Definition](self, kind: type[D], path: str) -> Loaded[D]:
        try:
            stat = os.stat(path)  # noqa: PTH116  (a Path for each of 10,000 files would double a listing's time)
            stamp = stat.st_mtime_ns, stat.st_size, stat.st_ino
            if (known := self._files.get(path)) and known.stamp == stamp:
                return known
            with open(path, "rb") as file:  # noqa: PTH123
                text = file.read(min(stat.st_size, MAX_BYTES) + 1)
        except OSError as error:
            return Loaded(None, f"{self.relative(path)} cannot be read: {error.strerror}.")
        try:
            loaded = Loaded(load(kind, text, self.relative(path)), stamp=stamp)
        except DefinitionError as error:
            loaded = Loaded(None, str(error), stamp)
        if time.time_ns() - stat.st_mtime_ns > _CLOCK_GRAIN_NS:
            self._files[path] = loaded
        return loaded


def _holds_a_test(path: str) -> bool:
    """Other files may lie beside the tests, such as those that a caller uploads."""
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.read(65_536)
        return bool(re.search(rb'\bcaller"?:', start) and re.search(rb'\b(?:checks|criteria)"?:', start))
    return False


def _safe(name: str) -> str:
    if not _SAFE_NAME.fullmatch(name) or len(name.encode(errors="replace")) > 240:
        raise DefinitionError(f"'{shorten(name, 60)}' cannot name a file. Use letters, digits and hyphens.")
    return name
