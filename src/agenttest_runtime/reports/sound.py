"""A recording as a browser plays it: the caller on the left, the agent on the right, and sensitive moments muted."""

import io
from pathlib import Path
from typing import Literal

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import NotAllowedError, NotFoundError, needs_extra
from agenttest_runtime.reports.shown import Shown
from agenttest_runtime.store.recordings import local_file

with needs_extra("voice"):
    import av
    import numpy as np

    from agenttest_runtime.audio.decoding import decode
    from agenttest_runtime.audio.samples import RATE, to_pcm
    from agenttest_runtime.audio.track import BLOCK

_CODECS = {"wav": ("pcm_s16le", {}), "mp3": ("libmp3lame", {"b": "48k", "compression_level": "9"})}


def playable_file(workspace: Workspace, shown: Shown) -> Path:
    if shown.call.recording is None:
        raise NotFoundError(f"{shown.call.id} has no recording. Only calls over audio have one.")
    if shown.muted is None:
        raise NotAllowedError("A sensitive value was said at an unknown time, so the recording needs --unmasked.")
    return local_file(workspace, shown.call.recording)


def playable(workspace: Workspace, shown: Shown, form: Literal["wav", "mp3"]) -> bytes:
    tracks = decode(playable_file(workspace, shown)).tracks
    agent = shown.call.recording.agent_channel if shown.call.recording else None
    sides = tracks[:1] if agent is None or len(tracks) == 1 else [tracks[agent == 0], tracks[agent]]
    layout, (codec, options), content = "stereo" if len(sides) == 2 else "mono", _CODECS[form], io.BytesIO()
    with av.open(content, "w", form) as container:
        stream = container.add_stream(codec, RATE, options, layout=layout)
        assert isinstance(stream, av.AudioStream)
        for start in range(0, len(sides[0]), BLOCK):
            block = np.stack([side.read(start, min(start + BLOCK, len(sides[0]))) for side in sides], axis=1)
            for stretch in shown.muted or ():
                low, high = (max(0, ms * RATE // 1000 - start) for ms in stretch)
                block[low:high] = 0
            frame = av.AudioFrame.from_ndarray(to_pcm(block).reshape(1, -1), "s16", layout)
            frame.sample_rate, frame.pts = RATE, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return content.getvalue()
