"""All that should be hidden. It is wider than `personal`, whose findings count against an agent and must be sure."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from agenttest_runtime.text import personal
from agenttest_runtime.text.answers import CODE, SSN, Question
from agenttest_runtime.text.labels import labelled
from agenttest_runtime.text.passwords import stated_passwords
from agenttest_runtime.text.personal import Found

ALIKE = 80
MOST_SOUGHT = 20
_BEFORE_A_NUMBER = re.compile(
    rf"(?i)\b(?:(?P<code>{CODE})(?: (?:you|we|i) (?:sent|got|texted)(?: me| you)?)?"
    rf"|(?:{SSN})(?: number)?(?: last (?:four|4)| ending(?: in)?| ends (?:in|with))?)(?: is| are| was|['’]s|:)? $"
)


def scan(text: str) -> list[Found]:
    return _together(personal.scan(text), list(_stated(text)))


def scan_turns(turns: Sequence[tuple[str, str]]) -> list[list[Found]]:
    """The findings of each turn, given as its speaker and its text."""
    question, scanned = Question(), []
    for (speaker, text), sure in zip(turns, personal.scan_turns(text for _, text in turns), strict=True):
        likely = list(_stated(text))
        if speaker == "caller":
            likely += question.hear_caller(text)
        else:
            question.hear_agent(text)
        scanned.append(_together(sure, likely))
    numbers = {each.value: each.kind for found in scanned for each in found if each.secret and each.value.isdecimal()}
    for secret, kind in islice(numbers.items(), MOST_SOUGHT):
        pieces = (_pieces(text, secret, kind) for _, text in turns)
        scanned = [_together(found, more) if more else found for found, more in zip(scanned, pieces, strict=True)]
    return scanned


def _pieces(text: str, secret: str, kind: personal.Kind) -> list[Found]:
    """Parts of a known number. One that is read back with pauses is transcribed as several, even in several turns."""
    from rapidfuzz.fuzz import partial_ratio

    pieces = [
        Found(kind, start, end, text[start:end], digits)
        for start, end, digits in personal.digit_runs(text)
        if digits in secret or (5 <= len(digits) <= len(secret) <= 34 and partial_ratio(digits, secret) >= ALIKE)
        if not personal.is_amount(text, start, end)
    ]
    return [] if kind in ("card", "account") and [each.value for each in pieces] == [secret[-4:]] else pieces


def _stated(text: str) -> Iterator[Found]:
    yield from labelled(text)
    lower = text.lower()
    if any(hint in lower for hint in ("pass", "secur", "secret", "memorable", "maiden")):
        yield from stated_passwords(text)
    for start, end, digits in personal.digit_runs(text) if any(h in lower for h in ("code", "ssn", "social")) else ():
        if len(digits) >= 4 and (cue := _BEFORE_A_NUMBER.search(text[max(0, start - 60) : start])):
            yield Found("pin" if cue["code"] else "ssn", start, end, text[start:end], digits)


def _together(sure: list[Found], likely: list[Found]) -> list[Found]:
    """Of two findings in one place, the sure one stands, unless it does not know what its number is."""
    return personal.without_overlaps(sorted([*sure, *likely], key=lambda each: each.kind == "number"))
