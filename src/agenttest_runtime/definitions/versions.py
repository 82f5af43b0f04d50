"""An agent's draft and its published versions, which are files in agents/<agent>/versions/."""

from pathlib import Path

from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.definitions.reading import MAX_BYTES, load
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.definitions.writing import to_yaml, write_atomically
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.folders import files_under
from agenttest_runtime.text.files import content_of

DRAFT = "draft"
MAX_FILE_BYTES = MAX_BYTES // 2
_TEXT_SUFFIXES = {".md", ".markdown", ".txt", ".rst", ".csv"}


def published(workspace: Workspace, agent: str) -> list[int]:
    """The published versions, oldest first. The last is the live one."""
    files = (workspace.agent_folder(agent) / "versions").glob("*.yaml")
    return sorted(int(file.stem) for file in files if file.stem.isdecimal())


def resolve(workspace: Workspace, agent: str, version: str | int | None = None) -> tuple[str, Bundle]:
    """The label and contents of `draft` (the default), `published`, or a version by number."""
    if version in (None, DRAFT):
        return DRAFT, _draft(workspace, agent, (agent,))
    numbers = [str(number) for number in published(workspace, agent)]
    label = numbers[-1] if version == "published" and numbers else str(version).removeprefix("v")
    if label not in numbers:
        raise NotFoundError(f"{agent} has no version '{version}'. Choose from: {', '.join([DRAFT, *numbers])}.")
    path = _path(workspace, agent, label)
    return label, load(Bundle, content_of(path, MAX_BYTES), workspace.relative(path))


def publish(workspace: Workspace, agent: str) -> tuple[int, bool]:
    """Freeze the draft. Returns the live version, and whether it is new."""
    bundle, numbers = _draft(workspace, agent, (agent,)), published(workspace, agent)
    if numbers and resolve(workspace, agent, numbers[-1])[1].hash == bundle.hash:
        return numbers[-1], False
    number = max(numbers, default=0) + 1
    text = "# A published version. Edit agent.yaml and publish again to change the agent.\n" + to_yaml(bundle.dump())
    load(Bundle, text.encode(), f"version {number} of {agent}")  # never save what could not be read back
    try:
        write_atomically(_path(workspace, agent, str(number)), text, replace=False)
    except FileExistsError:  # another process took the number
        return publish(workspace, agent)
    return number, True


def _path(workspace: Workspace, agent: str, label: str) -> Path:
    return workspace.agent_folder(agent) / "versions" / f"{label}.yaml"


def _draft(workspace: Workspace, name: str, chain: tuple[str, ...]) -> Bundle:
    agent = workspace.read(Agent, name)
    consulted = {}
    for tool in agent.tools:
        if tool.agent in chain:
            raise DefinitionError(f"Agents consult each other in a circle: {' > '.join((*chain, tool.agent))}.")
        if tool.agent:
            consulted[tool.name] = _draft(workspace, tool.agent, (*chain, tool.agent))
    return Bundle(
        agent=agent,
        knowledge=_texts(workspace, name, agent.knowledge),
        skills=_texts(workspace, name, agent.skills),
        consulted=consulted,
    )


def _texts(workspace: Workspace, agent: str, places: list[str]) -> dict[str, str]:
    texts, size = {}, 0
    for place in places:
        path = workspace.readable(place, workspace.agent_folder(agent))
        found = sorted(files_under(path, hidden=True)) if path.is_dir() else [path]
        files = [file for file in found if file.suffix.lower() in _TEXT_SUFFIXES and file.is_file()]
        if not files:
            raise DefinitionError(f"{agent} lists '{place}', which holds no {', '.join(sorted(_TEXT_SUFFIXES))} file.")
        for file in files:
            if (size := size + file.stat().st_size) > MAX_FILE_BYTES:
                raise DefinitionError(f"{agent}'s knowledge or skills are over {MAX_FILE_BYTES:,} bytes. List fewer.")
            try:
                text = workspace.readable(file).read_text(encoding="utf-8-sig")
            except UnicodeError:
                raise DefinitionError(f"{workspace.relative(file)} is not UTF-8 text. Save it as UTF-8.") from None
            texts[(Path(place) / file.relative_to(path)).as_posix()] = text
    return texts
