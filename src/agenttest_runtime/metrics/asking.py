"""The usual forms of question for the judge."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from agenttest_runtime.metrics.base import Measured, Question
from agenttest_runtime.metrics.targets import Value
from agenttest_runtime.prompts import prompt

MOST_LISTED = 10

Settle = Callable[[Any], Measured]
"""From the judge's answer to the measurement."""


def rubric(name: str, **values: object) -> str:
    return prompt(f"metrics/{name}", **values)


def on_scale(text: str, low: int, high: int, settle: Settle = Measured, **options: Any) -> Question:
    def read(answer: str) -> Measured | None:
        if not re.fullmatch(r"[0-9]{1,3}(\.[05]0?)?", answer) or not low <= (value := float(answer)) <= high:
            return None
        return settle(int(value) if value.is_integer() else value)

    choices = tuple(map(str, range(low, high + 1))) if high - low <= MOST_LISTED else ()
    return Question(text, f"a whole number from {low} to {high}", read, choices=choices, **options)


def one_of(text: str, answers: Mapping[str, Value], settle: Settle = Measured, **options: Any) -> Question:
    def read(answer: str) -> Measured | None:
        return settle(answers[answer]) if answer in answers else None

    return Question(text, f"one of {', '.join(answers)}", read, choices=tuple(answers), **options)


def yes_or_no(text: str, settle: Settle = Measured, **options: Any) -> Question:
    return one_of(text, {"yes": True, "no": False}, settle, **options)
