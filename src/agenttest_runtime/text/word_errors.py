"""Word error rate, and the reference transcripts that it is measured against."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from rapidfuzz.distance import Levenshtein

from agenttest_runtime.conversation.call import Speaker
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.text.spoken import normalise, with_clock_times

_FILLERS = re.compile(r"\b(?:u+h+|u+m+|erm|hm+|mm+)\b(?!-)|\[[^\]\n]{1,40}\]|<[^>\n]{1,40}>", re.IGNORECASE)
_ROLES: dict[str, Speaker] = {
    **dict.fromkeys(("persona", "user", "caller", "customer", "human"), "caller"),
    **dict.fromkeys(("agent", "assistant", "bot", "ai"), "agent"),
}
_TIMES = r"\[[\d\s.:,s–>-]{1,40}\]"
_LABEL = re.compile(rf"(?:{_TIMES}[ \t]*|^[ \t]*)({'|'.join(_ROLES)})[ \t]*:", re.IGNORECASE | re.MULTILINE)
_LONGEST_JOIN = 3


@dataclass
class WordErrors:
    words: int
    counts: Counter[str]
    differences: list[tuple[str, str]]
    """What the reference has, and what was heard in its place."""

    @property
    def rate(self) -> float:
        return self.counts.total() / self.words


def word_errors(reference: str, heard: str) -> WordErrors:
    """Spoken and written forms are the same word. Fillers and tags such as [noise] are not words."""
    readings = dict.fromkeys([(reference, heard), (with_clock_times(reference), with_clock_times(heard))])
    return min((_compare(*reading) for reading in readings), key=lambda errors: errors.counts.total())


def _compare(reference: str, heard: str) -> WordErrors:
    wanted, got = (normalise(_FILLERS.sub(" ", text)) for text in (reference, heard))
    wanted, got = _spaced_alike(wanted, set(got)), _spaced_alike(got, set(wanted))
    edits = Levenshtein.editops(wanted, got)
    names = {"replace": "substitutions", "delete": "deletions", "insert": "insertions"}
    differences = [
        (" ".join(wanted[block.src_start : block.src_end]), " ".join(got[block.dest_start : block.dest_end]))
        for block in edits.as_opcodes()
        if block.tag != "equal"
    ]
    return WordErrors(len(wanted), Counter(names[edit.tag] for edit in edits), differences)


def _spaced_alike(words: list[str], others: set[str]) -> list[str]:
    """Join words that the other text writes as one, such as "check up" and "checkup"."""
    result, at = [], 0
    while at < len(words):
        joins = (size for size in range(_LONGEST_JOIN, 1, -1) if _is_one(words[at : at + size], size, others))
        size = next(joins, 1)
        result.append("".join(words[at : at + size]))
        at += size
    return result


def _is_one(parts: list[str], size: int, others: set[str]) -> bool:
    return len(parts) == size and "".join(parts) in others and not others.issuperset(parts)


def reference_text(given: Any, speaker: Speaker) -> str:
    """One side's words from plain text, from labelled lines with or without times, or from JSON with `messages`."""
    if isinstance(given, str) and re.match(r'\s*(?:\[\s*)?\{\s*"', given := given.lstrip("\ufeff")):
        try:
            given = json.loads(given)
        except ValueError as error:
            raise DefinitionError(f"The reference transcript is not valid JSON ({error}). Correct it.") from None
    if not isinstance(given, dict | list):
        opening, *labelled = _LABEL.split(str(given))
        lines = [
            text for role, text in zip(labelled[::2], labelled[1::2], strict=True) if _ROLES[role.lower()] == speaker
        ]
        return re.sub(_TIMES, " ", " ".join(lines) if labelled else opening)
    messages = given.get("messages") if isinstance(given, dict) else given
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise DefinitionError("The reference transcript needs `messages`: a list, each with a role and content.")
    return " ".join(_content(each) for each in messages if _ROLES.get(str(each.get("role")).lower()) == speaker)


def _content(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    parts = content if isinstance(content, list) else [content]
    return " ".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in parts)
