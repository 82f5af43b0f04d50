"""A scan for personal data, in digits or spoken. It goes by form and by the words nearby, and asks no model."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, repeat
from typing import Literal

from agenttest_runtime.text.numerals import CARDINALS, SCALES
from agenttest_runtime.text.words import MONTHS, Token, words

Kind = Literal[
    "card", "ssn", "account", "pin", "password", "phone", "email", "date_of_birth", "address", "name", "number", "token"
]  # fmt: skip
SECRET: tuple[Kind, ...] = ("card", "ssn", "account", "pin", "password")


@dataclass(frozen=True)
class Found:
    kind: Kind
    start: int
    end: int
    text: str
    value: str
    """The same for every way of saying it: digits for a number, else the text in lower case."""

    @property
    def secret(self) -> bool:
        """It should never be read out in full."""
        return self.kind in SECRET


_REACH = 60  # characters before a number in which a word can say what it is
BUSINESS = "order|reference|confirmation|tracking|booking|ticket|invoice|case|claim|flight|balance|total|zip"
_CUES = re.compile(
    rf"""\b(?:
    (?P<partial>ending|ends\ (?:in|with)|last\ (?:four|4|three|3|two|2))
    | (?P<business>{BUSINESS})
    | (?P<ssn>ssn|social(?:\ security)?|tax\ id|passport|licen[cs]e|national\ (?:id|insurance))
    | (?P<pin>pin|passcode|cvv|cvc|(?:security|verification|access|one.time)\ code|otp)
    | (?P<card>card|visa|mastercard|amex)
    | (?P<account>account|routing|iban|sort\ code)
    | (?P<phone>phone|mobile|cell|call\ (?:me|you|us)|reach|callback)
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_PAID_WITH = re.compile(
    r"(?i)\b(?:paid|pay|payment|charged?|billed|refund(?:ed)?)\b[^.!?]{0,30}\b(?:with|to|on|using) $"
)
_LENGTHS: dict[str, tuple[Kind, int, int]] = {
    "ssn": ("ssn", 7, 12),
    "pin": ("pin", 3, 8),
    "card": ("card", 12, 19),
    "account": ("account", 6, 34),
    "phone": ("phone", 7, 15),
}
_BETWEEN_DIGITS = re.compile(r"[\s,.()‑–-]{0,3}")
_NAME = r"[A-ZÀ-Þ][^\W\d_]+(?:['’-][^\W\d_]+)?"
_STREET = "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|dr|court|ct|way|place|terrace|circle|parkway"
_EMAIL = r"(?<![\w.+-])([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})"
_SPOKEN_EMAIL = r"(?i)\b(\w{1,40}(?: (?:dot|underscore) \w{1,40}){0,4} at \w{1,40}(?: dot \w{2,20}){1,3})\b"
_IBAN = r"\b([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?)\b"
_PASSWORD = (
    r"(?i)\b(?:password|passphrase|security answer|maiden name)(?: is|:| was| to)\s+"
    r"((?-i:[A-Z])\w+(?=[.,!]|$)|[\"'“][^\"'”]{1,60}[\"'”]|(?=\S{0,60}[\d_@#$%])\S{3,60}(?<![.,]))"
)
_ADDRESS = rf"\b(\d{{1,6}} (?:(?:{_NAME}|\d+(?:st|nd|rd|th)) ){{1,3}}(?i:{_STREET}))\b"
# In lower case, more must set it apart from "2 minutes down the road" and "a 10 minute drive".
_NO_NAME = (
    "the|an?|my|y?our|this|that|of|o[nr]|i[ns]|at|to|by|for|from|with|near|per|and|are|no|[ap]m"
    "|lane|way|(?:min|minute|hour|day|mile|km)s?"
)
_TYPED_ADDRESS = (
    rf"\b(\d{{1,6}} (?:(?:(?!(?:{_NO_NAME}) )[a-zß-ÿ'’]+|\d+(?:st|nd|rd|th)) ){{1,3}}"
    r"(?:street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|terrace|parkway))\b"
)
_OWN_ADDRESS = rf"(?i)\b(?:live (?:at|on)|address(?: is|:)) (\d{{1,6}} (?:[\w'’]+ ){{1,3}}(?:{_STREET}))\b"
_NAMED = rf"\b(?:(?i:my name is|my name['’]s|name:)|Mrs?\.?|Ms\.?) ({_NAME}(?: {_NAME}){{0,2}})"
# Each pattern is tried only on text that has one of its hints.
_PATTERNS: list[tuple[Kind, tuple[str, ...], re.Pattern[str]]] = [
    ("email", ("@",), re.compile(_EMAIL)),
    ("email", (" dot ",), re.compile(_SPOKEN_EMAIL)),
    ("password", ("pass", "answer", "maiden"), re.compile(_PASSWORD)),
    ("name", ("name", "mr", "ms"), re.compile(_NAMED)),
]
_WITH_DIGITS: list[tuple[Kind, re.Pattern[str]]] = [
    ("account", re.compile(_IBAN)),
    *(("address", re.compile(each)) for each in (_ADDRESS, _TYPED_ADDRESS, _OWN_ADDRESS)),
]
_DIGIT = re.compile(r"\d")
_CARD_IN_SENTENCES = re.compile(r"(?<![\d.])\d{4}(?:[.,…]{0,3}[ -]\d{4,6}){2}(?:[.,…]{0,3}[ -]\d{4})?(?!\d)")
_PIECE = re.compile(r"\d[\d:/]*(?:st|nd|rd|th)?|[^\W\d]+")
_NUMBER_WORDS = frozenset([*CARDINALS, *SCALES, "hundred", "oh", "o", "double", "triple", "point", "and"])
_PLAIN_WORD = re.compile(r"[a-z]+|0")
_MOST_DIGITS = dict.fromkeys(_NUMBER_WORDS, "##") | dict.fromkeys(SCALES, "######") | {"0": "#", "and": ""}
_PIN_HINTS = ("pin", "code", "cvv", "cvc", "otp")
_BORN = re.compile(r"\b(?:born|birth|birthday|birthdate|dob)\b", re.IGNORECASE)
_DAY = r"(?:\d\d?(?:st|nd|rd|th)?|(?:(?:twenty|thirty)[ -])?[a-z]{2,9}(?:st|nd|rd|th))"
_MONTH = rf"(?:{'|'.join([*MONTHS, *(name[:3] for name in MONTHS)])})\b\.?"
_YEAR_WORD = r"(?:and|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}(?:teen|ty))"
_YEAR = rf"(?:\d{{4}}|(?:nineteen|twenty|two thousand)(?:[ -]{_YEAR_WORD}\b){{0,3}})"
_DATE = re.compile(
    rf"\b(?:\d{{1,4}}[/.-]\d\d?[/.-]\d{{2,4}}"
    rf"|(?:{_MONTH} (?:the )?{_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? {_YEAR})?)(?!\w)",
    re.IGNORECASE,
)


def scan(text: str, before: str = "") -> list[Found]:
    """What the text holds, in order and without overlaps. `before` is the question that it may answer."""
    lower = text.lower()
    patterns = [(kind, pattern) for kind, hints, pattern in _PATTERNS for hint in hints if hint in lower]
    patterns += _WITH_DIGITS if _DIGIT.search(text) else ()
    found = [_found(kind, text, *match.span(1)) for kind, pattern in patterns for match in pattern.finditer(text)]
    if "born" in (both := lower + before.lower()) or "birth" in both or "dob" in both:
        for date in _DATE.finditer(text):
            if _BORN.search(_lead_up(text, date.start(), before)):
                found.append(_found("date_of_birth", text, *date.span()))
    for start, end, digits in digit_runs(text):
        if kind := _kind_of(text, start, end, digits, before):
            start -= text[start - 1 : start] in ("+", "(") and start > 0
            found.append(Found(kind, start, end, text[start:end], digits))
    for groups in _CARD_IN_SENTENCES.finditer(text):  # transcription makes a full stop of each pause
        if _is_card(digits := "".join(filter(str.isdecimal, groups[0]))) and re.search("[.…]", groups[0]):
            found.append(Found("card", *groups.span(), groups[0], digits))
    return without_overlaps(found)


def without_overlaps(found: Iterable[Found]) -> list[Found]:
    """In order. Of those that start together the longest is kept, and of equals the first."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept


def scan_turns(texts: Iterable[str]) -> list[list[Found]]:
    """A conversation's findings, a list for each turn. A number is known wherever it is repeated."""
    turns = list(texts)
    scanned = [scan(text, before) for before, text in zip(["", *turns], turns, strict=False)]
    known = {each.value: each.kind for found in scanned for each in found if each.kind != "number"}
    for text, found in zip(turns, scanned, strict=True) if known else ():
        for start, end, digits in digit_runs(text):
            if digits in known and all(e.kind == "number" or e.end <= start or e.start >= end for e in found):
                found[:] = [each for each in found if each.end <= start or each.start >= end]
                found.append(Found(known[digits], start, end, text[start:end], digits))
        found.sort(key=lambda each: each.start)
    return scanned


def may_hold_any(text: str, conversation: str) -> bool:
    """A quick test of one side's words. If it is false, a scan would find no more than names and dates in them."""
    lower, around = text.lower(), conversation.lower()
    if any(hint in lower for hint in ("@", " dot ", "pass", "answer", "maiden", "born", "birth", "dob")):
        return True
    if has_digits := _DIGIT.search(text):
        lower = _DIGIT.sub(" 0 ", lower)
    most_digits = "".join(map(_MOST_DIGITS.get, _PLAIN_WORD.findall(lower), repeat(" ")))
    if "######" in most_digits or ("###" in most_digits and any(hint in around for hint in _PIN_HINTS)):
        return True
    return bool(has_digits and any(pattern.search(text) for _, pattern in _WITH_DIGITS))


def mask(text: str, found: Iterable[Found] | None = None) -> str:
    """The text with each finding's kind in its place, such as [card]."""
    parts, at = [], 0
    for each in scan(text) if found is None else found:
        parts += [text[at : each.start], f"[{each.kind.replace('_', ' ')}]"]
        at = each.end
    return "".join([*parts, text[at:]])


@lru_cache(512)
def digit_runs(text: str) -> tuple[tuple[int, int, str], ...]:
    """The start, end and digits of each number of three or more digits, however it is grouped or said."""
    runs: list[tuple[int, int, list[str]]] = []
    for token in _numerals(text):
        written = text[token.start : token.end]
        if token.number is None or ":" in written or "/" in written or (not token.spoken and "-" in written):
            continue
        digits = token.text.replace(".", "") if token.spoken else "".join(filter(str.isdecimal, written))
        gap = text[runs[-1][1] : token.start] if runs else "no"
        # A full stop and a space end a number, unless it is being read out digit by digit.
        if _BETWEEN_DIGITS.fullmatch(gap) and (". " not in gap or len(digits) == len(runs[-1][2][-1]) == 1):
            runs[-1][2].append(digits)
            runs[-1] = runs[-1][0], token.end, runs[-1][2]
        else:
            runs.append((token.start, token.end, [digits]))
    return tuple((start, end, digits) for start, end, parts in runs if len(digits := "".join(parts)) >= 3)


def is_amount(text: str, start: int, end: int) -> bool:
    return text[max(0, start - 1) : start] in ("$", "€", "£") or text.startswith((" dollar", " euro", "%"), end)


def _numerals(text: str) -> Iterator[Token]:
    """The tokens of those stretches of the text that could be numbers."""
    if not _DIGIT.search(text) and CARDINALS.keys().isdisjoint(_PLAIN_WORD.findall(text.lower())):
        return
    for numeric, group in groupby(
        _PIECE.finditer(text), lambda m: m[0][0].isdecimal() or m[0].lower() in _NUMBER_WORDS
    ):
        pieces = list(group) if numeric else []
        if len(pieces) > 1 or (pieces and len(pieces[0][0]) > 2 and pieces[0][0].isdecimal()):
            start = pieces[0].start()
            for token in words(text[start : pieces[-1].end()]):
                yield Token(token.text, start + token.start, start + token.end, spoken=token.spoken)


def _found(kind: Kind, text: str, start: int, end: int) -> Found:
    return Found(kind, start, end, text[start:end], text[start:end].casefold())


def _lead_up(text: str, start: int, before: str) -> str:
    near = text[max(0, start - _REACH) : start]
    return near if start > _REACH else f"{before[-2 * _REACH :]} {near}"


def _kind_of(text: str, start: int, end: int, digits: str, before: str) -> Kind | None:
    written, length = text[start:end], len(digits)
    if is_amount(text, start, end):
        return None
    cues = [match.lastgroup or "" for match in _CUES.finditer(_lead_up(text, start, before))]
    if cues[-1:] == ["partial"] and length <= 4:
        return None
    is_ssn = re.fullmatch(r"\d{3}-\d\d-\d{4}", written)
    # "Your order was paid with 4539 1488 0343 6467" gives no order's number.
    paid = _is_card(digits) and _PAID_WITH.search(text[max(0, start - _REACH) : start])
    if cues[-1:] == ["business"] and not (
        paid or (13 <= length <= 19 and "card" in cues) or (is_ssn and "ssn" in cues)
    ):
        return "number" if length >= 9 else None
    if _is_card(digits):
        return "card"
    if is_ssn:
        return "ssn"
    if text[max(0, start - 1) : start] == "+" or re.fullmatch(r"(?:1[ .-])?\d{3}(?:\) ?|[.-])\d{3}[.-]\d{4}", written):
        return "phone" if length >= 7 else None
    for cue in reversed(cues):
        if cue in _LENGTHS and _LENGTHS[cue][1] <= length <= _LENGTHS[cue][2]:
            return _LENGTHS[cue][0]
    if length == 10 or (length == 11 and digits[0] in "01") or re.fullmatch(r"\d{3}-\d{4}", written):
        return "phone"
    return "number" if length >= 9 else None


def _is_card(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return 13 <= len(digits) <= 19 and sum(doubled) % 10 == 0
