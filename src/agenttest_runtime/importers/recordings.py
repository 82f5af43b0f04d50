"""A recording as an imported call. These functions block."""

import hashlib
import shutil
from pathlib import Path

from agenttest_runtime.analysis.files import AUDIO_SUFFIXES, transcripts_beside
from agenttest_runtime.analysis.job import FileJob
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.importers.files import read_calls
from agenttest_runtime.store import recordings


def recordings_among(paths: list[Path], agent_speaker: str | None) -> dict[Path, Path | None]:
    """Each recording, with its transcript."""
    found = (path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES)
    return {path: first_transcript(transcripts_beside(path), agent_speaker) for path in found}


def first_transcript(files: list[Path], agent_speaker: str | None) -> Path | None:
    """The first that holds one conversation. A recording's `.json` is often only its metadata."""
    return next((file for file in files if len(list(read_calls([file], agent_speaker, lambda _: None))) == 1), None)


def identity_of(path: Path) -> str:
    if not path.is_file():
        raise AgentTestError(f"{path.name} cannot be read: there is no such file. Check the path.")
    with path.open("rb") as file:
        return f"audio:{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"


def take_in(workspace: Workspace, job: FileJob, call: Call) -> None:
    """Give an analysed call a copy of its recording, so that it outlives the user's file; or refuse it."""
    path = Path(job.path)
    if call.trouble:
        raise AgentTestError(call.trouble.reason)
    gaps = " ".join(call.metadata.get("gaps", ()))
    if gaps and job.speech is not None and not any(turn.text for turn in call.turns if turn.kind != "keypad"):
        # Once it was stored, no later import could add its words.
        raise AgentTestError(f"{path.name} was not imported. {gaps} Or import it with transcribe off.")
    if call.recording:
        copy = shutil.copyfile(path, recordings.new_file(workspace, call.id + path.suffix.lower()))
        call.recording.path = workspace.relative(copy)
