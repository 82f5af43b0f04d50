"""What code can settle of the agent's statements about each fact, and what it must leave to a judge.

A value that equals the truth agrees. One that differs contradicts it only in a plain statement: a clause that has the
fact's name, the value and nothing else of weight. Any other value that could be the fact's is left over.
A number of other things, or in another unit, neither agrees nor contradicts.
"""

import re
from dataclasses import dataclass, field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.text import spoken
from agenttest_runtime.validation import vocabulary as words
from agenttest_runtime.validation.facts import Fact, words_of
from agenttest_runtime.validation.mentions import Clause, Mention, clauses_of


@dataclass
class Statement:
    agrees: bool | None
    """None where code cannot tell."""
    stated: str
    evidence: Evidence


@dataclass
class _Place:
    clause: Clause
    said: frozenset[str]
    asked: frozenset[str]
    """The stems of the caller's last turn."""
    evidence: Evidence
    found: list[tuple[Fact, bool | None, str]] = field(default_factory=list)
    explained: list[Fact] = field(default_factory=list)
    """Facts whose name is here only for a number of something else: "3 items in total"."""

    def plain(self, fact: Fact, beside: frozenset[str] = frozenset()) -> bool:
        rest = self.said - fact.own_words - words.FILLER - words.GENERIC - beside
        return not rest and not self.clause.asks


def statements_in(call: Call, facts: list[Fact]) -> dict[str, list[Statement]]:
    """By label, in the order they were made."""
    found: dict[str, list[Statement]] = {fact.mapping.label: [] for fact in facts}
    asked: frozenset[str] = frozenset()
    for index, turn in enumerate(call.turns):
        if turn.speaker == "caller":
            asked = frozenset(words.stem(token.text) for token in spoken.tokens(turn.text))
            continue
        for clause in clauses_of(turn.text):
            evidence = Evidence(turn=index, quote=clause.text, at_ms=turn.start_ms, end_ms=turn.end_ms)
            place = _Place(clause, frozenset(map(words.stem, clause.words)), asked, evidence)
            for mention in clause.mentions:
                _place_value(place, mention, facts)
            for fact in facts:
                _place_words(place, fact)
            for fact, agrees, stated in place.found:
                found[fact.mapping.label].append(Statement(agrees, stated, evidence))
    for statements in found.values():
        _doubt_several_values(statements)
    return found


def _doubt_several_values(statements: list[Statement]) -> None:
    """Different values under one name may be of different things, such as the two flights of a round trip."""
    values = {each.agrees or " ".join(spoken.normalise(each.stated)) for each in statements if each.agrees is not None}
    for statement in statements if len(values) > 1 else ():
        statement.agrees = statement.agrees or None


def _place_value(place: _Place, mention: Mention, facts: list[Fact]) -> None:
    fits = {fact: fact.fit(mention, place.clause) for fact in facts if fact.could_be(mention)}
    possible = [fact for fact, fit in fits.items() if fit != "other"]
    unit = frozenset(map(words.stem, mention.unit))
    place.explained += [fact for fact, fit in fits.items() if fit == "other" and place.plain(fact, unit)]
    unclear = [fact for fact in possible if fits[fact] == "unclear" or _may_be_a_count(place, mention, fact)]
    named = [fact for fact in possible if fact.named_in(place.said)]
    in_question = [fact for fact in possible if fact.named_in(place.asked)]
    everyday = mention.everyday
    if everyday and not named and mention.text.lower() == "one":  # "one moment"
        return
    alone = [each for each in place.clause.mentions if each.kind == mention.kind] == [mention]
    equal = [fact for fact in (named if named and alone else possible) if fact.agrees(mention)]
    if everyday:
        equal = [fact for fact in equal if fact in named or fact in in_question]
    if equal:
        # With several values in a clause, code cannot tell which is whose.
        clear = place.said.isdisjoint(words.NEGATIONS) and (alone or len(named) < 2) and not _excludes(place, mention)
        place.found += [(fact, True if clear and fact not in unclear else None, mention.text) for fact in equal]
    elif len(named) == 1 and alone and _states(place, mention, named[0]):
        agrees = None if named[0] in unclear or named[0].may_be_anothers(mention) else named[0].agrees(mention)
        place.found.append((named[0], agrees, mention.text))
    else:
        unnamed = [fact for fact in possible if _may_concern(fact, mention, everyday) or fact in in_question]
        place.found += [(fact, None, mention.text) for fact in named or unnamed]


