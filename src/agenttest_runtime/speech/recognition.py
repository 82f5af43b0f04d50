"""Speech to text for the stretches of one channel that hold speech."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from agenttest_runtime.audio.samples import Array
from agenttest_runtime.conversation.call import Word
from agenttest_runtime.definitions.config import Speech

DEFAULT_MODEL = "openai/whisper-base"

_loading = threading.Lock()


@dataclass
class Heard:
    """What was said in one stretch. Word times are on the channel's clock, and lie inside the stretch."""

    text: str = ""
    words: list[Word] = field(default_factory=list)
    doubtful: bool = False


class Recogniser(ABC):
    @abstractmethod
    def transcribe(
        self,
        samples: Array,
        rate: int,
        stretches: Sequence[tuple[int, int]],
        *,
        quick: bool = False,
        careful: bool = False,
    ) -> list[Heard]:
        """One `Heard` for each stretch of milliseconds, which may be of any length. It blocks; threads may share it.

        Give all of a channel's stretches at once, in order: they are packed together, which is much cheaper.
        `quick` trades a little accuracy for a much earlier answer on a short stretch. `careful` weighs several
        readings where the recogniser can, which takes longer.
        """


def recogniser(settings: Speech | None = None) -> Recogniser:
    """The recogniser that `[speech] stt` names, by default the local one. It blocks while a model loads, once."""
    settings = settings or Speech()
    with _loading:
        return _load(settings.stt or "whisper", settings.models_folder, settings.language)


@cache
def _load(name: str, folder: str | None, language: str) -> Recogniser:
    provider, _, model = name.partition(":")
    if provider == "whisper":
        from agenttest_runtime.speech.whisper import Whisper

        return Whisper(
            model if "/" in model else f"openai/whisper-{model}" if model else DEFAULT_MODEL, folder, language
        )
    from agenttest_runtime.speech.plugins import PluginRecogniser

    return PluginRecogniser(provider, model, language)
