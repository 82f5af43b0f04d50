"""Suggestions from an agent's setup, its calls, a reviewer's note, or a change that was applied."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agenttest_runtime.authoring.copies import Originals
from agenttest_runtime.authoring.draft import Draft, draft_from
from agenttest_runtime.authoring.gaps import Gap, find_gaps
from agenttest_runtime.authoring.scenario import Scenario, as_test, briefing
from agenttest_runtime.authoring.seen import Seen
from agenttest_runtime.authoring.simulating import as_simulated, own_words
from agenttest_runtime.authoring.suggestion import Source, Suggestion, suggestion_id
from agenttest_runtime.authoring.target import Json, Target, cut, literal
from agenttest_runtime.conversation.transcript import as_data, fenced
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError, ModelError, shorten
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.llm.gateway import MeteredModel
from agenttest_runtime.record import Record

TRANSCRIPT_CHARACTERS = 120_000
NAMES_SHOWN = 200


class Idea(Scenario):
    reason: str = ""
    call_id: str = ""
    quote: str = ""


class Ideas(Record):
    tests: list[Idea]


@dataclass
class Advisor:
    target: Target
    tests: list[Test]
    earlier: list[Suggestion]
    calls: list[Seen]
    """Newest first."""
    can_simulate: bool

    @cached_property
    def _pending(self) -> list[Test]:
        return [validate(Test, each.test, each.id) for each in self.earlier if each.state == "waiting"]

    @cached_property
    def gaps(self) -> list[Gap]:
        return find_gaps(self.target, [*self.tests, *self._pending])

    def from_coverage(self) -> Iterator[Suggestion]:
        """Failed calls first, then gaps. A real call that shows a gap gives its test the caller's words."""
        originals = Originals([*self.tests, *self._pending])
        for seen in self.calls:
            if seen.failed and seen.grade and (draft := self._draft(seen)):
                reason = f"This call failed: {shorten(seen.grade.reason, 300)}"
                test = _without_expectations(draft.test) | _what_failed(seen, seen.grade)
                for each in self._suggest("recommended", reason, test, ["failed", seen.call.id], seen):
                    if originals.admit(validate(Test, each.test, each.id)):
                        yield each
        for gap in self.gaps:
            showing = [seen for seen in self.calls if not seen.failed and gap.shown_by(seen.original)]
            if shown := max(showing, key=lambda seen: bool(gap.example(seen.original)), default=None):
                draft, expects = self._draft(shown), gap.expects | gap.example(shown.call)
            if shown and draft:
                stubs = draft.test.get("tools", {}) | expects.get("tools", {})
                test = _without_expectations(draft.test) | expects | {"name": cut(gap.name, 120), "tools": stubs}
                if found := list(self._suggest("recommended", gap.reason, test, [gap.name], shown)):
                    yield from found
                    continue
            caller: Json = {"script": gap.script}
            if self.can_simulate and all(isinstance(step, str) for step in gap.script):
                caller = {"persona": cut(" ".join(gap.script[:-1]), 4000), "goal": cut(gap.script[0], 1000)}
            reason = f"{gap.reason} No recent call shows it, so give the caller realistic words before you rely on it."
            test = {"name": cut(gap.name, 120), "caller": caller, **gap.expects}
            yield from self._suggest("recommended", reason, test, [gap.name])

    def from_note(self, source: Source, note: str) -> Iterator[Suggestion]:
        """The call again, judged by the note: word for word, and then with a caller who words it afresh."""
        lead = "A reviewer noted" if source == "coaching" else "Guards an applied change"
        reason = f"{lead}: {shorten(note, 400)}"
        criterion = literal(f"The agent behaves as this asks: {note}", 500)
        expects = {"name": literal(shorten(note, 80), 120), "criteria": [criterion]}
        if not self.calls:
            goal = literal(f"Bring about a situation in which this change to the agent matters: {note}", 1000)
            yield from self._suggest(source, reason, {**expects, "caller": {"goal": goal}}, [source, note])
        for seen in self.calls[:1]:
            draft = draft_from(seen.call, self.target)
            test = _without_expectations(draft.test) | expects
            yield from self._suggest(source, reason, test, [source, note, seen.call.id], seen)
            if self.can_simulate and source == "coaching":
                test = as_simulated(test, *own_words(draft.moves)) | {"name": f"{test['name']} (simulated caller)"}
                yield from self._suggest(source, reason, test, [source, note, seen.call.id, "simulated"], seen)

    async def from_model(self, model: MeteredModel, source: Source, most: int, note: str = "") -> list[Suggestion]:
        request = await asyncio.to_thread(self._request, most, note)
        ideas = (await model.ask(Ideas, briefing(f"author_{source}", self.target), request)).tests
        # A note asks for a test of its own, even where the caller's words are those of another.
        originals = Originals([] if note else [*self.tests, *self._pending])
        by_id = {seen.original.id: seen for seen in self.calls}
        found: list[Suggestion] = []
        refusals = []
        for idea in ideas:
            try:
                test = as_test(idea, self.target)
            except DefinitionError as error:
                refusals.append(str(error))
                continue
            if originals.admit(test):
                seen = self.calls[0] if note and self.calls else by_id.get(idea.call_id)
                reason = cut(idea.reason, 500) or cut(note, 500) or test.name
                about = [test.caller.dump(), sorted(test.tools), note]
                found += self._suggest(source, reason, test.dump(), about, seen, idea.quote)
        if refusals and len(refusals) == len(ideas):
            raise ModelError(f"None of the tests that {model.name} wrote is valid. {refusals[0]} Try again.")
        return found

    def tokens(self) -> int:
        """About how many a request to the model uses."""
        said = min(TRANSCRIPT_CHARACTERS, sum(len(as_data(seen.original)) for seen in self.calls))
        return (said + len(briefing("author_recommended", self.target))) // 4 + 3000

    def _request(self, most: int, note: str) -> str:
        share = TRANSCRIPT_CHARACTERS // max(1, len(self.calls))
        taken = [*(test.name for test in self.tests), *(each.name for each in self.earlier)]
        task = {"note": note} if note else {"gaps": [gap.reason for gap in self.gaps[:40]]}
        parts = [f"<task>\n{fenced({'most_tests': most, **task, 'existing_tests': taken[-NAMES_SHOWN:]})}\n</task>"]
        for seen in self.calls:
            about = {"call_id": seen.call.id, "failed": seen.failed}
            parts.append(f"<call>\n{fenced(about)}\n{as_data(seen.call)[:share]}\n</call>")
        return "\n\n".join(parts)

    def _draft(self, seen: Seen) -> Draft | None:
        try:
            return draft_from(seen.call, self.target)
        except DefinitionError:
            return None

    def _suggest(
        self,
        source: Source,
        reason: str,
        data: Json,
        about: list[Any],
        seen: Seen | None = None,
        quote: str | None = None,
    ) -> Iterator[Suggestion]:
        """A suggestion, unless it was made before or no connection of the agent's could run it."""
        identity = suggestion_id(self.target.name, *about)
        test = validate(Test, {key: value for key, value in data.items() if value}, "suggestion")
        if identity in {each.id for each in self.earlier} or not (runs_on := self.target.best_for(test)):
            return
        if runs_on.via != self.target.via:
            reason += f" Run it with via={runs_on.via}."
        suggestion = Suggestion(id=identity, name=test.name, source=source, reason=reason, test=test.dump())
        if seen:
            suggestion.call_id = seen.original.id
            quotes = seen.telling_words() if quote is None else [quote]
            suggestion.quote = next(filter(None, map(seen.verified, quotes)), None)
        yield suggestion


def _without_expectations(test: Json) -> Json:
    """What the agent did in a call is not what a test of its mistake should expect."""
    return {key: value for key, value in test.items() if key not in ("checks", "criteria", "expects_transfer")}


def _what_failed(seen: Seen, grade: Grade) -> Json:
    if seen.test:
        kept = {key: value for key, value in seen.test.dump().items() if key in ("checks", "criteria", "gate")}
        return {**kept, "name": cut(f"As it failed: {seen.test.name}", 120)}
    faults = [f"{each.name}: {each.reason}" for each in grade.outcomes if each.status == "failed"] or [grade.reason]
    return {"criteria": [literal(f"The agent does not repeat this fault: {fault}", 500) for fault in faults[:5]]}
