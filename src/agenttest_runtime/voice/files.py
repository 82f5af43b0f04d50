"""Audio files that a test names."""

from pathlib import Path

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError

MAX_BYTES = 50_000_000


def audio_file(name: str, workspace: Workspace, agent: str) -> Path:
    """A file in the agent's folder, or else in the workspace."""
    path = workspace.readable(name, workspace.agent_folder(agent))
    if not path.is_file() and (workspace.root / name).is_file():
        path = workspace.readable(name)
    if not path.is_file():
        raise DefinitionError(f"There is no audio file {name}. Put it in agents/{agent}/, or correct the path.")
    if path.stat().st_size > MAX_BYTES:
        raise DefinitionError(f"{name} is over {MAX_BYTES // 1_000_000} MB. Use a shorter file.")
    return path
