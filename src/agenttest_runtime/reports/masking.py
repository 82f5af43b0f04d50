"""Masking. A sensitive value that is found anywhere in a call is masked everywhere in it."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from agenttest_runtime.conversation.call import Call, KeyPress, Turn, Word
from agenttest_runtime.grading.results import Grade, MetricResult
from agenttest_runtime.text import labels, personal, sensitive

FEWEST_KEYS = 4
MUTE_MARGIN_MS = 300
KEY_MS = 500
LONGEST_CUT = 200

_KEYED = re.compile(rf"\d{{{FEWEST_KEYS},}}")
_ENTERED = re.compile(rf"(?<!\d){_KEYED.pattern}(?=#)")
_CUT_OFF = re.compile(r"\d[\d -]{4,40}(?=…)")
_ELLIPSIS = re.compile("…")
_GROUPED = re.compile(r"[\d -]+")

Stretch = tuple[int, int]


def masked(text: str) -> str:
    return _ENTERED.sub("[digits]", personal.mask(text, _scan(text)))


def _sensitive(found: Iterable[personal.Found]) -> list[personal.Found]:
    return [each for each in found if each.kind != "name"]


@lru_cache(4096)
def _scan(text: str) -> list[personal.Found]:
    return _sensitive(sensitive.scan(text))


@lru_cache(256)
def _scan_turns(turns: tuple[tuple[str, str], ...]) -> list[list[personal.Found]]:
    return [_sensitive(found) for found in sensitive.scan_turns(turns)]


class Mask:
    def __init__(self, call: Call, grade: Grade) -> None:
        self._call = call
        self._entries = [list(run) for _, run in groupby(call.keypad, attrgetter("turn", "speaker", "delivery"))]
        self._tones = grade.metrics.get("keypad_tones") or MetricResult(status="not_applicable")
        keyed = [*map(_keys, self._entries), *(turn.text for turn in call.turns if turn.kind == "keypad")]
        keyed.append(str(self._tones.value))
        self._known = {digits: "digits" for keys in keyed for digits in _KEYED.findall(keys)}
        self._in_turns: dict[str, list[personal.Found]] = {}
        heard = tuple((turn.speaker, turn.text) for turn in call.turns)
        meant = tuple((turn.speaker, turn.intended or turn.text) for turn in call.turns)
        for turns in dict.fromkeys([heard, meant]):
            for (_, text), some in zip(turns, _scan_turns(turns), strict=True):
                self._in_turns.setdefault(text, []).extend(some)
        found = [each for some in self._in_turns.values() for each in some]
        facts = {each.name: each.details.get("truth") for each in grade.outcomes if each.kind == "fact"}
        given = [pair for made in call.tool_calls for pair in labels.leaves(made.arguments, made.name)]
        rest = labels.leaves([call.variables, facts, *([made.result, made.error] for made in call.tool_calls)])
        for name, text in [*given, *rest]:
            if len(text) > 2 and (kind := labels.kind_named(name)):
                self._learn(kind, text)
            else:
                found += _scan(f"{name} | {text}")  # the name is a cue, and no part of the value
        found += [each for outcome in grade.outcomes for each in labels.labelled(outcome.name)]
        for each in found:
            self._learn(each.kind, each.text, each.value)

    def _learn(self, kind: personal.Kind, text: str, *others: str) -> None:
        """Also as a reason would quote it: inside JSON, on one line, or without the gaps between its digits."""
        forms = [text, *others, json.dumps(text, ensure_ascii=False)[1:-1], " ".join(text.split())]
        forms += [re.sub(r"\D", "", text)] if _GROUPED.fullmatch(text) else []
        self._known |= {form.lower(): kind.replace("_", " ") for form in forms if len(form) > 2}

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
        spans += self._cut_short(lower) if "…" in text else ()
        return sorted(spans, key=lambda span: (span[0], -span[1], span[2] == "number"))

    def _cut_short(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The beginnings of known values, where a quote ends in the middle of one."""
        for cut in _CUT_OFF.finditer(text):
            digits = re.sub(r"\D", "", cut[0])
            yield from ((*cut.span(), kind) for value, kind in self._known.items() if value.startswith(digits))
        for end in (cut.start() for cut in _ELLIPSIS.finditer(text)):
            for start in range(max(0, end - LONGEST_CUT), end - 2):
                if not text[start - 1 : start].isalnum():
                    begun = text[start:end]
                    yield from ((start, end, kind) for value, kind in self._known.items() if value.startswith(begun))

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
