"""Whether two pieces of English text could be taken for each other on a phone line."""

import re
from itertools import groupby

from rapidfuzz.fuzz import ratio

from agenttest_runtime.errors import spelling

SPELT_ALIKE = 70
SOUND_ALIKE = 79
FEWEST_SOUNDS = 4  # shorter words nearly all sound alike by this measure

_NAMES = "ay bee see dee ee ef gee aych eye jay kay el em en oh pee ku ar es tee u vee dubulyu eks why zee"
_LETTERS = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", _NAMES.split(), strict=True))
# A narrow band keeps how a sound is made, and loses much of where in the mouth.
_KINDS = {"p": "bcdgkpqt", "s": "fjsvxz", "n": "mn", "l": "lr", "e": "aeiy", "o": "ouw", "": "h"}
_KIND_OF = str.maketrans({letter: kind for kind, letters in _KINDS.items() for letter in letters})


def _sounds(text: str) -> str:
    said = re.sub(r"\b[A-Z]{2,4}\b", lambda letters: "".join(map(_LETTERS.__getitem__, letters[0])), text)
    return "".join(kind for kind, _ in groupby(spelling(said).translate(_KIND_OF)))


def spelt_alike(wanted: str, heard: str) -> bool:
    return ratio(spelling(wanted), spelling(heard)) >= SPELT_ALIKE


def sound_alike(wanted: str, heard: str) -> bool:
    """They start alike and go on much so: "Tuesday" is like "two day" and "QZ"."""
    one, other = _sounds(wanted), _sounds(heard)
    if len(other) >= FEWEST_SOUNDS - 1 and one.startswith(other) and spelling(wanted)[:2] == spelling(heard)[:2]:
        return True  # it lost its faint ending, as "booked" does in "both"
    return len(one) >= FEWEST_SOUNDS and one[:2] == other[:2] and ratio(one, other) >= SOUND_ALIKE
