"""Writing 16-bit WAV."""

import io
import wave
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agenttest_runtime.audio.samples import Array, to_pcm


def wav_bytes(channels: Sequence[Array], rate: int) -> bytes:
    """A WAV file of these channels. Shorter ones end in silence."""
    frames = np.zeros((max(map(len, channels)), len(channels)), "<i2")
    for number, channel in enumerate(channels):
        frames[: len(channel), number] = to_pcm(channel)
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((len(channels), 2, rate, len(frames), "NONE", ""))
        file.writeframes(frames.tobytes())
    return content.getvalue()


def write_wav(path: Path, channels: Sequence[Array], rate: int) -> None:
    path.write_bytes(wav_bytes(channels, rate))
