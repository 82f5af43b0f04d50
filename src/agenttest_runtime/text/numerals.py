"""English number words, read into digits."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
CARDINALS = {word: value for value, word in enumerate(_SMALL.split())}
CARDINALS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_IRREGULAR = {1: "first", 2: "second", 3: "third", 5: "fifth", 8: "eighth", 9: "ninth", 12: "twelfth"}
_ORDINALS = {
    _IRREGULAR.get(value) or (word[:-1] + "ieth" if value >= 20 else word + "th"): value
    for word, value in CARDINALS.items()
    if value
}
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_OH = ("oh", "o")
_REPEATS = {"double": 2, "triple": 3}
STARTS = frozenset([*CARDINALS, *_ORDINALS, *_OH, *_REPEATS, "a", "hundred", "thousand"])


@dataclass
class Numeral:
    digits: str
    words: int
    ordinal: bool = False


def plain(number: Decimal) -> str:
    """Digits without an exponent, or zeros at the end of a fraction."""
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def ordinal(digits: str) -> str:
    return digits + ("th" if digits[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}.get(digits[-1], "th"))


def read(words: Sequence[str], *, after_number: bool) -> Numeral | None:
    """The one number that these words start with. "Ten thirty" is two numbers, and so is "five five"."""
    first, second, third = [*words[:3], "", ""][:3]
    if first in _OH:
        return Numeral("0", 1) if after_number or (_is_digit(second) and _is_digit(third)) else None
    if first in _REPEATS:
        return Numeral(str(CARDINALS.get(second, 0)) * _REPEATS[first], 2) if _is_digit(second) else None
    if first == "a" and second != "hundred" and second not in SCALES:
        return None
    whole = _whole([*words, "", "", "", ""])
    rest = [*words[whole.words :], ""]
    if whole.ordinal or rest[0] != "point" or not _is_digit(rest[1]):
        return whole
    places = next(index for index, word in enumerate(rest[1:]) if not _is_digit(word))
    fraction = "".join(str(CARDINALS.get(word, 0)) for word in rest[1 : places + 1])
    scale = SCALES.get(rest[places + 1], 1)
    return Numeral(plain(Decimal(f"{whole.digits}.{fraction}") * scale), whole.words + 1 + places + (scale > 1))


def _is_digit(word: str) -> bool:
    return word in _OH or CARDINALS.get(word, 10) < 10


def _whole(words: list[str]) -> Numeral:
    total, at, ceiling = 0, 0, 10**12
    while True:
        value, end, is_ordinal = _below_thousand(words, at)
        scale = 0 if is_ordinal else SCALES.get(words[end], 0)
        if not 0 < scale < ceiling:
            return Numeral(str(total + value), end, is_ordinal)
        total, ceiling = total + value * scale, scale
        if (at := _continues(words, end + 1)) < 0:
            return Numeral(str(total), end + 1)


def _below_thousand(words: list[str], at: int) -> tuple[int, int, bool]:
    value, end, is_ordinal = _below_hundred(words, at)
    if is_ordinal or words[end] != "hundred":
        return value, end, is_ordinal
    if (rest := _continues(words, end + 1)) < 0:
        return value * 100, end + 1, False
    more, after, is_ordinal = _below_hundred(words, rest)
    return (value * 100, end + 1, False) if words[after] == "hundred" else (value * 100 + more, after, is_ordinal)


def _continues(words: list[str], at: int) -> int:
    """Where the rest of a number starts after "hundred" or "thousand", or -1. Not so "eight hundred five five"."""
    at += words[at] == "and"
    if not (CARDINALS.get(words[at]) or words[at] in _ORDINALS):
        return -1
    return -1 if _is_digit(words[at]) and _is_digit(words[at + 1]) else at


def _below_hundred(words: list[str], at: int) -> tuple[int, int, bool]:
    word, following = words[at], words[at + 1]
    if word in _ORDINALS:
        return _ORDINALS[word], at + 1, True
    if word not in CARDINALS:
        return 1, at + (word == "a"), False
    unit = CARDINALS.get(following) or _ORDINALS.get(following, 0)
    if CARDINALS[word] >= 20 and 0 < unit < 10:
        return CARDINALS[word] + unit, at + 2, following in _ORDINALS
    return CARDINALS[word], at + 1, False
