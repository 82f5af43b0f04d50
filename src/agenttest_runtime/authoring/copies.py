"""Telling a new test from a near copy of one that there is."""

import re
from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import fuzz, process

from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.grading.evidence import folded

ALIKE = 85


class Originals:
    """Two tests are copies when their callers say nearly the same, numbers aside, and the same tools fail."""

    def __init__(self, tests: Iterable[Test] = ()) -> None:
        self._words: dict[frozenset[str], list[str]] = defaultdict(list)
        for test in tests:
            self._words[failing_tools(test)].append(_words(test))

    def admit(self, test: Test) -> bool:
        """Whether the test is new. If so, it is remembered."""
        known, words = self._words[failing_tools(test)], _words(test)
        if process.extractOne(words, known, scorer=fuzz.ratio, score_cutoff=ALIKE):
            return False
        known.append(words)
        return True


def failing_tools(test: Test) -> frozenset[str]:
    return frozenset(name for name, stub in test.tools.items() if stub.error or any(w.error for w in stub.when))


def _words(test: Test) -> str:
    said = " ".join([*(step.text or "keys" for step in test.caller.script), test.caller.goal or ""])
    return " ".join(sorted(re.findall(r"\w+", re.sub(r"\d+", "0", folded(said)))))
