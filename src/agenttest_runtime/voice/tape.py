"""Both sides of a call, on one clock."""

from agenttest_runtime.audio.samples import Array
from agenttest_runtime.voice.codec import Codec

SLIP = 0.002  # closer than this, a stretch follows the last with no gap


class Channel:
    def __init__(self, codec: Codec, zero: float) -> None:
        self._codec, self._zero = codec, zero
        self._audio = bytearray()
        self._slip = codec.size(SLIP)

    def put(self, audio: bytes, at: float) -> None:
        """Add audio, or replace what is there."""
        place = self._codec.size(at - self._zero)
        if abs(place - len(self._audio)) <= self._slip:
            self._audio += audio
            return
        audio, place = audio[max(0, -place) :], max(0, place)
        self._audio += self._codec.silence(place - len(self._audio))
        self._audio[place : place + len(audio)] = audio

    def cut(self, at: float) -> None:
        del self._audio[max(0, self._codec.size(at - self._zero)) :]

    def read(self, start: float, end: float) -> Array:
        """The samples between two times, with silence where there are none."""
        size, place = self._codec.size(end - start), self._codec.size(start - self._zero)
        audio = self._codec.silence(min(size, -place)) + self._audio[max(0, place) : max(0, place + size)]
        return self._codec.decode(audio + self._codec.silence(size - len(audio)))


class Tape:
    def __init__(self, codec: Codec, zero: float) -> None:
        self.caller, self.agent = Channel(codec, zero), Channel(codec, zero)
