"""A fact with its true value, and whether a mention agrees with it."""

import re
import string
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

from agenttest_runtime.definitions.kinds.validation import Mapping
from agenttest_runtime.text import spoken
from agenttest_runtime.text.words import CURRENCIES
from agenttest_runtime.validation import vocabulary as words
from agenttest_runtime.validation.found import Truth
from agenttest_runtime.validation.mentions import Clause, Mention, clauses_of
from agenttest_runtime.validation.units import Fit, Unit

_NAMES_A_CODE = words.stems("number code id reference zip pin phone")


def words_of(name: str) -> list[str]:
    """order_total, orderTotal and "Order total" are the same two words."""
    return [token.text for token in spoken.tokens(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))]


class Fact:
    def __init__(self, mapping: Mapping, truth: Truth) -> None:
        self.mapping, self.truth = mapping, truth
        label = [words.stem(word) for word in words_of(mapping.label)]
        described = {words.stem(word) for word in words_of(mapping.description or "")}
        specific = [word for word in label if word not in words.GENERIC] or label
        needed = [word for word in specific if word not in words.KIND_WORDS] or specific
        self._names = [needed, *([words.stem(word) for word in words_of(name)] for name in mapping.called)]
        self.label = frozenset(label)
        self.own_words = frozenset(alike for name in (label, *self._names) for word in name for alike in _alike(word))
        self.currency = next((name for name in CURRENCIES.values() if words.stem(name) in described), None)
        self.money = not words.MONEY.isdisjoint([*label[-1:], *described]) or "cent" in {*label, *described}
        self.kind: Literal["number", "date", "code", "text", "other"] = "other"
        self.value: Any = None
        if truth.status == "fetched" and not truth.earlier:
            self._classify(truth.value, names_a_code=label[-1:] != [] and label[-1] in _NAMES_A_CODE)
        in_cents = "cent" in self.label or "in cents" in (mapping.description or "").lower()
        if in_cents and isinstance(self.value, Decimal):
            self.value /= 100
        names = [word for name in (mapping.label, *mapping.called) for word in words_of(name)]
        self.unit = Unit(names, mapping.description or "", money=self.money, currency=self.currency)
        things = words.THINGS & {*self.own_words, *described}
        self._other_things = (
            words.THINGS - things - (words.GOODS if things & words.GOODS else set()) if things else set()
        )

    def _classify(self, value: Any, names_a_code: bool) -> None:
        if value is None or isinstance(value, bool) or not (text := str(value).strip()):
            return
        if re.match(r"\d{4}-\d\d-\d\d", text):
            with suppress(ValueError):
                self.kind, self.value = "date", datetime.fromisoformat(text)
                return
        clauses = clauses_of(text)
        only = clauses[0].mentions if len(clauses) == 1 and not clauses[0].words else []
        if isinstance(value, int | float) and not names_a_code:
            if Decimal(text).is_finite():
                self.kind, self.value = "number", Decimal(f"{value:.12g}" if isinstance(value, float) else value)
        elif len(only) == 1 and only[0].kind in ("money", "number") and only[0].sure and not names_a_code:
            self.kind, self.value = "number", only[0].value
            self.money, self.currency = self.money or bool(only[0].currency), only[0].currency or self.currency
        elif len(only) == 1 and only[0].kind == "date" and only[0].sure and only[0].value[2]:
            with suppress(ValueError):
                self.kind, self.value = "date", datetime.fromisoformat("{2:04}-{0:02}-{1:02}".format(*only[0].value))
        elif re.fullmatch(r"[\w+#-]*\d[\w-]*", text):
            self.kind, self.value = "code", "".join(token.text for token in spoken.tokens(text))
        else:
            self.kind, self.value = "text", text

    def named_in(self, said: frozenset[str]) -> bool:
        """Whether these stems hold the fact's name, in its own words or in like ones."""
        return any(name and all(not said.isdisjoint(_alike(word)) for word in name) for name in self._names)

    @property
    def options(self) -> list[str]:
        """The other values of a status: those given, or those that the description lists after a colon."""
        listed = re.split(r",|\||/|\bor\b", (self.mapping.description or "").partition(":")[2])
        options = self.mapping.options or [option.strip(" .") for option in listed if option.strip(" .")]
        others = [option for option in options if words_of(option) != words_of(self.value)]
        return others if len(others) < len(options) else []

    def could_be(self, mention: Mention) -> bool:
        if self.kind == "code":
            size = len(str(mention.value))
            return mention.kind in ("code", "number") and size >= min(4, len(self.value))
        return mention.kind in {"number": ("money", "number"), "date": ("date",)}.get(self.kind, ())

    def fit(self, mention: Mention, clause: Clause) -> Fit:
        """Whether a value that could be this fact's is of the same thing, in the same unit."""
        if self.kind == "date":
            return "own"
        fit = self.unit.fit(mention, clause) if self.kind == "number" else "own"
        pairs = pairwise(clause.words)  # "account number" is not the order's
        anothers = any(word in self._other_things and words.stem(then) in self.own_words for word, then in pairs)
        return "unclear" if anothers and fit == "own" and not (self.kind == "code" and self.agrees(mention)) else fit

    @cached_property
    def _others(self) -> list[Fact]:
        return [Fact(self.mapping, self.truth.model_copy(update={"value": value})) for value in self.truth.others]

    def may_be_anothers(self, mention: Mention) -> bool:
        """Whether the call's tools gave this value for a like thing, such as another flight that was offered."""
        return any(other.could_be(mention) and other.agrees(mention) for other in self._others)

    def agrees(self, mention: Mention) -> bool | None:
        """None where code cannot tell."""
        if not mention.sure:
            return None
        if self.kind == "date":
            month, day, year = mention.value
            if (month, day) == (self.value.month, self.value.day):
                return year in (None, self.value.year)
            in_another_zone = self.value.tzinfo and (month != self.value.month or abs(day - self.value.day) == 1)
            return None if in_another_zone else False
        if self.kind == "code":
            said = str(mention.value)
            if said == self.value or (mention.kind == "number" and said == self.value.lstrip(string.ascii_lowercase)):
                return True
            return None if said in self.value or self.value in said else False
        if mention.currency and self.currency and mention.currency != self.currency:
            return None
        if mention.value == self.value:
            return True
        if mention.spoken and self.money and not re.search("hundred|thousand", mention.text, re.IGNORECASE):
            whole = mention.value == mention.value.to_integral()
            if whole and mention.value == self.value * 100 and len(mention.text.replace("-", " ").split()) > 1:
                return True  # "forty nine ninety nine"
        rounded = 0 < abs(mention.value - self.value) < Decimal("0.01")
        return None if rounded or mention.value == -self.value else False


def _alike(word: str) -> frozenset[str]:
    return next((group for group in words.SYNONYMS if word in group), frozenset([word]))
