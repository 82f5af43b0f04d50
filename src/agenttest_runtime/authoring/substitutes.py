"""Made-up values for personal ones, and finding the personal ones again in any text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cached_property
from itertools import count, islice

from agenttest_runtime.text.personal import Kind, digit_runs, is_amount, scan
from agenttest_runtime.text.spoken import tokens
from agenttest_runtime.text.words import MONTHS

Span = tuple[int, int, str]

PHRASES_SOUGHT = 500

_NAMES = "Avery Ellison Rowan Whitlock Quinn Marlowe Emery Ashdown Harper Lindqvist Remy Okafor".split()  # noqa: SIM905
_ALSO_WORDS = {*MONTHS, "will", "mark", "bill", "can", "do", "he", "so", "an", "grant", "hope", "the", "no", "new"}
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}(?:@|%40)[\w-]+(?:\.[\w-]+)+")
_DIGITS = re.compile(r"(?<![^\W_])\d(?:[ ().-]{0,2}\d)*")
_WORD = re.compile(r"(?<![\w@])[^\W\d_]+(?![\w@])")
_MONTH = rf"(?:{'|'.join(name[:3] for name in MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_DIGITS = re.compile(r"(\d{4}|\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d?)")
_DATE = re.compile(rf"\b(?:{_IN_DIGITS.pattern}|(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH}),? \d{{4}})(?!\d)", re.I)
_QUANTITY = re.compile(r"\b(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}|\d{1,3}(?:,\d{3})*\.\d\d(?![.\d]\d))(?!\d|[ .-]\d)")
_BEFORE_A_NAME = re.compile(r"(?i)\b(?:hi|hello|hey|dear|thanks|thank you|i['’]?m|i am|it['’]?s|name is|this is),? $")


class Substitutes:
    """Learn every value first, and then replace."""

    def __init__(self) -> None:
        self.kinds: set[Kind] = set()
        self._emails: dict[str, str] = {}
        self._numbers: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._phones: defaultdict[str, list[str]] = defaultdict(list)  # by their last seven digits
        self._births: dict[tuple[int, ...], date] = {}
        self._months: dict[tuple[int, ...], int] = {}  # where a form of the date leaves no doubt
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
            if not (parts := _date_parts(text)):
                return  # "on May 20th", said after a question that also asked for a date of birth
            self._learn_birth(text, parts)
        elif kind == "address" or lettered or (kind in ("password", "token") and text != digits):
            if len(text) < 3 or (kind == "address" and " " not in text):
                return
            number = len(self._phrases) + 1
            street = text.partition(",")[0] if kind == "address" and digits else text
            self._phrases.setdefault(
                street.lower(), f"{number} Example Street" if kind == "address" else f"secret{number}"
            )
        elif kind == "phone":
            if len(digits) < 7:
                return
            self._learn_phone(digits[-10:].removeprefix("0") if len(digits) > 7 else digits)
        elif len(digits) >= 3:
            if digits not in self._numbers:
                self._numbers[digits] = _number_like(digits, kind, len(self._numbers))
            if any(map(str.isalpha, text)):  # an IBAN or a passport's number, with or without its spaces
                for form in (text, text.replace(" ", "")):
                    self._phrases.setdefault(form.lower(), _with_digits(form, self._numbers[digits]))
        else:
            return
        self.kinds.add(kind)

    def replace(self, text: str) -> str:
        spans = [*self._in_patterns(text), *_outside_quantities(text, [*self._in_numbers(text)]), *self._in_names(text)]
        parts, at = [], 0
        for start, end, made_up in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= at:
                parts += [text[at:start], made_up]
                at = end
        return self._phrases.get(text.lower()) or "".join([*parts, text[at:]])

    def _learn_phone(self, digits: str) -> None:
        """With and without a country's or an area's code it is the same number, and its stand-ins end alike."""
        if digits in self._numbers:
            return
        similar = self._phones[digits[-7:]]
        if same := next((each for each in similar if each.endswith(digits) or digits.endswith(each)), None):
            self._numbers[digits] = (digits[: -len(same)] + self._numbers[same])[-len(digits) :]
        else:
            self._numbers[digits] = _number_like(digits, "phone", len(self._numbers))
        similar.append(digits)

    def _learn_birth(self, text: str, parts: tuple[int, int, int]) -> None:
        key = _date_key(parts)
        days = (date(1990, 1, 13) + timedelta(31 * (n % 11) + n // 11 % 9) for n in count(len(self._births)))
        self._births.setdefault(key, next(day for day in days if (day.month, day.day) != key[1:]))
        if not ((in_digits := _IN_DIGITS.match(text)) and len(in_digits[1]) < 4):
            self._months[key] = parts[1]
        if not _DATE.match(text):
            self._phrases[text.lower()] = self._birth_like(text) or ""

    def _birth_like(self, text: str) -> str | None:
        """In the same form and order. The year is kept, since an agent may have rules about age."""
        if not (parts := _date_parts(text)) or not (born := self._births.get(key := _date_key(parts))):
            return None
        if not (in_digits := _IN_DIGITS.match(text)):
            return f"{MONTHS[born.month - 1].title()} {born.day}, {parts[0]}"
        first, mark, _, last = in_digits.groups()
        month, day = f"{born:%m}", f"{born:%d}"
        if len(first) == 4:
            return mark.join([first, month, day])
        day_first = parts[1] != self._months[key] if key in self._months else parts[1] > 12 or mark == "."
        return mark.join([day, month, last] if day_first else [month, day, last])

    @cached_property
    def _any_phrase(self) -> re.Pattern[str]:
        phrases = sorted(islice(self._phrases, PHRASES_SOUGHT), key=len, reverse=True)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, phrases)) or '(?!)'})(?!\w)", re.IGNORECASE)

    def _in_patterns(self, text: str) -> Iterator[Span]:
        for pattern, known in ((_EMAIL, self._emails), (self._any_phrase, self._phrases)):
            for match in pattern.finditer(text):
                if made_up := known.get(match[0].lower()) or known.get(match[0].lower().replace("%40", "@")):
                    yield *match.span(), made_up.replace("@", "%40") if "%40" in match[0] else made_up
        for match in _DATE.finditer(text) if self._births else ():
            if made_up := self._birth_like(match[0]):
                yield *match.span(), made_up

    def _in_numbers(self, text: str) -> Iterator[Span]:
        if not self._numbers:
            return
        # Whole runs of digits, then their groups: a known number may stand right beside another.
        for match in [*_DIGITS.finditer(text), *re.finditer(r"(?<![^\W_])\d+", text)]:
            if made_up := self._number_for("".join(filter(str.isdecimal, match[0]))):
                yield *match.span(), _with_digits(match[0], made_up)
        for start, end, said in digit_runs(text) if " " in text else ():
            if made_up := self._number_for(said):
                yield start, end, made_up

    def _number_for(self, digits: str) -> str | None:
        if digits in self._numbers or len(digits) > 14:
            return self._numbers.get(digits)
        endings = [digits[-10:], *self._phones.get(digits[-7:], ())]
        ending = next((each for each in endings if each in self._numbers and digits.endswith(each)), "")
        return digits[: -len(ending)] + self._numbers[ending] if ending else None

    def _in_names(self, text: str) -> Iterator[Span]:
        """A name that may be an ordinary word is replaced only beside another, in a greeting, or on its own."""
        found = [match for match in _WORD.finditer(text) if match[0].lower() in self._names] if self._names else []
        edges = {match.end() + 1 for match in found}, {match.start() - 1 for match in found}
        for match in found:
            word = match[0]
            sure = match.start() in edges[0] or match.end() in edges[1] or word == text.strip(" .!")
            greeted = _BEFORE_A_NAME.search(text[max(0, match.start() - 12) : match.start()])
            sure = sure or bool(greeted and (word[0].isupper() or word not in _ALSO_WORDS))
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


def _with_digits(text: str, digits: str) -> str:
    each = iter(digits)
    return "".join(next(each) if mark.isdecimal() else mark for mark in text)


def _outside_quantities(text: str, spans: list[Span]) -> list[Span]:
    """A price or a date may happen to have the digits of a PIN."""
    inside = {at for match in _QUANTITY.finditer(text) for at in range(*match.span())} if spans else set()
    return [span for span in spans if len(span[2]) > 8 or not (span[0] in inside or is_amount(text, *span[:2]))]


def _date_parts(text: str) -> tuple[int, int, int] | None:
    """The year, month and day. Of 03/09/1984 the last two are as written, since it may be either."""
    if in_digits := _IN_DIGITS.match(text):
        first, middle, last = map(int, in_digits.group(1, 3, 4))
        return (first, middle, last) if len(in_digits[1]) == 4 else (last, first, middle)
    words = [token.text for token in tokens(text[:100])]
    month = next((at for at, name in enumerate(MONTHS, 1) for word in words if word[:3] == name[:3]), None)
    year = next((int(word) for word in words if re.fullmatch(r"(19|20)\d\d", word)), None)
    day = next((int(word) for word in words if re.fullmatch(r"\d\d?", word)), 0)
    return (year, month, day) if year and month else None


def _date_key(parts: tuple[int, int, int]) -> tuple[int, ...]:
    return parts[0] % 100, *sorted(parts[1:])
