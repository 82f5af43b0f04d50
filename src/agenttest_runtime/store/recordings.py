"""Where recordings are kept."""

from pathlib import Path

from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import NotFoundError


def new_file(workspace: Workspace, name: str) -> Path:
    """Where to write a recording, such as `<call id>.wav`. `workspace.relative` of it is the `Recording.path`."""
    folder = workspace.data_folder / "recordings"
    folder.mkdir(exist_ok=True)
    return folder / name


def local_file(workspace: Workspace, recording: Recording) -> Path:
    """The recording as a file on this machine. It may block."""
    path = workspace.root / recording.path
    if not path.is_file():
        raise NotFoundError(f"The recording {recording.path} is no longer there. Put it back, or run the test again.")
    return path
