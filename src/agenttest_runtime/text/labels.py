"""Secrets that are known by the name they are kept under: in JSON, and in text that quotes JSON or a form."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agenttest_runtime.text.personal import Found, Kind

SECRET_CODE = (
    r"(?:security|verification|verify|access|one.?time|auth|authentication|authenticator|authori[sz]ation|sms|log.?in"
    r"|sign.?in|2 ?fa|mfa|two.?factor|recovery|backup|reset|unlock|secret|digit) ?code"
)
_NAMES: dict[Kind, str] = {
    "password": r"\w*pass ?(?:word|wd|phrase)|pwd?|pswd?|(?:^|user |new |old )pass|(?:security|secret) answer"
    r"|maiden name|memorable word",
    "pin": rf"(?:user|card|new|old|atm|[mt])?pin(?:code|number)?|pass ?code|cv[vcn]|csc|[th]?otp|{SECRET_CODE}",
    "ssn": r"ssn|social ?security|^social|tax ?(?:payer )?id|national (?:id|insurance)"
    r"|(?:passport|drivers? (?:s )?licen[cs]e) ?(?:number|num|no)",
    "card": r"(?:credit ?card|card|cc) ?(?:number|num|no)",
    "account": r"(?:account|acct|routing) ?(?:number|num|no)|iban|sort ?code",
    "date_of_birth": r"dob|date ?of ?birth|birth ?da(?:te|y)",
    "token": r"secret|token|(?:api|secret|private|access) ?key|authorization",
}
# Words after a name that leave it the same thing, and keys that take their meaning from what holds them.
_SAME = "code|number|num|no|value|digits|input|entered|answer|guess|new|old|current|confirm|confirmation|plain|raw"
_PART = r"last(?: ?four| \d)?|suffix|\d"
_NAMED = re.compile(
    rf"\b(?:{'|'.join(f'(?P<{kind}>{names})' for kind, names in _NAMES.items())})(?: (?:{_SAME}|{_PART}))*$"
)
_BARE = re.compile(rf"{_SAME}|{_PART}")
_BREAKS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])")
_KEY = re.compile(
    r"""(?:"(?P<quoted>[^"\n]{1,60})"|'(?P<single>[\w -]{1,60})'):\ ?
    | (?<![\w-])(?P<plain>[\w-]{1,60})(?:(?P<loose>:\ ?)|=|\ with\ (?=\{))
    | \bSets\ (?P<variable>\S{1,60})\ to\ """,
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""(?P<nested>\[[^][]{0,400}\]|\{[^{}]{0,400}\})
    | "(?P<quoted>(?:[^"\\…\n]|\\.){0,400}) | '(?P<single>[^'…\n]{0,400})
    | (?!(?:true|false|null|none)\b)(?P<plain>[^][\s,;&"'{}()…]{1,400})(?<![.?])""",
    re.VERBOSE | re.IGNORECASE,
)
_REST = re.compile(r"(?P<plain>.{1,400})")


@lru_cache(1024)
def kind_named(key: str) -> Kind | None:
    """What a key such as `userPin` or `ssn_last4` says that its value is."""
    named = _NAMED.search(_in_words(key))
    return next(kind for kind in _NAMES if named[kind]) if named else None


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each string and whole number of a JSON value, with its name as words."""
    if isinstance(value, dict):
        field = next((value[key] for key in ("name", "key", "field") if isinstance(value.get(key), str)), name)
        for key, each in value.items():
            holder = field if key == "value" else name
            yield from leaves(each, holder if _BARE.fullmatch(_in_words(key)) and kind_named(holder) else key)
    elif isinstance(value, list):
        for each in value:
            yield from leaves(each, name)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield _in_words(name), str(value)


def named_values(value: Any, name: str = "") -> Iterator[tuple[Kind, str]]:
    """The secrets of a JSON value. `name` is what holds it, such as the tool that it was given to."""
    for key, text in leaves(value, name):
        if len(text) > 2 and (kind := kind_named(key)):
            yield kind, text


def labelled(text: str) -> Iterator[Found]:
    """The values in `"pin": 4821`, `pwd=abc` and a check's `Sets pin to 4821`, also where they are cut short."""
    for key in _KEY.finditer(text) if any(hint in text for hint in (":", "=", "{", "Sets ")) else ():
        name = key["quoted"] or key["single"] or key["plain"] or key["variable"]
        kind = kind_named(name)
        if not kind or not (value := (_REST if key["variable"] else _VALUE).match(text, key.end())):
            continue
        start, end = value.span(value.lastgroup or 0)
        written = text[start:end]
        if value.lastgroup == "nested":
            for inner, each in named_values(_parsed(written), name):
                if (at := text.find(each, start, end)) >= 0:
                    yield Found(inner, at, at + len(each), each, each.casefold())
        elif len(written) > 2 and not (key["loose"] and value.lastgroup == "plain" and _may_be_prose(kind, written)):
            yield Found(kind, start, end, written, written.casefold())


def _may_be_prose(kind: Kind, word: str) -> bool:
    """After a colon, a plain word may begin a sentence, and a number may be the first group of a longer one."""
    return word.replace("-", "").isalpha() or kind not in ("password", "pin", "token")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


@lru_cache(1024)
def _in_words(key: str) -> str:
    return _BREAKS.sub(" ", key[-100:]).lower().strip()
