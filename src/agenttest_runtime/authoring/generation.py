"""Writing many scenarios from requirements. Each is saved only if it is cited, valid and new."""

import asyncio
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from agenttest_runtime.authoring.categories import CALLERS, CATEGORIES
from agenttest_runtime.authoring.copies import Originals
from agenttest_runtime.authoring.passages import Passage, passages_of, setup_documents
from agenttest_runtime.authoring.scenario import Scenario, as_test, briefing
from agenttest_runtime.authoring.sources.document import Document
from agenttest_runtime.authoring.sources.reading import Sources
from agenttest_runtime.authoring.target import Target, literal, save_new
from agenttest_runtime.authoring.work import advance
from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import DefinitionError, ModelError, shorten
from agenttest_runtime.llm.gateway import MeteredModel
from agenttest_runtime.record import Record
from agenttest_runtime.runtime import Runtime

BATCH = 5
AT_ONCE = 20
PASSAGES_A_REQUEST = 8
ROUNDS = 6
NAMES_SHOWN = 120
TAG = "generated"


class Cited(Scenario):
    requirement: str = ""
    category: str = Field(default="", description="The key of the entry in `categories` that it was written for.")


class Batch(Record):
    scenarios: list[Cited]


def expected_tokens(target: Target, count: int) -> int:
    """A rough count, with full passages and a quarter of the scenarios dropped."""
    return math.ceil(1.25 * count / BATCH) * (len(briefing("author_generate", target)) // 4 + 6000)


@dataclass
class Generation:
    runtime: Runtime
    target: Target
    model: MeteredModel
    sources: Sources
    wanted: int
    categories: list[str]
    focus: str | None

    _stage: str = "Reading the sources"
    _passages: list[Passage] = field(default_factory=list)
    _read: set[Passage] = field(default_factory=set)
    _names: list[str] = field(default_factory=list)
    _written: list[str] = field(default_factory=list)
    _by_category: Counter[str] = field(default_factory=Counter)
    _dropped: Counter[str] = field(default_factory=Counter)
    _mistakes: dict[str, None] = field(default_factory=dict)
    _originals: Originals = field(default_factory=Originals)
    _saving: asyncio.Lock = field(default_factory=asyncio.Lock)
    _requests: int = 0
    _status: str = ""

    def progress(self) -> dict[str, Any]:
        return {
            **({"status": self._status} if self._status else {}),
            "stage": self._stage,
            "written": len(self._written),
            "tag": TAG,
            "by_category": dict(self._by_category),
            "dropped": dict(self._dropped),
            "passages": len(self._passages),
            "passages_read": len(self._read),
            "newest": self._written[-5:],
            "usage": self.model.usage.model_dump(),
        }

    async def run(self, run_id: str) -> None:
        await asyncio.to_thread(self._prepare, await self.sources.read(self.runtime))
        self._stage = "Writing scenarios"
        barren = 0
        for _ in range(ROUNDS):
            before, failures = len(self._written), await self._round(run_id)
            barren += len(self._written) == before
            if barren == 2 or len(self._written) == self.wanted:
                break
        if failures and not self._read:
            raise failures[0]
        short = len(self._written) < self.wanted
        self._status = "incomplete" if short else "passed"
        self._stage = f"Wrote {len(self._written)} of {self.wanted} tests, which have not been run."
        if short:
            why = str(failures[0]) if failures else next(reversed(self._mistakes), "The model wrote too few.")
            self._stage += f" {why} Add documents or a focus, and ask again for the rest."

    def _prepare(self, documents: list[Document]) -> None:
        self._passages = passages_of([*setup_documents(self.target.bundle), *documents])
        if not self._passages:
            raise DefinitionError(f"{self.target.name} has no prompt to write tests from. Pass paths or urls.")
        tests = [each.value for each in self.runtime.workspace.read_all(Test, self.target.name).values() if each.value]
        self._names, self._originals = [test.name for test in tests], Originals(tests)

    async def _round(self, run_id: str) -> list[ModelError]:
        """Ask for all that is missing, in the categories that have the fewest. Returns the requests' failures."""
        planned, slots = Counter(self._by_category), []
        for _ in range(self.wanted - len(self._written)):
            slots.append(category := min(self.categories, key=planned.__getitem__))
            planned[category] += 1
        batches = [slots[start : start + BATCH] for start in range(0, len(slots), BATCH)]
        unread = [each for each in self._passages if each not in self._read] or self._passages
        limit, failures = asyncio.Semaphore(AT_ONCE), []

        async def write(categories: list[str], passages: list[Passage]) -> None:
            try:
                async with limit:
                    batch = await self._ask(categories, passages)
            except ModelError as error:
                failures.append(error)
                return
            async with self._saving:
                await asyncio.to_thread(self._keep, batch.scenarios, categories, passages)
                await self.runtime.stored(advance, run_id, len(self._written))

        async with asyncio.TaskGroup() as group:
            for index, categories in enumerate(batches):
                group.create_task(write(categories, _share(unread, index, len(batches))))
        return failures

    async def _ask(self, categories: list[str], passages: list[Passage]) -> Batch:
        self._requests += 1
        task = {
            "categories": [{category: CATEGORIES[category]} for category in categories],
            "callers": CALLERS[self._requests % len(CALLERS)],
            "focus": self.focus,
            "existing_tests": self._names[-NAMES_SHOWN:],
            "mistakes": list(self._mistakes)[-5:],
        }
        shown = "\n".join(fenced({"source": each.source, "text": each.text}) for each in passages)
        text = f"<task>\n{fenced(task)}\n</task>\n\n<passages>\n{shown}\n</passages>"
        batch = await self.model.ask(Batch, briefing("author_generate", self.target), text)
        self._read.update(passages)
        return batch

    def _keep(self, scenarios: list[Cited], categories: list[str], passages: list[Passage]) -> None:
        for scenario, asked in zip(scenarios, categories, strict=False):
            cited = next((each for each in passages if each.states(scenario.requirement)), None)
            if cited is None:
                self._drop("not_cited", "A scenario's requirement was not in the passages.")
                continue
            category = scenario.category if scenario.category in self.categories else asked
            covers = literal(f'{shorten(cited.source)}: "{shorten(scenario.requirement, 700)}"', 1000)
            try:
                test = as_test(scenario, self.target, tags=[TAG, category], covers=covers, made_by="assistant")
            except DefinitionError as error:
                self._drop("invalid", shorten(str(error), 300))
                continue
            if not self._originals.admit(test):
                self._drop("near_copy", "A scenario was a near copy of another test.")
                continue
            masked = Test.model_validate(self.runtime.secrets.mask_json(test.dump()))
            self._written.append(save_new(self.runtime.workspace, self.target.name, masked))
            self._names.append(test.name)
            self._by_category[category] += 1

    def _drop(self, kind: str, why: str) -> None:
        self._dropped[kind] += 1
        self._mistakes.pop(why, None)
        self._mistakes[why] = None


def _share(passages: list[Passage], index: int, requests: int) -> list[Passage]:
    """One request's part of the passages. Where they are too many, it is sampled evenly."""
    start = index * len(passages) // requests
    part = passages[start : max(start + 1, (index + 1) * len(passages) // requests)]
    return part[:: math.ceil(len(part) / PASSAGES_A_REQUEST)]
