"""An agent's tests."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from agenttest_runtime.definitions.workspace import slug
from agenttest_runtime.record import Record, time_of
from agenttest_runtime.runs.badges import Badge, Standing, standing
from agenttest_sdk.operation import CHANGES, READS, Operations, operation
from agenttest_sdk.operations.definitions import Written, save
from agenttest_sdk.surface import Cursor, Limit, offset_of, one_page

Version = Annotated[str | None, Field(description="draft (the default), published, or a number.")]

_TEST_FORMAT = """\
{name, tags, repeat, caller: {script: ["text", {keypad: "12#"}], persona, goal, max_turns, number, contact, memory}, \
variables, tools: {NAME: {response | responses | error | when: [{arguments, response}] | delay | call_for_real}}, \
checks: [{type, ...}], criteria: ["graded by a judge"]}. With a goal, a simulated caller follows the script. \
Check types: calls_tool {tool, arguments, times}, never_calls_tool {tool}, calls_tools_in_order {tools}, \
ends_with_disposition {disposition}, agent_ends_conversation {expected}, reply_contains {text | regex, none}, \
finishes_within_turns {turns}, sets_variable {variable, value}, metric {metric}. In full: agenttest://schemas/test"""


class TestResult(Record):
    __test__ = False

    via: str
    variant: str | None = None
    status: str
    passed: int
    repeat: int
    run_id: str
    run_at: datetime


class TestInfo(Record):
    __test__ = False

    id: str
    name: str | None = None
    status: str = Field(description="The worst of its newest results, or `stale` or `not_run`.")
    tags: list[str] = []
    made_by: str | None = None
    problem: str | None = None
    results: list[TestResult] = []


class TestList(Record):
    __test__ = False

    agent: str
    version: str
    badge: Badge
    tests: list[TestInfo] = []
    next_cursor: str | None = None


_ORDER = ("failed", "error", "invalid", "incomplete", "stale", "not_run", "passed")


class TestOperations(Operations):
    __test__ = False

    @operation(READS)
    async def list_tests(
        self, agent: str, version: Version = None, tag: str | None = None, limit: Limit = None, cursor: Cursor = None
    ) -> TestList:
        """List an agent's tests with their newest results, failures first."""
        stands = await self.runtime.stored(standing, self.workspace, agent, version)
        names = [n for n, t in stands.tests.items() if tag is None or (t.value and t.value.has_tag(tag))]
        names.sort(key=lambda name: _ORDER.index(stands.statuses[name]))
        listing, start = TestList(agent=agent, version=stands.version, badge=stands.badge), offset_of(cursor)
        listing.tests, more = one_page(_infos(stands, names[start:]), limit, listing)
        listing.next_cursor = str(start + len(listing.tests)) if more else None
        return listing

    @operation(CHANGES)
    async def write_test(
        self,
        agent: str,
        test: Annotated[dict[str, Any], Field(description=_TEST_FORMAT)],
        id: Annotated[str | None, Field(description="The file's stem. By default the name as a slug.")] = None,
        overwrite: bool = False,
    ) -> Written:
        """Save a test. Tools are stubbed unless call_for_real is set. Prefer checks to criteria. Then run_suite."""
        name = id or slug(str(test.get("name", "")))
        return await asyncio.to_thread(save, self.workspace, "test", agent, name, test, overwrite)


def _infos(stands: Standing, names: list[str]) -> Iterator[TestInfo]:
    for name in names:
        loaded = stands.tests[name]
        info = TestInfo(id=name, status=stands.statuses[name], problem=loaded.problem or None)
        if loaded.value:
            info.name, info.tags, info.made_by = loaded.value.name, loaded.value.tags, loaded.value.made_by
        worst_first = sorted(stands.results.get(name, ()), key=lambda row: _ORDER.index(row[4]))
        info.results = [
            TestResult(
                via=via,
                variant=variant or None,
                status=status,
                passed=passed,
                repeat=repeat,
                run_id=run_id,
                run_at=time_of(run_id),
            )
            for _, _, via, variant, status, passed, repeat, run_id in worst_first[:20]
        ]
        yield info
