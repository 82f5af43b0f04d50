"""The amounts, dates and codes in what an agent said, and the clauses that they stand in."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise, takewhile
from typing import Any, Literal

from agenttest_runtime.text.spoken import Token, tokens
from agenttest_runtime.text.words import CURRENCIES, MONTHS
from agenttest_runtime.validation.vocabulary import NO_UNITS

_MONEY = {**CURRENCIES, **{name: name for name in CURRENCIES.values()}}
_BREAK = re.compile(  # the comma of "Monday, March 22" is no break
    r"[.!?][*_\"')]{0,4}(?=\s|$)|[\n;—]|(?<!day),(?=\s)|(?<=today),|\s(?:and|but|while|plus|so|which)(?=\s)", re.I
)
_LEADS_TO_UNIT = re.compile(r"^(?:(?:to |or |(?:out )?of )?\d+ )?(?:of (?:the|your|our|these|those) )?")  # 2 or 3 items
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)/\d{4}")


@dataclass
class Mention:
    kind: Literal["money", "number", "date", "time", "code"]
    value: Any
    """A Decimal; a date as (month, day, year or None); a time or a code as its characters."""
    start: int
    end: int
    text: str = ""
    currency: str | None = None
    spoken: bool = False
    sure: bool = True
    """False where it can be read in two ways, such as 03/04/2027."""
    before: str = ""
    """The word straight before a number, or `#`."""
    unit: tuple[str, ...] = ()
    """The words after a number that may say what it counts or measures: "3 small items"."""

    @property
    def whole(self) -> bool:
        return self.kind == "number" and self.value == int(self.value)

    @property
    def everyday(self) -> bool:
        return self.whole and abs(self.value) < 1000


@dataclass
class Clause:
    start: int
    end: int
    text: str
    words: list[str] = field(default_factory=list)
    """Those that are no part of a mention."""
    mentions: list[Mention] = field(default_factory=list)

    @property
    def asks(self) -> bool:
        return "?" in self.text[-3:]


def clauses_of(text: str) -> list[Clause]:
    found = tokens(text)
    mentions, words = _read(text, found)
    starts = [mention.start for mention in mentions]
    edges = [0]
    for match in _BREAK.finditer(text):
        before = bisect_right(starts, match.start()) - 1
        if before < 0 or mentions[before].end <= match.start():
            edges.append(match.start() if match[0][-1].isalpha() else match.end())
    clauses = [Clause(a, b, text[a:b].strip()) for a, b in zip(edges, [*edges[1:], len(text)], strict=True)]
    for word in words:
        clauses[bisect_right(edges, word.start) - 1].words.append(word.text)
    for mention in mentions:
        clauses[bisect_right(edges, mention.start) - 1].mentions.append(mention)
    return [clause for clause in clauses if clause.words or clause.mentions]


def _read(text: str, found: list[Token]) -> tuple[list[Mention], list[Token]]:
    mentions, words, at = [], [], 0
    while at < len(found):
        read = _date(text, found, at) or _code(text, found, at) or _amount(text, found, at)
        if read is None:
            words.append(found[at])
            at += 1
            continue
        mention, taken = read
        mention.start, mention.end = found[at].start, found[at + taken - 1].end
        mention.text = text[mention.start : mention.end]
        if mention.kind == "number":
            gap = text[found[at - 1].end if at else 0 : mention.start]
            mention.before = "#" if gap.endswith("#") else found[at - 1].text if at and gap == " " else ""
            mention.unit = _unit(text, found, at + taken)
        mentions.append(mention)
        at += taken
    return mentions, words


def _unit(text: str, found: list[Token], at: int) -> tuple[str, ...]:
    following = []
    for last, token in pairwise(found[at - 1 : at + 6]):
        if text[last.end : token.start].strip(" *_-–+(\u00a0"):
            break
        following.append(token.text)
    phrase = _LEADS_TO_UNIT.sub("", " ".join(following) + " ")
    return tuple(takewhile(lambda word: word not in NO_UNITS and word.isalpha() and word[-2:] != "ly", phrase.split()))


def _word(found: list[Token], at: int) -> str:
    return found[at].text if at < len(found) else ""


def _date(text: str, found: list[Token], at: int) -> tuple[Mention, int] | None:
    month, day, year = (_word(found, at + step) for step in range(3))
    if month not in MONTHS or not (day.isdecimal() and len(day) <= 2):
        return None
    dated = len(year) == 4 and year.isdecimal() and year.startswith(("19", "20")) and _word(found, at + 3) not in _MONEY
    slashed = _SLASHED.fullmatch(text[found[at].start : found[at].end])
    two_ways = slashed and int(slashed[1]) != int(slashed[2]) and max(int(slashed[1]), int(slashed[2])) <= 12
    value = MONTHS.index(month) + 1, int(day), int(year) if dated else None
    return Mention("date", value, 0, 0, sure=not two_ways), 3 if dated else 2


def _code(text: str, found: list[Token], at: int) -> tuple[Mention, int] | None:
    """Letters and digits together: written as one, with hyphens, in capitals, or spelt out."""

    def spelt(token: Token) -> bool:
        written = text[token.start : token.end]
        return token.digits or (written.isupper() and written != "I" and token.text not in (*_MONEY, "am", "pm"))

    end = at + 1
    while end < len(found) and end - at < 40:
        last, token = found[end - 1], found[end]
        gap = text[last.end : token.start] if last.end <= token.start else ""
        both_digits = last.digits and token.digits
        glued = gap in ("", "-") and all(
            t.text.isalnum() and t.text not in (*_MONEY, "am", "pm", "percent") for t in (last, token)
        )
        if gap == "-" and not (spelt(last) and spelt(token)):  # a 30-day trial
            glued = end == at + 1 and token.digits and len(token.text) > 2
        in_row = gap == " " and spelt(last) and spelt(token) and not (both_digits and len(token.text) < 3)
        if not (glued or in_row):
            break
        end += 1
    value = "".join(token.text for token in found[at:end])
    if end == at + 1 or len(value) < 4 or not any(token.digits for token in found[at:end]):
        return None
    return Mention("code", value, 0, 0), end - at


def _amount(text: str, found: list[Token], at: int) -> tuple[Mention, int] | None:
    end, sign, currency = at, 1, None
    if found[end].text in ("minus", "negative"):
        end, sign = end + 1, -1
    if _word(found, end) in _MONEY:
        end, currency = end + 1, _MONEY[found[end].text]
    if end >= len(found) or (number := found[end].number) is None:
        return None
    token, end = found[end], end + 1
    written = text[token.start : token.end]
    if ":" in written or _word(found, end) in ("am", "pm"):
        half = _word(found, end) if _word(found, end) in ("am", "pm") else ""
        return Mention("time", token.text + half, 0, 0), end + bool(half) - at
    if token.digits and token.text.startswith("0") and len(token.text) > 1:
        return Mention("code", token.text, 0, 0), end - at
    sure = not re.fullmatch(r"\D*\d{1,3}\.\d{3}", written) or currency == "dollars"  # 1.299 may be over a thousand
    comma = next(
        (i for i in (end, end + 1) if i < len(found) and re.fullmatch(r",\d\d", text[token.end : found[i].end])), 0
    )
    if comma:  # 49,99 €
        currency = currency or _MONEY.get(found[end].text)
        number, sure, end = Decimal(f"{re.sub(r'[^0-9]', '', written)}.{found[comma].text}"), True, comma + 1
    if not currency and _word(found, end) in _MONEY and (found[end].joined or found[end].start <= token.start):
        currency, end = _MONEY[found[end].text], end + 1
    mention = Mention("money" if currency else "number", sign * number, 0, 0, "", currency, token.spoken, sure)
    return mention, end - at
