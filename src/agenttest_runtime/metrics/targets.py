"""What a metric's value should be."""

from collections.abc import Mapping
from dataclasses import dataclass

Value = bool | int | float | str


@dataclass(frozen=True)
class Target:
    """Both bounds are inclusive. With nothing set, every value meets it."""

    min: float | None = None
    max: float | None = None
    one_of: tuple[Value, ...] = ()

    def met_by(self, value: Value) -> bool:
        if self.one_of and not any(_same(value, each) for each in self.one_of):
            return False
        if self.min is None and self.max is None:
            return True
        if isinstance(value, str):
            return False
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    def describe(self, unit: str | None = None) -> str:
        if self.one_of:
            return " or ".join(shown(each, unit) for each in self.one_of)
        if self.min is not None and self.max is not None:
            return f"{shown(self.min)} to {shown(self.max, unit)}"
        if self.min is not None:
            return f"at least {shown(self.min, unit)}"
        return "otherwise" if self.max is None else f"at most {shown(self.max, unit)}"


Bands = Mapping[str, Target]
"""Ratings by their labels. A value gets the first whose range holds it."""

OTHERWISE = Target()
YES = Target(one_of=(True,))


def at_most(value: float) -> Target:
    return Target(max=value)


def at_least(value: float) -> Target:
    return Target(min=value)


def between(low: float, high: float) -> Target:
    return Target(low, high)


def shown(value: Value, unit: str | None = None) -> str:
    """A value as a person reads it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    return f"{value:.10g}{'' if unit in (None, '%') else ' '}{unit or ''}"


def _same(value: Value, wanted: Value) -> bool:
    if isinstance(value, str):
        return value.casefold() == shown(wanted).casefold()
    return value == wanted
