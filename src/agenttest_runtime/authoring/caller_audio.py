"""Cutting the caller's own speech out of a recording, for a test to play again."""

from pathlib import Path

from agenttest_runtime.authoring.draft import Draft
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.definitions.writing import write_atomically
from agenttest_runtime.errors import DefinitionError, needs_extra
from agenttest_runtime.store.recordings import local_file

MARGIN_MS = 150


def play_recording(draft: Draft, call: Call, workspace: Workspace, folder: Path) -> None:
    """Write a clip into `folder` for each thing that the caller said, and make the script play them. It blocks."""
    recording, instead = call.recording, "Use a scripted caller, whose words are spoken by a synthetic voice."
    if recording is None:
        raise DefinitionError(f"{call.id} has no recording to replay. {instead}")
    if recording.agent_channel is None or recording.channels != 2:
        raise DefinitionError(f"The recording of {call.id} does not have the caller on a channel apart. {instead}")
    if any(turn.start_ms is None or turn.end_ms is None for move in draft.moves for turn in move.turns):
        raise DefinitionError(f"{call.id} does not say when the caller spoke, so it cannot be cut up. {instead}")
    with needs_extra("voice"):
        from agenttest_runtime.audio.decoding import decode
        from agenttest_runtime.audio.samples import RATE, Stretch
        from agenttest_runtime.audio.wav import wav_bytes

    track = decode(local_file(workspace, recording)).tracks[1 - recording.agent_channel]
    script = draft.test["caller"]["script"]
    for index, move in enumerate(draft.moves):
        if move.turns:
            start, end = (move.turns[0].start_ms or 0) - MARGIN_MS, (move.turns[-1].end_ms or 0) + MARGIN_MS
            if start >= track.ms:
                raise DefinitionError(f"The recording of {call.id} ends before the caller's last words. {instead}")
            clip = folder / f"{index + 1:03}.wav"
            write_atomically(clip, wav_bytes([track.cut(Stretch(max(0, start), min(end, track.ms)))], RATE))
            script[index] = {"play": workspace.relative(clip), "transcript": script[index]}
    draft.notes.append(
        f"The caller's own voice is in {workspace.relative(folder)}, so no personal data was replaced. "
        "Make sure that you may keep it before you commit it."
    )
