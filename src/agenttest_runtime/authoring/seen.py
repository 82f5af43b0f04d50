"""A stored call as material for tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agenttest_runtime.authoring.stand_ins import without_personal_data
from agenttest_runtime.authoring.target import call_inputs, cut
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.grading.evidence import find_quote
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.store.calls import Finished
from agenttest_runtime.store.database import Database


@dataclass
class Seen:
    """A call to learn from."""

    original: Call
    grade: Grade | None = None
    test: Test | None = None
    """The test that it was an attempt at."""

    @cached_property
    def call(self) -> Call:
        """Without personal data, unless a test supplied that data and its checks expect it."""
        return self.original if self.test else without_personal_data(self.original)[0]

    @property
    def failed(self) -> bool:
        return bool(self.grade and self.grade.status == "failed" and self.grade.blame == "agent")

    def verified(self, quote: str) -> str | None:
        """The quote, if those very words are in the call as it is stored."""
        return cut(quote, 300) if find_quote(self.original, quote) and find_quote(self.call, quote) else None

    def telling_words(self) -> Iterator[str]:
        """The turns that a failure points to, and then the caller's."""
        turns, outcomes = self.original.turns, self.grade.outcomes if self.grade else []
        blamed = [e.turn for each in outcomes if each.status == "failed" for e in each.evidence if e.turn is not None]
        for index in [*blamed, *(index for index, _ in self.original.said_by("caller")[:5])]:
            if index < len(turns):
                yield " ".join(turns[index].text.split()[:25])


def recall(database: Database, stored: Finished) -> Seen:
    """An attempt at a test gets that test's call inputs, where an imported call has them: in its metadata."""
    if not stored.place.case_hash:
        return Seen(stored.call, stored.grade)
    test = validate(Test, database.snapshot(stored.place.case_hash)["test"], "test")
    stored.call.metadata |= call_inputs(test)
    return Seen(stored.call, stored.grade, test)
