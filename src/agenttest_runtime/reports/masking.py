"""Masking. A sensitive value that is found anywhere in a call is masked everywhere in it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from agenttest_runtime.conversation.call import Call, KeyPress, Turn, Word
from agenttest_runtime.grading.results import Grade, MetricResult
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
        self._entries = [list(run) for _, run in groupby(call.keypad, attrgetter("turn", "speaker", "delivery"))]
        self._tones = grade.metrics.get("keypad_tones") or MetricResult(status="not_applicable")
        keyed = [*map(_keys, self._entries), *(turn.text for turn in call.turns if turn.kind == "keypad")]
        keyed.append(str(self._tones.value))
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
        timed = {turn.text for turn in self._call.turns if turn.kind == "keypad"}
        for entry in self._entries:
            if _keys(entry) not in timed and self._spans(_keys(entry)):
                first, last = entry[0].at_ms, entry[-1].at_ms
                length = KEY_MS * len(entry[-1].keys)  # its time may be that of the first key or of the last
                stretches.append(None if first is None or last is None else (first - length, last + length))
        if self._spans(str(self._tones.value)):
            heard = [(each.at_ms, each.end_ms or each.at_ms) for each in self._tones.evidence if each.at_ms is not None]
            stretches += heard or [None]
        if None in stretches:
            return None
        merged: list[Stretch] = []
        for start, end in sorted(filter(None, stretches)):
            start, end = max(0, start - MUTE_MARGIN_MS), end + MUTE_MARGIN_MS
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def hide_in_call(self) -> None:
        call = self._call
        for turn in call.turns:
            turn.text, turn.intended, turn.words = self.text(turn.text), self.json(turn.intended), []
            for file in turn.files:
                file.name, file.text = self.text(file.name), self.json(file.text)
        for made in call.tool_calls:
            made.arguments, made.result, made.error = self.json([made.arguments, made.result, made.error])
        call.keypad = [entry[0].model_copy(update={"keys": self.text(_keys(entry))}) for entry in self._entries]
        call.variables, call.end_detail, call.source = self.json([call.variables, call.end_detail, call.source])
        call.disposition, call.trouble, call.metadata = self.json(call.disposition), None, {}

    def _kept(self, details: dict[str, Any]) -> dict[str, Any]:
        """The details that a page shows."""
        return {key: self.json(details[key]) for key in ("advice", "confidence", "metric") if key in details}

    def hide_in_grade(self, grade: Grade) -> None:
        grade.reason = self.text(grade.reason)
        for outcome in grade.outcomes:
            outcome.name, outcome.reason = self.text(outcome.name), self.text(outcome.reason)
            outcome.details = self.json(outcome.details) if outcome.kind == "fact" else self._kept(outcome.details)
        for result in grade.metrics.values():
            result.reason, result.details = self.text(result.reason), self._kept(result.details)
            if isinstance(result.value, str):
                result.value = self.text(result.value)
        for evidence in [each.evidence for each in grade.outcomes] + [each.evidence for each in grade.metrics.values()]:
            for each in evidence:
                each.quote = self.text(each.quote) if each.quote and each.quote[1:] else None  # not key by key


def _keys(entry: list[KeyPress]) -> str:
    """Some sources report each key of an entry on its own."""
    return "".join(press.keys for press in entry)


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
