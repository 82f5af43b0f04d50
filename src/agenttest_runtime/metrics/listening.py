"""The sound that a model which takes audio is given."""

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.errors import needs_extra
from agenttest_runtime.metrics.base import Subject

LONGEST_SECONDS = 420  # as WAV in base 64, just under the 20 MB that providers take


def excerpt(subject: Subject) -> tuple[bytes, str]:
    """Both sides in one channel as WAV, and the background that says how much of the call that is. It blocks."""
    with needs_extra("voice"):
        from agenttest_runtime.audio.decoding import decode
        from agenttest_runtime.audio.samples import RATE
        from agenttest_runtime.audio.wav import wav_bytes

    tracks = decode(subject.recording_file).tracks
    parts = [track[: LONGEST_SECONDS * RATE] / len(tracks) for track in tracks]
    mixed = sum(parts[1:], parts[0])
    return wav_bytes([mixed], RATE), fenced({"audio_holds_the_first_seconds": round(len(mixed) / RATE)})
