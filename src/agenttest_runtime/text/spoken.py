"""One form for numbers, money, dates, times, phone numbers and codes, whether they are spoken or written."""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import accumulate

from agenttest_runtime.text.numerals import SCALES, plain
from agenttest_runtime.text.words import CURRENCIES, MONTHS, words
from agenttest_runtime.text.words import Token as Token

_MONTH = {**{name[:3]: name for name in MONTHS}, "sept": "september", **{name: name for name in MONTHS}}
_CHANGE = {"cents": "dollars", "pence": "pounds"}
_MONEY = frozenset(CURRENCIES.values())
_DOTTED_TIME = re.compile(r"(?<![\d.,$€£])([01]?\d|2[0-3])\.([0-5]\d)(?!\.?\d|\s?(?:%|percent|dollar|euro|pound))")
_BRITISH = re.compile(r"(?<=\w{3}el)l(?=ed$|ing$|ation)|(?<=\w{3}o)u(?=r)|(?<=\w{3}[iy])s(?=e[ds]?$|ing$|ation)")
_AMERICAN = {"cheque": "check", "centre": "center", "licence": "license", "programme": "program", "grey": "gray"}
_PHONE_DIGITS = 10

Rewrite = tuple[int, list[str]] | None
"""How many tokens a rule takes, and what it puts in their place."""


def tokens(text: str, *, twelve_hour: bool = False) -> list[Token]:
    """Canonical words with their places. "Ten thirty" is one token, and so is a number read out digit by digit."""
    found = words(text, twelve_hour=twelve_hour)
    if not any(token.text[0].isdecimal() for token in found):
        return found
    for rule in (_amount, _money, _time, _date):
        found = _rewritten(found, rule)
    return _merged(found, lambda last, token: token.joined and last.spoken and token.spoken and _digits(last, token))


def normalise(text: str) -> list[str]:
    """The words to compare two transcripts by. Digits in a row are one word, and so are letters that are spelt out."""
    found = _merged(tokens(text), lambda last, token: _digits(last, token) or _letters(last, token))
    return [token.text for token in found]


def contains(text: str, phrase: str) -> bool:
    """Whether the text has the phrase as whole words and whole numbers, in any of their forms."""
    return any(
        _contains(tokens(one, twelve_hour=clock), tokens(other, twelve_hour=clock))
        for one, other in {(text, phrase), (with_clock_times(text), with_clock_times(phrase))}
        for clock in ((False, True) if ":" in one + other else (False,))
    )


def with_clock_times(text: str) -> str:
    """The text's other reading, in which 10.30 is a time of day, as speech recognition often writes it."""
    return _DOTTED_TIME.sub(r"\1:\2", text)


def numbers(text: str) -> list[Decimal]:
    """The numbers in the text. A time of day is its digits: 10:30 is 1030."""
    found = tokens(text)
    return [
        -number if index and found[index - 1].text in ("minus", "negative") else number
        for index, token in enumerate(found)
        if (number := token.number) is not None
    ]


def _american(token: Token) -> str:
    """One spelling for "cancelled" and "canceled", since a recogniser may choose either."""
    return _AMERICAN.get(token.text) or _BRITISH.sub(lambda letter: "z" * (letter[0] == "s"), token.text)


def _contains(found: list[Token], phrase: list[Token]) -> bool:
    texts, wanted = list(map(_american, found)), "".join(map(_american, phrase))
    long_numbers = (text for text in texts if len(text) >= _PHONE_DIGITS and text.isdecimal())
    if len(wanted) >= 4 and any(wanted in number for number in long_numbers):  # it was written without its groups
        return True
    whole = "".join(texts)
    edges = {edge: index for index, edge in enumerate(accumulate(map(len, texts), initial=0))}
    at = whole.find(wanted) if wanted else -1
    while at >= 0:
        if at in edges and (end := at + len(wanted)) in edges:
            in_pieces = edges[end] - edges[at] > len(phrase)
            if not (in_pieces and wanted.isdecimal() and len(wanted) < 3):  # "1, 2" is not 12
                return True
        at = whole.find(wanted, at + 1)
    return False


def _digits(last: Token, token: Token) -> bool:
    return last.digits and token.digits


