"""When the agent's side makes a sound, judged by loudness alone. It is cheap enough for every frame of every call."""

from dataclasses import dataclass

from agenttest_runtime.voice.codec import FRAME, Codec

QUIETEST = 60  # mean sample sizes: about -53 dB against full scale
LOUDEST_BACKGROUND = 600
ABOVE_BACKGROUND = 3
BACKGROUND_FRAMES = 125
SAME_SOUND = 0.2
CLICK = 0.05


@dataclass(slots=True)
class Sound:
    start: float
    end: float


class Ear:
    """Audio that is queued has been judged already, so a sound may end, or even start, in the future."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._per_second = codec.size(1)
        self._sounds: list[Sound] = []
        self._until = 0.0
        self._least = self._least_before = float(LOUDEST_BACKGROUND)
        self._threshold = float(LOUDEST_BACKGROUND)
        self._frames = 0

    def hear(self, audio: bytes, at: float) -> None:
        if self._until and at - self._until > SAME_SOUND:  # a side that falls wholly silent has no background
            self._background(0)
        until = self._until = at + len(audio) / self._per_second
        for level in self._codec.levels(audio):
            if level > self._threshold:
                end = min(at + FRAME, until)
                if self._sounds and at - self._sounds[-1].end < SAME_SOUND:
                    self._sounds[-1].end = end
                else:
                    self._sounds.append(Sound(at, end))
            self._frames += 1
            if self._frames == BACKGROUND_FRAMES:
                self._frames, self._least_before = 0, self._least
                self._background(level)
            elif level < self._least:
                self._background(level)
            at += FRAME

    def _background(self, least: float) -> None:
        """The background is the quietest frame of the last few seconds."""
        self._least = least
        self._threshold = min(LOUDEST_BACKGROUND, max(QUIETEST, ABOVE_BACKGROUND * min(least, self._least_before)))

    def cut(self, at: float) -> None:
        while self._sounds and self._sounds[-1].start >= at:
            self._sounds.pop()
        if self._sounds:
            self._sounds[-1].end = min(self._sounds[-1].end, at)
        self._until = min(self._until, at)

    def since(self, time: float) -> list[Sound]:
        """The sounds that end after `time`, in order, without clicks."""
        found = []
        for sound in reversed(self._sounds):
            if sound.end <= time:
                break
            if sound.end - sound.start > CLICK:
                found.append(sound)
        return found[::-1]
