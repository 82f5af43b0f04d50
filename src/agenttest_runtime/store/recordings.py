"""Where recordings are kept: in the workspace, or in the folder or S3 bucket that [storage] recordings names."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, NotFoundError, needs_extra, shorten
from agenttest_runtime.folders import expanded

_OURS = ".agenttest/recordings/"


def new_file(workspace: Workspace, name: str) -> Path:
    """Where to write a recording, such as `<call id>.wav`. `workspace.relative` of it is the `Recording.path`."""
    folder = workspace.data_folder / "recordings"
    folder.mkdir(exist_ok=True)
    return folder / name


def local_file(workspace: Workspace, recording: Recording) -> Path:
    """The recording as a file on this machine. It may block."""
    path, place = workspace.root / recording.path, _place(workspace, recording)
    if not path.is_file() and isinstance(place, Path):
        path = place
    elif not path.is_file() and isinstance(place, tuple):
        with _storing(workspace):
            _s3().download_file(*place, str(new_file(workspace, path.name)))
    if not path.is_file():
        raise NotFoundError(f"The recording {recording.path} is no longer there. Put it back, or run the test again.")
    return path


def share(workspace: Workspace, recording: Recording) -> None:
    """Move one of our recordings to [storage] recordings, if that is set. If that fails, it stays here."""
    path, place = workspace.root / recording.path, _place(workspace, recording)
    if place is None or not path.is_file():
        return
    with _storing(workspace):
        if isinstance(place, Path):
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, place)
        else:
            _s3().upload_file(str(path), *place)
            path.unlink()


def delete(workspace: Workspace, recording: Recording) -> None:
    """Only our own. A file that was analysed in place is the user's."""
    if recording.path.startswith(_OURS):
        (workspace.root / recording.path).unlink(missing_ok=True)
    with _storing(workspace):
        if isinstance(place := _place(workspace, recording), Path):
            place.unlink(missing_ok=True)
        elif place:
            _s3().delete_object(Bucket=place[0], Key=place[1])


def _place(workspace: Workspace, recording: Recording) -> Path | tuple[str, str] | None:
    """A file, or a bucket and a key."""
    where, name = workspace.config.storage.recordings, recording.path.removeprefix(_OURS)
    if not where or name == recording.path:
        return None
    if where.startswith("s3://"):
        bucket, _, key = f"{where.removeprefix('s3://').rstrip('/')}/{name}".partition("/")
        return bucket, key
    return workspace.root / expanded(where) / name


@cache
def _s3() -> Any:
    with needs_extra("team"):
        import boto3

    return boto3.Session().client("s3")


@contextmanager
def _storing(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except AgentTestError:
        raise
    except Exception as error:
        where = workspace.config.storage.recordings
        raise AgentTestError(f"Could not use {where} ({shorten(str(error))}). Check [storage] recordings.") from None
