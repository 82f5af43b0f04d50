"""Text as tokens: words in one spelling, and numbers in digits however they were given."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from agenttest_runtime.text import numerals

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces: each character is a word
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u09e3\u0a01-\u0dff])"
_TOKEN = re.compile(
    rf"""
    (?P<iso>(?<![\d-])(?:19|20)\d\d-(?:0\d|1[0-2])-[0-3]\d(?![\d-])T?)
    | (?P<date>(?<![\d/])[0-3]?\d/[0-3]?\d/(?:19|20)\d\d(?![\d/]))
    | (?P<time>(?<![\d:])[0-2]?\d(?::[0-5]\d(?::00)?|\.[0-5]\d(?=\s?[ap]\.?m\b))(?!\d))
    | (?P<ordinal>\d{{1,9}}(?:st|nd|rd|th)\b)
    | (?P<dotted>\d{{1,9}}(?:\.\d{{1,9}}){{2,9}})
    | (?P<number>(?:\d{{1,3}}(?:,\d{{3}}){{1,6}}(?!\d)|\d+)(?:\.\d+)?)
    | (?P<half>(?:\b|(?<=\d))[ap]\.?m\b)
    | (?P<word>{_LETTER}+(?:['’]{_LETTER}+)*|[{_UNSPACED}])
    | (?P<sign>[$€£%&@]|(?<![\w)])[-−](?=[$€£]?\d)|(?<=[a-z])\.(?=(?:com|org|net|edu|gov|io|co|uk)\b))
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SIGNS = {"%": "percent", "&": "and", "@": "at", "-": "minus", "−": "minus", ".": "dot"}
_SPELLINGS = {
    "ok": "okay", "mr": "mister", "mrs": "missus", "dr": "doctor", "alright": "all right", "cannot": "can not",
    "can't": "can not", "won't": "will not", "let's": "let us", "it's": "it is", "that's": "that is",
    "what's": "what is", "there's": "there is", "here's": "here is", "dollar": "dollars", "usd": "dollars",
    "euro": "euros", "eur": "euros", "gbp": "pounds", "cent": "cents", "noon": "12 pm", "mon": "monday",
    "tue": "tuesday", "tues": "tuesday", "wed": "wednesday", "thu": "thursday", "thurs": "thursday", "fri": "friday",
}  # fmt: skip
_ENDINGS = {"n't": "not", "'re": "are", "'ll": "will", "'ve": "have", "'m": "am", "'d": "would"}
_LONGEST_NUMBER = 24  # in words


@dataclass(slots=True)
class Token:
    """`start` and `end` are its place in the text that it came from."""

    text: str
    start: int
    end: int
    joined: bool = False
    """Only a space or a hyphen parts it from the token before."""
    spoken: bool = False
    """It is a number that was given in words."""

    @property
    def digits(self) -> bool:
        return self.text.isdecimal()

    @property
    def number(self) -> Decimal | None:
        return Decimal(self.text) if self.text.replace(".", "", 1).isdecimal() else None


def words(text: str, *, twelve_hour: bool = False) -> list[Token]:
    """Each word and number. `twelve_hour` reads 14:30 as 2:30 pm."""
    found, end = [], 0
    for match in _TOKEN.finditer(text):
        joined = bool(end) and text[end : match.start()].strip() in ("", "-", "‑")
        start, end = match.span()
        in_code = text[start - 1 : start].isdecimal() or text[end : end + 1].isdecimal()
        for part in _parts(match.lastgroup, match[0], in_code, twelve_hour):
            found.append(Token(part, start, end, joined))
            joined = True
    return list(_with_numbers(found))


def _parts(kind: str | None, text: str, in_code: bool, twelve_hour: bool) -> list[str]:
    text = text.lower() if text.isascii() else _folded(text)
    if kind == "word":
        return list(text) if in_code and len(text) <= 4 else _spelt(text)
    if kind == "number":
        text = text.replace(",", "")
        return [text.rstrip("0").rstrip(".") if "." in text else text]
    if kind in ("iso", "date"):
        first, second, third = map(int, re.findall(r"\d+", text))
        year, month, day = (first, second, third) if kind == "iso" else (third, first, second)
        month, day = (day, month) if month > 12 else (month, day)
        return [MONTHS[month - 1], str(day), str(year)] if 1 <= month <= 12 else re.findall(r"\d+", text)
    if kind == "time":
        hour, minutes = re.findall(r"\d+", text)[:2]
        late = twelve_hour and int(hour) > 12
        return [f"{int(hour) - 12 * late}{'' if minutes == '00' else minutes}", *(["pm"] if late else [])]
    if kind == "sign":
        return [_SIGNS.get(text, text)]
    return [text.replace(".", "")]


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return "".join(str(int(each)) if each.isdecimal() else each for each in text)


def _spelt(word: str) -> list[str]:
    if word in _SPELLINGS:
        return _SPELLINGS[word].split()
    if "'" in word:
        for ending, full in _ENDINGS.items():
            if word.endswith(ending) and word != ending:
                return [word.removesuffix(ending), full]
    return [word.replace("'", "")]


def _with_numbers(found: list[Token]) -> Iterator[Token]:
    at, after_number = 0, False
    while at < len(found):
        token, numeral = found[at], None
        if token.text in numerals.STARTS and not _is_a_moment(found, at):
            ahead = [token.text]
            for each in found[at + 1 : at + _LONGEST_NUMBER]:
                if not each.joined and ahead[-1] not in numerals.SCALES:
                    break
                ahead.append(each.text)
            # "Five, oh, one" is read out, but "at five. Oh, and" is not.
            between = at + 1 < len(found) and found[at + 1].text in numerals.CARDINALS
            clock = ahead[1:2] == ["clock"]
            numeral = numerals.read(ahead, after_number=after_number and not clock and (token.joined or between))
        if numeral:
            text = numerals.ordinal(numeral.digits) if numeral.ordinal else numeral.digits
            token = Token(text, token.start, found[at + numeral.words - 1].end, token.joined, spoken=True)
        at += numeral.words if numeral else 1
        after_number = token.digits
        yield token


def _is_a_moment(found: list[Token], at: int) -> bool:
    return found[at].text == "second" and at > 0 and found[at - 1].text in ("a", "one", "1", "per")