def _letters(last: Token, token: Token) -> bool:
    return all(len(each.text) == 1 and "a" <= each.text <= "z" for each in (last, token))


def _merged(found: list[Token], together: Callable[[Token, Token], bool]) -> list[Token]:
    groups: list[list[Token]] = []
    for token in found:
        if groups and together(groups[-1][-1], token):
            groups[-1].append(token)
        else:
            groups.append([token])
    return [
        Token("".join(each.text for each in group), group[0].start, group[-1].end, group[0].joined, group[0].spoken)
        for group in groups
    ]


def _rewritten(found: list[Token], rule: Callable[[list[str]], Rewrite]) -> list[Token]:
    """Each rule sees the next few tokens, as far as any punctuation."""
    result, at = [], 0
    while at < len(found):
        first, ahead = found[at], [found[at].text]
        for token in found[at + 1 : at + 5]:
            if not token.joined:
                break
            ahead.append(token.text)
        if rewrite := rule([*ahead, "", "", "", ""]):
            taken, texts = rewrite
            end = found[at + taken - 1].end
            result += [Token(text, first.start, end, first.joined or index > 0) for index, text in enumerate(texts)]
        else:
            taken = 1
            result.append(first)
        at += taken
    return result


def _is_number(text: str) -> bool:
    return len(text) < 20 and text.replace(".", "", 1).isdecimal()


def _below(text: str, limit: int) -> bool:
    return len(text) <= 2 and text.isdecimal() and int(text) < limit


def _amount(ahead: list[str]) -> Rewrite:
    """$1.5 million, as 1500000 dollars."""
    currency = CURRENCIES.get(ahead[0])
    number, following = ahead[1:3] if currency else ahead[:2]
    if ahead[:2] == ["per", "cents"]:
        return 2, ["percent"]
    if not _is_number(number):
        return None
    scale = SCALES.get(following) or next((s for s in SCALES.values() if following == str(s) and "." in number), 1)
    if not currency and scale == 1:
        return None
    return 1 + bool(currency) + (scale > 1), [plain(Decimal(number) * scale), *([currency] if currency else [])]


def _money(ahead: list[str]) -> Rewrite:
    """49 dollars and 99 cents, as 49.99 dollars."""
    if not _is_number(ahead[0]):
        return None
    if ahead[1] in _CHANGE:
        return 2, [plain(Decimal(ahead[0]) / 100), _CHANGE[ahead[1]]]
    at = 3 if ahead[2] == "and" else 2
    if ahead[1] not in _MONEY or not _below(ahead[at], 100):
        return None
    named = ahead[at + 1] in _CHANGE
    if named or (at == 2 and not ahead[3] and len(ahead[2]) == 2):
        return at + 1 + named, [plain(Decimal(ahead[0]) + Decimal(ahead[at]) / 100), ahead[1]]
    return None


def _time(ahead: list[str]) -> Rewrite:
    first, second, third = ahead[:3]
    if first in ("half", "quarter") and second in ("past", "after") and _below(third, 13):
        return 3, [f"{int(third)}{30 if first == 'half' else 15}"]
    if first == "quarter" and second == "to" and _below(third, 13):
        return 3, [f"{(int(third) - 2) % 12 + 1}45"]
    if first.isdecimal() and (second == "oclock" or (second, third) == ("o", "clock")):
        return 2 + (second == "o"), [first]
    return None


def _date(ahead: list[str]) -> Rewrite:
    """The 21st of March, and Mar the 21st, as march 21."""
    if month := _MONTH.get(ahead[0]):
        at = 2 if ahead[1] == "the" else 1
        day = _day(ahead[at])
        return (at + 1, [month, day]) if day else None
    at = 1 if ahead[0] == "the" else 0
    after = at + 1 + (ahead[at + 1] == "of")
    if (month := _MONTH.get(ahead[after])) and (day := _day(ahead[at])):
        return after + 1, [month, day]
    return None


def _day(text: str) -> str | None:
    digits = text[:-2] if text.endswith(("st", "nd", "rd", "th")) else text
    return str(int(digits)) if _below(digits, 32) and int(digits) else None
