"""Audio in the form that a line carries it."""

from dataclasses import dataclass

import numpy as np

from agenttest_runtime.audio.samples import Array, from_mulaw, to_mulaw, to_pcm
from agenttest_runtime.voice.line import Encoding

FRAME = 0.02

_MULAW_SIZES = np.minimum(np.abs(from_mulaw(bytes(range(256))).astype(int)) // 8, 255).astype(np.uint8).tobytes()


@dataclass(frozen=True)
class Codec:
    rate: int
    encoding: Encoding

    @property
    def width(self) -> int:
        return 1 if self.encoding == "ulaw" else 2

    def size(self, seconds: float) -> int:
        """The bytes that last this long."""
        return round(seconds * self.rate) * self.width

    def silence(self, size: int) -> bytes:
        return (b"\xff" if self.encoding == "ulaw" else b"\0") * size

    def encode(self, samples: Array) -> bytes:
        return to_mulaw(samples) if self.encoding == "ulaw" else to_pcm(samples).tobytes()

    def decode(self, audio: bytes) -> Array:
        return from_mulaw(audio) if self.encoding == "ulaw" else np.frombuffer(audio, "<i2")

    def levels(self, audio: bytes) -> list[float]:
        """The mean size of the 16-bit samples in each frame. Loud frames may read low."""
        frame = self.rate // 50
        if self.encoding == "ulaw":  # a table and a sum cost a tenth of what numpy does on one frame
            sizes = audio.translate(_MULAW_SIZES)
            if len(sizes) <= frame:
                return [8 * sum(sizes) / len(sizes)]
            return [8 * sum(part := sizes[at : at + frame]) / len(part) for at in range(0, len(sizes), frame)]
        samples = np.abs(np.frombuffer(audio, "<i2"), dtype=np.float32)
        starts = np.arange(0, len(samples), frame)
        levels: list[float] = (np.add.reduceat(samples, starts) / np.minimum(frame, len(samples) - starts)).tolist()
        return levels
