"""Speech to text for the stretches of one channel that hold speech."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from agenttest_runtime.conversation.call import Word
from agenttest_runtime.definitions.config import Speech

Samples = NDArray[np.float32]
Stretch = tuple[int, int]
"""A start and an end, in milliseconds."""


@dataclass
class Heard:
    """What was said in one stretch. Word times are on the channel's clock, and lie inside the stretch."""

    text: str = ""
    words: list[Word] = field(default_factory=list)
    doubtful: bool = False


class Recogniser(ABC):
    @abstractmethod
    def transcribe(self, samples: Samples, rate: int, stretches: Sequence[Stretch]) -> list[Heard]:
        """One `Heard` for each stretch, which may be of any length. It blocks, and threads may share it.

        Give all of a channel's stretches at once, in order: they are packed together, which is much cheaper.
        """


def recogniser(settings: Speech | None = None) -> Recogniser:
    """The recogniser that `[speech]` names, by default the local one. Its model loads on first use, once."""
    from agenttest_runtime.speech.whisper import local_whisper

    settings = settings or Speech()
    return local_whisper(settings.stt, settings.models_folder)
