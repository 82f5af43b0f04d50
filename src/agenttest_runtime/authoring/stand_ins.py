"""A call with its personal data replaced, so that one value has one stand-in wherever and however it appears."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any

from agenttest_runtime.authoring.draft import MAX_STUB_CHARACTERS, TOO_LARGE
from agenttest_runtime.authoring.substitutes import Substitutes
from agenttest_runtime.conversation.call import Call, KeyPress, ToolCall, Turn
from agenttest_runtime.errors import spelling
from agenttest_runtime.templates import as_text
from agenttest_runtime.text.labels import named_values
from agenttest_runtime.text.passwords import plain_words_at
from agenttest_runtime.text.personal import Kind
from agenttest_runtime.text.sensitive import scan, scan_turns

_WHOSE = "first|last|full|given|family|middle|sur|customer|patient|caller|contact|passenger|guest|member|client|holder"
_KEYS: list[tuple[Kind, re.Pattern[str]]] = [
    ("name", re.compile(rf"({_WHOSE})name$")),
    ("date_of_birth", re.compile(r"^(dob|born)$|dateofbirth|birthda(te|y)")),
    ("phone", re.compile(r"(phone|mobile|callback|caller|^tel|^cell|^fax)(number|no)?s?$")),
    ("address", re.compile(r"^(home|billing|shipping|street|mailing)?(address|street)(line)?1?$")),
]
_NAME_PARTS = ("first", "last", "given", "family", "middle", "full")
_AMOUNT = re.compile(r"(amount|price|total|balance|cost|fee|quantity|year)s?$")
_WRITTEN_NUMBER = re.compile(r"\d{3}[.-]\d{2,3}[.-]\d{4}")
_METADATA = ("caller_number", "variables", "model_messages")
_FULL_NAME = r"[A-ZÀ-Þ][^\W\d_]+(?:[ '’-][A-ZÀ-Þ][^\W\d_]+){1,2}"
_INTRODUCTION = re.compile(rf"\b(?:I['’]m|I am|[Tt]his is) ({_FULL_NAME})\b")
_ASKS_NAME = re.compile(
    r"(?i)\b(?:your (?:(?:full|first|last|first and last) )?(?:sur)?name|who am i (?:speaking|chatting) (?:to|with))"
    r"(?:,? please)?\s*[?.:]?\s*$"
)
_SAYS_NAME = re.compile(r"(?i)\b(?:my name(?: is|['’]s)|i['’]m|i am|this is) ")
_GREETED = re.compile(r"(?i)\b(?:hi|hello|hey|thanks|thank you|meet you|welcome back),? ([^\W\d_]+)")


def without_personal_data(call: Call) -> tuple[Call, str]:
    """A copy of the call, and the kinds of data that were replaced in it, in words."""
    known = Substitutes()
    call = call.model_copy(update={"tool_calls": [_of_usable_size(made) for made in call.tool_calls]})
    entries = [list(run) for _, run in groupby(call.keypad, attrgetter("turn", "speaker"))]
    for turns in dict.fromkeys(_exchange(call, entries, meant=meant) for meant in (False, True)):
        for each in (each for found in scan_turns(turns) for each in found):
            known.learn(each.kind, each.value if each.value.isdecimal() else each.text)
    for name in _names_given(call):
        known.learn("name", name)
    about = {key: call.metadata[key] for key in _METADATA if key in call.metadata}
    given = [about, call.variables, *(made.arguments for made in call.tool_calls)]
    answered = [[made.result, made.error] for made in call.tool_calls]
    for holder, value in [("", [about, call.variables, answered]), *((m.name, m.arguments) for m in call.tool_calls)]:
        for secret in named_values(value, holder):
            known.learn(*secret)
    for key, text in dict.fromkeys([*_leaves(given, named_by_caller=True), *_leaves(answered)]):
        if kind := next((kind for kind, pattern in _KEYS if pattern.search(key)), None):
            known.learn(kind, text)
        # An id or a timestamp can have the form of a phone number, so on its own a number needs its key to say so.
        telling = any(mark in text for mark in ' @="') or text.startswith("+") or _WRITTEN_NUMBER.fullmatch(text)
        for each in scan(text) if telling else ():
            known.learn(each.kind, each.value if each.value.isdecimal() else each.text)
    if not known.kinds:
        return call, ""
    swap = known.replace
    changes = {
        "turns": [_turn_swapped(turn, swap) for turn in call.turns],
        "keypad": [press for entry in entries for press in _entry_swapped(entry, swap)],
        "tool_calls": [
            made.model_copy(
                update={key: _swapped(getattr(made, key), swap) for key in ("arguments", "result", "error")}
            )
            for made in call.tool_calls
        ],
        "variables": _swapped(call.variables, swap),
        "metadata": _swapped(about, swap),
    }
    return call.model_copy(update=changes), ", ".join(kind.replace("_", " ") for kind in sorted(known.kinds))


def _names_given(call: Call) -> Iterator[str]:
    """An answer may be no name ("billing question"), so it must be written as one, or be used as one by the agent."""
    used = {text.lower() for made in call.tool_calls for key, text in _leaves(made.arguments) if key.endswith("name")}
    used |= {name.lower() for _, turn in call.said_by("agent") for name in _GREETED.findall(turn.text)}
    for before, turn in pairwise([None, *call.turns]):
        if turn and turn.speaker == "caller":
            yield from _INTRODUCTION.findall(turn.text)
            asked = before and before.speaker == "agent" and _ASKS_NAME.search(before.text)
            for start in [0] * bool(asked) + [said.end() for said in _SAYS_NAME.finditer(turn.text)]:
                name = plain_words_at(turn.text, start)
                if re.fullmatch(_FULL_NAME, name) or used & {name.lower(), *name.lower().split()[:1]}:
                    yield name


def _exchange(call: Call, entries: list[list[KeyPress]], *, meant: bool) -> tuple[tuple[str, str], ...]:
    """Each speaker and text in order, as heard or as meant, with what was keyed in between."""
    keyed = [(entry[0].turn, entry[0].speaker, "".join(press.keys for press in entry)) for entry in entries]
    said = [(at, turn.speaker, (meant and turn.intended) or turn.text) for at, turn in enumerate(call.turns)]
    return tuple((speaker, text) for _, speaker, text in sorted([*keyed, *said], key=lambda each: each[0]))


def _entry_swapped(entry: list[KeyPress], swap: Callable[[str], str]) -> Iterator[KeyPress]:
    """Some sources report each key on its own. A stand-in for digits is as long as they are."""
    keys = swap("".join(press.keys for press in entry)) if all(len(p.keys) == 1 for p in entry) else ""
    for at, press in enumerate(entry):
        yield press.model_copy(update={"keys": keys[at : at + 1] or swap(press.keys)})


def _turn_swapped(turn: Turn, swap: Callable[[str], str]) -> Turn:
    files = [
        file.model_copy(update={"name": swap(file.name), "text": _swapped(file.text, swap)}) for file in turn.files
    ]
    texts = {"text": swap(turn.text), "intended": _swapped(turn.intended, swap)}
    return turn.model_copy(update={**texts, "words": [], "files": files})


def _of_usable_size(made: ToolCall) -> ToolCall:
    """A result that no test could hold is not worth scanning."""
    return made.model_copy(update={"result": TOO_LARGE}) if len(as_text(made.result)) > MAX_STUB_CHARACTERS else made


def _leaves(value: Any, key: str = "", *, named_by_caller: bool = False) -> Iterator[tuple[str, str]]:
    """Each text and whole number, with its key. A bare `name` may be a product's, so it needs more to be a person's."""
    if isinstance(value, str) and value.startswith(("{", "[")):  # many tools answer with JSON as text
        with suppress(ValueError, RecursionError):
            yield from _leaves(json.loads(value), key, named_by_caller=named_by_caller)
    if isinstance(value, dict):
        keys = {spelling(each): inner for each, inner in value.items()}
        a_person = any("email" in each or pattern.search(each) for each in keys for _, pattern in _KEYS[:3])
        for each, inner in keys.items():
            full = named_by_caller and isinstance(inner, str) and re.fullmatch(_FULL_NAME, inner)
            is_name = (each == "name" and (a_person or full)) or (key.endswith("name") and each in _NAME_PARTS)
            meant = "fullname" if is_name else "address" if key.endswith("address") and each == "line1" else each
            yield from _leaves(inner, meant, named_by_caller=named_by_caller)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, key, named_by_caller=named_by_caller)
    elif type(value) in (str, int):
        yield key, str(value)


def _is_amount(key: str, value: Any) -> bool:
    """It may happen to have the digits of a PIN."""
    return type(value) is int and bool(_AMOUNT.search(spelling(key)))


def _swapped(value: Any, swap: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            key if key.isidentifier() else swap(key): each if _is_amount(key, each) else _swapped(each, swap)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_swapped(each, swap) for each in value]
    if type(value) is int and value >= 100:
        return int(swap(str(value)))
    return swap(value) if isinstance(value, str) else value
