"""Masking. A sensitive value that is found anywhere in a call is masked everywhere in it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from agenttest_runtime.conversation.call import Call, Turn, Word
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.text import personal

FEWEST_KEYS = 4
MUTE_MARGIN_MS = 300
KEY_MS = 500

_KEYED = re.compile(rf"\d{{{FEWEST_KEYS},}}")
_ENTERED = re.compile(rf"(?<!\d){_KEYED.pattern}(?=#)")
_NAMED = re.compile(
    r"(?:^| )(password|passphrase|passcode|secret|token|api key|authorization|pin|cvv|cvc|otp|ssn|dob|date of birth"
    r"|birth ?date)(?: code| number)?$"
)
_BREAKS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_CUT_OFF = re.compile(r"\d[\d -]{4,}(?=…)")

Stretch = tuple[int, int]


def masked(text: str) -> str:
    return _ENTERED.sub("[digits]", personal.mask(text, _scan(text)))


def _sensitive(found: Iterable[personal.Found]) -> list[personal.Found]:
    return [each for each in found if each.kind != "name"]


@lru_cache(4096)
def _scan(text: str) -> list[personal.Found]:
    return _sensitive(personal.scan(text))


@lru_cache(256)
def _scan_turns(texts: tuple[str, ...]) -> list[list[personal.Found]]:
    return [_sensitive(found) for found in personal.scan_turns(texts)]


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each string and number of a JSON value, with its key as words."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, _BREAKS.sub(" ", key).lower())
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, name)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield name, str(value)


class Mask:
    def __init__(self, call: Call, grade: Grade) -> None:
        self._call = call
        keyed = [press.keys for press in call.keypad] + [turn.text for turn in call.turns if turn.kind == "keypad"]
        self._known = {digits: "digits" for keys in keyed for digits in _KEYED.findall(keys)}
        texts = tuple(turn.text for turn in call.turns)
        self._in_turns: dict[str, list[personal.Found]] = {}
        for text, some in zip(texts, _scan_turns(texts), strict=True):
            self._in_turns.setdefault(text, []).extend(some)
        found = [each for some in self._in_turns.values() for each in some]
        facts = {each.name: each.details.get("truth") for each in grade.outcomes if each.kind == "fact"}
        for name, text in _leaves(
            [call.variables, facts, *([each.arguments, each.result] for each in call.tool_calls)]
        ):
            if (named := _NAMED.search(name)) and len(text) > 2:
                self._known[text.lower()] = named[1]
            else:
                found += _scan(f"{name}: {text}")
        for each in found:
            self._known |= dict.fromkeys((each.value, each.text.lower()), each.kind.replace("_", " "))

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        found = self._in_turns[text] if text in self._in_turns else _scan(text)
        spans = [(each.start, each.end, each.kind.replace("_", " ")) for each in found]
        if not self._known:
            return spans
        lower = text.lower() if len(text.lower()) == len(text) else text
        for value in self._known:
            at = lower.find(value)
            while at >= 0:
                end = at + len(value)
                if len(value) >= FEWEST_KEYS or not (lower[at - 1 : at].isalnum() or lower[end : end + 1].isalnum()):
                    spans.append((at, end, self._known[value]))
                at = lower.find(value, end)
        spans += [(a, b, self._known[digits]) for a, b, digits in personal.digit_runs(text) if digits in self._known]
        for cut in _CUT_OFF.finditer(text):
            digits = re.sub(r"\D", "", cut[0])
            spans += [(*cut.span(), kind) for value, kind in self._known.items() if value.startswith(digits)]
        return sorted(spans, key=lambda span: (span[0], -span[1], span[2] == "number"))

    def text(self, text: str) -> str:
        parts, at = [], 0
        for start, end, kind in self._spans(text):
            if start >= at:
                parts += [text[at:start], f"[{kind}]"]
            at = max(at, end)
        return "".join(parts) + text[at:]

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.json(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.json(each) for each in value]
        if isinstance(value, int) and str(value) in self._known:
            return f"[{self._known[str(value)]}]"
        return self.text(value) if isinstance(value, str) else value

    def moments(self) -> list[Stretch] | None:
        if self._call.recording is None:
            return []
        stretches = [_when(turn, start, end) for turn in self._call.turns for start, end, _ in self._spans(turn.text)]
        keyed = {turn.text for turn in self._call.turns if turn.kind == "keypad"}
        for press in self._call.keypad:
            if self._spans(press.keys) and (press.at_ms is not None or press.keys not in keyed):
                length = KEY_MS * len(press.keys)  # its time may be that of the first key or of the last
                stretches.append(None if press.at_ms is None else (press.at_ms - length, press.at_ms + length))
        if None in stretches:
            return None
        return sorted({(max(0, each[0] - MUTE_MARGIN_MS), each[1] + MUTE_MARGIN_MS) for each in stretches if each})

    def hide_in_call(self) -> None:
        call = self._call
        for turn in call.turns:
            turn.text, turn.intended, turn.words = self.text(turn.text), self.json(turn.intended), []
            for file in turn.files:
                file.name, file.text = self.text(file.name), self.json(file.text)
        for made in call.tool_calls:
            made.arguments, made.result, made.error = self.json([made.arguments, made.result, made.error])
        for press in call.keypad:
            press.keys = self.text(press.keys)
        call.variables, call.end_detail, call.source = self.json([call.variables, call.end_detail, call.source])
        call.disposition, call.trouble, call.metadata = self.json(call.disposition), None, {}

    def hide_in_grade(self, grade: Grade) -> None:
        grade.reason = self.text(grade.reason)
        for outcome in grade.outcomes:
            outcome.name, outcome.reason = self.text(outcome.name), self.text(outcome.reason)
            outcome.details = self.json(outcome.details) if outcome.kind == "fact" else {}
        for result in grade.metrics.values():
            result.reason, result.details = self.text(result.reason), {}
            if isinstance(result.value, str):
                result.value = self.text(result.value)
        for evidence in [each.evidence for each in grade.outcomes] + [each.evidence for each in grade.metrics.values()]:
            for each in evidence:
                each.quote = self.json(each.quote)


def _when(turn: Turn, start: int, end: int) -> Stretch | None:
    """When some characters of a turn were said: by its words where they are timed, or else the whole turn."""
    at = 0
    inside: list[Word] = []
    for word in turn.words:
        if (at := turn.text.find(word.text.strip(), at)) < 0:
            inside = []
            break
        if at < end and at + len(word.text.strip()) > start:
            inside.append(word)
        at += len(word.text.strip())
    if inside:
        return inside[0].start_ms, inside[-1].end_ms
    return None if turn.start_ms is None or turn.end_ms is None else (turn.start_ms, turn.end_ms)