def _states(place: _Place, mention: Mention, fact: Fact) -> bool:
    """Whether the clause says nothing but that the fact has this value."""
    unit = frozenset(map(words.stem, mention.unit))
    if fact.kind == "code" and unit:
        return False
    partial = _followed(place, mention, "an?|of")  # $5 an item, two of the items
    return place.plain(fact, unit & fact.unit.words) and not partial and not _bounds(place, mention)


def _may_be_a_count(place: _Place, mention: Mention, fact: Fact) -> bool:
    """As in "Total bags: 3", "That is 3 in total", or an answer to "How many?"."""
    return fact.unit.may_be_a_count(mention) and (
        not place.plain(fact)
        or words.stem("many") in place.asked
        or _followed(place, mention, "(in )?total|altogether")
    )


def _followed(place: _Place, mention: Mention, pattern: str) -> bool:
    return bool(re.search(rf"{re.escape(mention.text)}\W+(?:{pattern})\b", place.clause.text, re.IGNORECASE))


def _excludes(place: _Place, mention: Mention) -> bool:
    """A total of "over $50" is not $50, and a parcel that comes "after March 21" does not come on it."""
    beyond = rf"\b(?:over|under|above|below|before|after) (?:the |\w+day,? )?{re.escape(mention.text)}"
    return mention.kind != "code" and bool(re.search(beyond, place.clause.text, re.IGNORECASE))


def _bounds(place: _Place, mention: Mention) -> bool:
    """A parcel that comes "by March 21" may come before it."""
    return mention.kind == "date" and "by" in place.said


def _may_concern(fact: Fact, mention: Mention, everyday: bool) -> bool:
    """Whether a value that comes with no name may still be this fact's."""
    if fact.kind == "code":
        return abs(len(str(mention.value)) - len(fact.value)) <= 1
    if fact.kind == "number":
        whole = fact.value == int(fact.value)
        return (fact.money or not whole) and (mention.kind == "money" or (not everyday and "." in mention.text))
    return True


def _place_words(place: _Place, fact: Fact) -> None:
    """Statements with no value that code can read: "early next week", "it is free", a status."""
    clause, named = place.clause, fact.named_in(place.said)
    valued = any(each is fact for each, _, _ in place.found)
    if fact.kind == "text" and _place_text(place, fact):
        return
    if fact.kind == "date" and (valued or named or fact.named_in(place.asked)) and not clause.asks:
        times = place.said & words.TIMES
        if valued:
            times -= {words.stem(words.WEEKDAYS[fact.value.weekday()])}
        clock = f"{fact.value:%H%M}" != "0000" and any(
            mention.kind == "time" and mention.value not in _clock_forms(fact) for mention in clause.mentions
        )
        if times or clock or (not valued and any(word[0].isdecimal() for word in clause.words)):
            place.found.append((fact, None, clause.text))
            return
    if valued or clause.asks or fact in place.explained:
        return
    is_status = "status" in fact.mapping.label.lower() or (fact.kind == "text" and bool(fact.options))
    status_words = is_status and not words.STATUSES.isdisjoint(clause.words) and place.said.isdisjoint(words.NOT_YET)
    asserts = not place.said.isdisjoint(words.ASSERTS) and place.said.isdisjoint(words.OFFERS)
    if status_words or (named and asserts and not place.found) or (fact.kind == "other" and clause.mentions):
        place.found.append((fact, None, clause.text))


def _clock_forms(fact: Fact) -> set[str]:
    hour, minutes = fact.value.hour, f"{fact.value.minute:02}".replace("00", "")
    twelve = f"{(hour - 1) % 12 + 1}{minutes}"
    return {f"{hour}{minutes}", twelve, twelve + ("am" if hour < 12 else "pm")}


def _place_text(place: _Place, fact: Fact) -> bool:
    clause = place.clause
    value = " ".join(words_of(fact.value))
    # SHIPPED_IN_TRANSIT is both "shipped" and "in transit".
    forms = [value, *(value.replace(" in ", "|in ").split("|") if "_" in fact.value else ())]
    for agrees, phrases in ((True, forms), (False, fact.options)):
        for phrase in filter(lambda each: spoken.contains(clause.text, each), phrases):
            own = frozenset(map(words.stem, words_of(phrase)))
            rest = place.said - own
            if clause.asks or (fact.options and not rest.isdisjoint(words.NOT_YET)):
                continue  # "will be delivered" says nothing of the status now
            denied = not rest.isdisjoint(words.NEGATIONS | words.DOUBTS)
            settled = not denied and (agrees or place.plain(fact, own))
            place.found.append((fact, agrees if settled else None, phrase))
            return True
    return False
