"""Voices, noises and speech models."""

from typing import Annotated

from pydantic import Field

from agenttest_runtime.errors import DefinitionError, nearest, needs_extra
from agenttest_runtime.record import Record
from agenttest_runtime.speech.voices import Voice, catalogue, find_voice
from agenttest_sdk.operation import REACHES_OUT, READS, Operations, operation
from agenttest_sdk.surface import Cursor, Limit, offset_of, one_page


class VoiceList(Record):
    total: int
    voices: list[Voice] = []
    next_cursor: str | None = None


class NoiseInfo(Record):
    name: str
    description: str
    ratio_db: float = Field(description="Speech over noise, unless a test gives another, as in cafe@5.")


class NoiseList(Record):
    noises: list[NoiseInfo]


class SpeechModels(Record):
    stt: str
    voices: list[str]
    folder: str | None = Field(description="Where they are, if not in the user's cache.")


class VoiceOperations(Operations):
    @operation(READS, "voice")
    async def list_voices(
        self,
        provider: Annotated[str | None, Field(description="piper is local, and needs no key.")] = None,
        accent: str | None = None,
        gender: str | None = None,
        speed: Annotated[str | None, Field(description="slow, normal or fast.")] = None,
        limit: Limit = None,
        cursor: Cursor = None,
    ) -> VoiceList:
        """List the voices that a caller, a persona or a suite can name."""
        voices = every = list(catalogue().values())
        for key, wanted in {"provider": provider, "accent": accent, "gender": gender, "speed": speed}.items():
            if wanted:
                if wanted.lower() not in (known := {getattr(voice, key) for voice in every} - {None}):
                    raise DefinitionError(f"No voice has the {key} '{wanted}'. {nearest(wanted, known)}")
                voices = [voice for voice in voices if getattr(voice, key) == wanted.lower()]
        listing, start = VoiceList(total=len(voices)), offset_of(cursor)
        listing.voices, more = one_page(voices[start:], limit, listing)
        listing.next_cursor = str(start + len(listing.voices)) if more else None
        return listing

    @operation(READS, "voice")
    async def list_noises(self) -> NoiseList:
        """List the noise presets that a caller, a persona or a suite can name."""
        from agenttest_runtime.voice.noises import PRESETS

        return NoiseList(
            noises=[
                NoiseInfo(name=name, description=each.description, ratio_db=each.ratio_db)
                for name, each in PRESETS.items()
            ]
        )

    @operation(REACHES_OUT, None)
    async def fetch_speech_models(
        self, voices: Annotated[list[str] | None, Field(description="By default, the workspace's voice.")] = None
    ) -> SpeechModels:
        """Fetch the local speech models now, for an image or a machine that will have no network."""
        with needs_extra("voice"):
            from agenttest_runtime.speech.models import speech_settings
            from agenttest_runtime.speech.recognition import DEFAULT_MODEL
            from agenttest_runtime.speech.threads import aside
            from agenttest_runtime.voice.readiness import load_speech

            settings = speech_settings(self.workspace)
            found = [find_voice(name, settings) for name in voices or [""]]
            await aside(load_speech, found, settings)
        stt = settings.stt or f"whisper:{DEFAULT_MODEL}"
        return SpeechModels(stt=stt, voices=[voice.name for voice in found], folder=settings.models_folder)
