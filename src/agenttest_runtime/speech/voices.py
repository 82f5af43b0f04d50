"""The catalogue of callers' voices. This module is light."""

import re
from functools import cache
from importlib.util import find_spec
from itertools import product

from agenttest_runtime.definitions.config import Speech
from agenttest_runtime.errors import DefinitionError, nearest
from agenttest_runtime.record import Record

DEFAULT_VOICE = "john"

SPEAKERS = {
    "john": ("en_US-john-medium", "male", "american"),
    "linda": ("en_US-ljspeech-medium", "female", "american"),
    "cori": ("en_GB-cori-high", "female", "british"),
}
ACCENTS = {  # beside each speaker's own: other rules of pronunciation, as espeak-ng names them
    "midwestern": "en-us",
    "new-york": "en-us-nyc",
    "received": "en-gb-x-rp",
    "scottish": "en-gb-scotland",
    "lancashire": "en-gb-x-gbclan",
    "midlands": "en-gb-x-gbcwmd",
    "caribbean": "en-029",
}
SPEEDS = {"normal": 1.0, "slow": 0.8, "fast": 1.25}
PITCHES = {"normal": 1.0, "low": 0.92, "high": 1.1}

# For each provider, the form of its voices' ids, and their names by accent and gender.
_PROVIDERS: dict[str, tuple[str, dict[tuple[str | None, str | None], str]]] = {
    "openai": ("{}", {(None, None): "alloy ash ballad coral echo fable nova onyx sage shimmer"}),
    "deepgram": (
        "aura-{}-en",
        {
            ("american", "female"): "asteria luna stella hera 2-thalia 2-andromeda 2-helena",
            ("american", "male"): "orion arcas perseus orpheus zeus 2-apollo 2-aries",
            ("british", "female"): "athena",
            ("british", "male"): "helios",
            ("irish", "male"): "angus",
            ("filipino", "female"): "2-amalthea",
        },
    ),
    "azure": (
        "en-{}Neural",
        {
            ("american", "female"): "US-Jenny US-Aria",
            ("american", "male"): "US-Guy US-Christopher",
            ("british", "female"): "GB-Sonia GB-Libby",
            ("british", "male"): "GB-Ryan GB-Thomas",
            ("australian", "female"): "AU-Natasha",
            ("australian", "male"): "AU-William",
            ("canadian", "female"): "CA-Clara",
            ("canadian", "male"): "CA-Liam",
            ("indian", "female"): "IN-Neerja",
            ("indian", "male"): "IN-Prabhat",
            ("irish", "female"): "IE-Emily",
            ("irish", "male"): "IE-Connor",
            ("kenyan", "female"): "KE-Asilia",
            ("kenyan", "male"): "KE-Chilemba",
            ("nigerian", "female"): "NG-Ezinne",
            ("nigerian", "male"): "NG-Abeo",
            ("new-zealand", "female"): "NZ-Molly",
            ("new-zealand", "male"): "NZ-Mitchell",
            ("filipino", "female"): "PH-Rosa",
            ("filipino", "male"): "PH-James",
            ("singaporean", "female"): "SG-Luna",
            ("singaporean", "male"): "SG-Wayne",
            ("south-african", "female"): "ZA-Leah",
            ("south-african", "male"): "ZA-Luke",
        },
    ),
}


class Voice(Record):
    name: str
    provider: str = "piper"
    id: str = ""
    accent: str | None = None
    gender: str | None = None
    speed: str = "normal"
    pitch: str = "normal"


@cache
def catalogue() -> dict[str, Voice]:
    voices = []
    for speed, pitch, other, speaker in product(SPEEDS, PITCHES, ["", *ACCENTS], SPEAKERS):
        model, gender, own = SPEAKERS[speaker]
        name = "-".join(part for part in (speaker, other, speed, pitch) if part not in ("", "normal"))
        accent = other or own
        voices.append(Voice(name=name, id=model, accent=accent, gender=gender, speed=speed, pitch=pitch))
    for provider, (form, groups) in _PROVIDERS.items():
        for (region, sex), names in groups.items():
            for id in map(form.format, names.split()):
                voices.append(Voice(name=f"{provider}:{id}", provider=provider, id=id, accent=region, gender=sex))
    return {voice.name: voice for voice in voices}


def find_voice(name: str | None, settings: Speech) -> Voice:
    """A voice of the catalogue, `provider:id`, or an id of the provider that `[speech] tts` names."""
    provider = (settings.tts or "piper").partition(":")[0]
    name = name or settings.voice or (DEFAULT_VOICE if provider == "piper" else f"{provider}:")
    if name in catalogue():
        return catalogue()[name]
    given, colon, id = name.partition(":")
    provider, id = (given, id) if colon else (provider, name)
    if not provider.isidentifier() or (provider == "piper" and not re.fullmatch(r"[a-z]+_[A-Z]+-\w+-\w+", id)):
        raise DefinitionError(f"There is no voice '{name}'. {nearest(name, catalogue())} See `agenttest list-voices`.")
    return Voice(name=name, provider=provider, id=id)


def require_installed(provider: str) -> None:
    if provider not in ("piper", "whisper") and not (provider.isidentifier() and _has_plugin(provider)):
        raise DefinitionError(
            f"The speech provider '{provider}' is not installed. Run: pip install livekit-plugins-{provider}"
        )


def _has_plugin(provider: str) -> bool:
    return bool(find_spec("livekit") and find_spec("livekit.plugins") and find_spec(f"livekit.plugins.{provider}"))
