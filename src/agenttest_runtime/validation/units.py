"""Whether a number is in a fact's own unit, or counts or measures something else."""

import re
from typing import Literal

from agenttest_runtime.validation import vocabulary as words
from agenttest_runtime.validation.mentions import Clause, Mention

Fit = Literal["own", "unclear", "other"]

_COUNTED = re.compile(r"\b(?:number of|count of|how many)\b")
_DECLARED = re.compile(rf"(?:\bin|{_COUNTED.pattern}) (\w+)")


class Unit:
    """What a fact's value is a number of, as far as its names and its description say."""

    def __init__(self, names: list[str], description: str, *, money: bool, currency: str | None) -> None:
        """`names` are the words of its label and its other names. `money` is what those words suggest."""
        description = description.lower()
        declared = [*names, *_DECLARED.findall(description)]
        named = frozenset(map(words.stem, names))
        self._currency = currency
        self._measures = frozenset(alike for word in declared if not currency for alike in words.MEASURES.get(word, ()))
        tallied = not words.PLURAL_THINGS.isdisjoint(names) or not named.isdisjoint(words.STOCK)
        priced = not named.isdisjoint(words.MONEY - words.SUMS | words.stems("value worth"))
        self._counts = not currency and bool(
            named & words.COUNTS or _COUNTED.search(description) or (tallied and not priced)
        )
        self._may_be_a_sum = tallied and words.stem(names[-1]) in words.SUMS  # items_total
        self._money = bool(currency) or (money and not self._counts and not self._measures)
        self.words = self._measures | words.SUMS
        if self._money:
            self.words |= words.stems("bucks usd") if currency in (None, "dollars") else frozenset()
        else:
            described = words.stems(description) - words.THINGS - words.ALL_MEASURES
            self.words |= {*map(words.stem, declared), *described, *words.LEFT}
            if self.words & words.GOODS or named & words.STOCK or named <= words.COUNTS | words.SUMS | words.LEFT:
                self.words |= words.GOODS

    def fit(self, mention: Mention, clause: Clause) -> Fit:
        if mention.kind == "money":
            if self._counts:
                return "unclear" if self._may_be_a_sum else "other"
            return "unclear" if self._measures else "own"
        if mention.before in ("#", "number") or words.stem(mention.before) in words.THINGS:  # order 12345
            return "other" if self._money and mention.whole and mention.before not in words.PLURAL_THINGS else "unclear"
        if foreign := [word for word in mention.unit if words.stem(word) not in self.words]:
            return self._fit_of(foreign, mention)
        if mention.unit and not words.stems(" ".join(mention.unit)) <= words.SUMS:
            return "own"
        things = words.stems(" ".join(words.PLURAL_THINGS.intersection(clause.words))) - self.words
        if not self._money:
            return "unclear" if things else "own"
        beside_money = any(each.kind == "money" for each in clause.mentions)
        if mention.whole and beside_money and mention.before == "for":  # the total for 2 is $40
            return "other"
        counted = things or mention.before in ("have", "has") or {"there", "are"} <= set(clause.words)
        return "unclear" if mention.whole and (counted or beside_money) else "own"

    def _fit_of(self, foreign: list[str], mention: Mention) -> Fit:
        said = frozenset(map(words.stem, foreign))
        measured = not said.isdisjoint(words.ALL_MEASURES)
        if not self._money:
            return "own" if said <= words.ALL_MEASURES and not self._measures and not self._counts else "unclear"
        if said & words.OTHER_CURRENCIES or (measured and not self._currency):  # a balance may be one of points
            return "unclear"
        noun = said & words.THINGS or any(re.search("[^su]s$", word) for word in foreign)
        return "other" if measured or (noun and mention.whole) else "unclear"

    def may_be_a_count(self, mention: Mention) -> bool:
        """A sum of money is seldom said as a small whole number with no currency."""
        return self._money and mention.everyday and words.stems(" ".join(mention.unit)) <= words.SUMS
