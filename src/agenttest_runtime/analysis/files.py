"""Finding recordings, and the transcript that lies beside one."""

from collections.abc import Iterable
from pathlib import Path

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.folders import files_under

AUDIO_SUFFIXES = frozenset(
    {
        ".wav",
        ".wave",
        ".w64",
        ".mp3",
        ".ogg",
        ".oga",
        ".opus",
        ".flac",
        ".m4a",
        ".mp4",
        ".aac",
        ".webm",
        ".aif",
        ".aiff",
    }
    | {".au", ".caf", ".amr", ".ulaw", ".ul", ".mulaw", ".alaw", ".al"}
)
TRANSCRIPT_ENDINGS = (".transcript.json", ".transcript.txt", ".json", ".jsonl", ".vtt", ".srt", ".stm", ".txt")
MOST_FILES = 10_000


def recordings_in(paths: Iterable[Path]) -> list[Path]:
    """Each file that is named, and the recordings under each folder, once. Hidden files are passed over."""
    found: dict[Path, None] = {}
    for path in paths:
        for file in _under(path) if path.is_dir() else [path]:
            found[file] = None
            if len(found) > MOST_FILES:
                raise AgentTestError(f"That is more than {MOST_FILES:,} recordings. Analyse a folder at a time.")
    if not found:
        raise AgentTestError("There is no recording there. Give WAV, MP3, Ogg, FLAC or M4A files, or their folder.")
    return list(found)


def _under(folder: Path) -> Iterable[Path]:
    return (file for file in files_under(folder) if file.suffix.lower() in AUDIO_SUFFIXES)


def transcripts_beside(recording: Path) -> list[Path]:
    """For call.wav: call.vtt, call.wav.txt, call.transcript.json and so on. call.stereo.wav may use those too."""
    stems = [recording.name, recording.stem]
    if Path(recording.stem).suffix.lower() in (".stereo", ".mono", ".mixed", ".audio", ".recording"):
        stems.append(Path(recording.stem).stem)
    endings = [each for ending in TRANSCRIPT_ENDINGS for each in (ending, ending.upper())]
    named = (recording.parent / (stem + ending) for stem in stems for ending in endings)
    return [path for path in named if path.is_file()]
