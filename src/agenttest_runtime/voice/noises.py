"""The noise presets, and how a test names one. This module is light."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, nearest, spelling
from agenttest_runtime.voice.files import audio_file

FILE_RATIO_DB = 15
QUIET = "none"


@dataclass(frozen=True)
class Preset:
    description: str
    ratio_db: float
    mix: dict[str, float]
    loss: float = 0


PRESETS = {
    "cafe": Preset("Chatter and cups", 15, {"crowd": 1, "dishes": 0.35, "air": 0.3}),
    "restaurant": Preset("A full dining room", 10, {"crowd": 1, "talkers": 0.5, "dishes": 0.6}),
    "street": Preset("Passing traffic and horns", 12, {"traffic": 1, "horns": 0.3, "crowd": 0.2}),
    "call-center": Preset(
        "Nearby talkers, phones and typing", 15, {"talkers": 1, "crowd": 0.6, "phones": 0.25, "typing": 0.3}
    ),
    "office": Preset("Ventilation, typing and a far voice", 22, {"air": 1, "typing": 0.5, "talkers": 0.3}),
    "car": Preset("Road and engine, from inside", 12, {"rumble": 1, "engine": 0.4, "air": 0.2}),
    "train": Preset("Rumble and rails", 10, {"rumble": 1, "rails": 0.7, "crowd": 0.2}),
    "airport": Preset("A hall with a crowd and chimes", 12, {"crowd": 1, "air": 0.8, "chimes": 0.3}),
    "construction": Preset("A hammer drill and machines", 8, {"hammer": 1, "engine": 0.4, "traffic": 0.5}),
    "wind": Preset("Gusts on the microphone", 10, {"gusts": 1}),
    "rain": Preset("Rain on an umbrella", 15, {"drops": 1, "air": 0.6}),
    "crying-baby": Preset("Cries in a quiet room", 12, {"cries": 1, "air": 0.15}),
    "hum": Preset("Mains hum on the line", 20, {"mains": 1, "white": 0.1}),
    "static": Preset("Steady hiss", 15, {"white": 1}),
    "poor-mobile": Preset("Hiss and crackle, with 8% of packets lost", 20, {"white": 1, "typing": 0.6}, loss=0.08),
}
_BY_SPELLING = {spelling(name): name for name in PRESETS} | {"callcentre": "call-center", "poorcellular": "poor-mobile"}


@dataclass(frozen=True)
class NoiseChoice:
    source: str | Path
    ratio_db: float


def find_noise(text: str | None, workspace: Workspace, agent: str) -> NoiseChoice | None:
    """Reads `cafe`, `cafe@5` or `sounds/shop.wav@10`."""
    if not text or text == QUIET:
        return None
    name, at, ratio = text.rpartition("@") if "@" in text else (text, "", "")
    try:
        ratio_db = float(ratio.lower().removesuffix("db")) if at else None
        if ratio_db is not None and not -10 <= ratio_db <= 60:
            raise ValueError
    except ValueError:
        raise DefinitionError(f"'{text}' needs a ratio from -10 to 60 dB after the @. Write it like cafe@10.") from None
    if preset := _BY_SPELLING.get(spelling(unicodedata.normalize("NFKD", name))):
        return NoiseChoice(preset, PRESETS[preset].ratio_db if ratio_db is None else ratio_db)
    if not Path(name).suffix:
        raise DefinitionError(f"There is no noise '{name}'. {nearest(name, [*PRESETS, QUIET])}")
    return NoiseChoice(audio_file(name, workspace, agent), FILE_RATIO_DB if ratio_db is None else ratio_db)
