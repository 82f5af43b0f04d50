"""Made-up values for personal ones, and finding the personal ones again in any text."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cached_property
from itertools import count, islice

from agenttest_runtime.text.personal import Kind, digit_runs, scan
from agenttest_runtime.text.spoken import tokens
from agenttest_runtime.text.words import MONTHS

Span = tuple[int, int, str]

PHRASES_SOUGHT = 500

_NAMES = "Avery Ellison Rowan Whitlock Quinn Marlowe Emery Ashdown Harper Lindqvist Remy Okafor".split()  # noqa: SIM905
_ALSO_WORDS = {*MONTHS, "will", "mark", "bill", "can", "do", "he", "so", "an", "grant", "hope", "the", "no", "new"}
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_DIGITS = re.compile(r"(?<![^\W_])\d(?:[ ().-]{0,2}\d)*")
_WORD = re.compile(r"(?<![\w@])[^\W\d_]+(?![\w@])")
_MONTH = rf"(?:{'|'.join(name[:3] for name in MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{4}}|(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH}),? \d{{4}})(?!\d)", re.I
)


class Substitutes:
    """Learn every value first, and then replace."""

    def __init__(self) -> None:
        self.kinds: set[Kind] = set()
        self._emails: dict[str, str] = {}
        self._numbers: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._births: dict[tuple[str, ...], date] = {}
        self._phrases: dict[str, str] = {}

    def learn(self, kind: Kind, text: str) -> None:
        text, digits = text.strip(), "".join(filter(str.isdecimal, text))
        if kind == "number" or not text:
            return
        # A password may be all digits, and a PIN may have letters.
        lettered = kind == "pin" and digits and " " not in text and any(map(str.isalpha, text))
        if kind == "email":
            written = re.sub(
                r" (at|dot|underscore) ", lambda said: {"a": "@", "d": ".", "u": "_"}[said[1][0]], text.lower()
            )
            made_up = self._emails.setdefault(written, f"person{len(self._emails) + 1}@example.org")
            if " " in text:
                self._phrases[text.lower()] = made_up
        elif kind == "name":
            for word in _WORD.findall(text.lower()):
                if len(word) > 1 and word not in ("mr", "mrs", "ms", "dr"):
                    self._names.setdefault(word, _name_unlike(word, len(self._names)))
        elif kind == "date_of_birth":
            if len(key := _date_key(text)) < 2 or not (_year(key) or text.count("/") == 2):
                return  # "on May 20th", said after a question that also asked for a date of birth
            self._learn_birth(text)
        elif kind == "address" or lettered or (kind in ("password", "token") and text != digits):
            if len(text) < 3 or (kind == "address" and " " not in text):
                return
            number = len(self._phrases) + 1
            street = text.partition(",")[0] if kind == "address" and digits else text
            self._phrases.setdefault(
                street.lower(), f"{number} Example Street" if kind == "address" else f"secret{number}"
            )
        elif len(digits) >= (7 if kind == "phone" else 3):
            digits = digits[-10:] if kind == "phone" else digits  # the same with and without a country code
            if digits not in self._numbers:
                self._numbers[digits] = _number_like(digits, kind, len(self._numbers))
        else:
            return
        self.kinds.add(kind)

    def replace(self, text: str) -> str:
        spans = [*self._in_patterns(text), *self._in_numbers(text), *self._in_names(text)]
        parts, at = [], 0
        for start, end, made_up in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= at:
                parts += [text[at:start], made_up]
                at = end
        return self._phrases.get(text.lower()) or "".join([*parts, text[at:]])

    def _learn_birth(self, text: str) -> None:
        """The year is kept, since an agent may have rules about age."""
        text = written[0] if (written := _DATE.match(text)) else text
        key = _date_key(text)
        year = _year(key) or 1990
        days = (date(year, 1, 13) + timedelta(31 * (n % 11) + n // 11 % 9) for n in count(len(self._births)))
        born = self._births.setdefault(key, next(day for day in days if _date_key(day.isoformat()) != key))
        if not written:
            self._phrases[text.lower()] = _date_like(text, born)

    @cached_property
    def _any_phrase(self) -> re.Pattern[str]:
        phrases = sorted(islice(self._phrases, PHRASES_SOUGHT), key=len, reverse=True)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, phrases)) or '(?!)'})(?!\w)", re.IGNORECASE)

    def _in_patterns(self, text: str) -> Iterator[Span]:
        for pattern, known in ((_EMAIL, self._emails), (self._any_phrase, self._phrases)):
            for match in pattern.finditer(text):
                if made_up := known.get(match[0].lower()):
                    yield *match.span(), made_up
        for match in _DATE.finditer(text) if self._births else ():
            if born := self._births.get(_date_key(match[0])):
                yield *match.span(), _date_like(match[0], born)

    def _in_numbers(self, text: str) -> Iterator[Span]:
        if not self._numbers:
            return
        # Whole runs of digits, then their groups: a known number may stand right beside another.
        for match in [*_DIGITS.finditer(text), *re.finditer(r"(?<![^\W_])\d+", text)]:
            if made_up := self._number_for("".join(filter(str.isdecimal, match[0]))):
                digits = iter(made_up)
                yield *match.span(), "".join(next(digits) if mark.isdecimal() else mark for mark in match[0])
        for start, end, said in digit_runs(text) if " " in text else ():
            if made_up := self._number_for(said):
                yield start, end, made_up

    def _number_for(self, digits: str) -> str | None:
        if 10 < len(digits) <= 14 and digits not in self._numbers and digits[-10:] in self._numbers:
            return digits[:-10] + self._numbers[digits[-10:]]
        return self._numbers.get(digits)

    def _in_names(self, text: str) -> Iterator[Span]:
        """A name that may be an ordinary word is replaced only beside another name, or on its own."""
        found = [match for match in _WORD.finditer(text) if match[0].lower() in self._names] if self._names else []
        edges = {match.end() + 1 for match in found}, {match.start() - 1 for match in found}
        for match in found:
            word = match[0]
            sure = match.start() in edges[0] or match.end() in edges[1] or word == text.strip(" .!")
            if sure or (word[0].isupper() and word.lower() not in _ALSO_WORDS):
                made_up = self._names[word.lower()]
                yield (
                    *match.span(),
                    made_up.lower() if word.islower() else made_up.upper() if word.isupper() else made_up,
                )


def _name_unlike(word: str, serial: int) -> str:
    """Another name for each serial: the listed ones, and then compounds of them."""
    more, place = divmod(serial, len(_NAMES))
    name = _NAMES[place] + (_name_unlike("", more - 1).lower() if more else "")
    return f"{name}-Jo" if name.lower() == word else name


def _number_like(digits: str, kind: Kind, serial: int) -> str:
    """As long as the real one. A phone number is in a range kept for fiction, and a card keeps its last four."""
    length = len(digits)
    for n in count(serial):
        if kind == "phone":
            made_up = f"{202 + n // 100 % 790}55501{n % 100:02}"[-length:]
        elif kind == "card" and length >= 13:
            cards = (f"4{n:0{length - 6}}{check}{digits[-4:]}" for check in range(10))
            made_up = next(card for card in cards if any(each.kind == "card" for each in scan(card)))
        else:
            made_up = "9" + f"{n + 123:0{length}}"[1 - length :]
        if made_up != digits:
            break
    return made_up


def _date_key(text: str) -> tuple[str, ...]:
    return tuple(sorted({token.text for token in tokens(text)} - {"the", "of"}))


def _year(key: tuple[str, ...]) -> int | None:
    return next((int(part) for part in key if re.fullmatch(r"(19|20)\d\d", part)), None)


def _date_like(text: str, born: date) -> str:
    if "/" in text:
        return f"{born:%m/%d/%Y}"
    return born.isoformat() if text[:4].isdecimal() else f"{MONTHS[born.month - 1].title()} {born.day}, {born.year}"
