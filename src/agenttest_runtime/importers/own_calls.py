"""Finding one of our test calls among a platform's calls, and taking its tool calls from there."""

import asyncio
from bisect import bisect_right
from contextlib import nullcontext, suppress
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import canonical
from agenttest_runtime.definitions.catalogue import catalogue
from agenttest_runtime.definitions.kinds.agent import Platform
from agenttest_runtime.errors import AgentTestError, NotFoundError
from agenttest_runtime.importers.building import Entry, Unfinished, Unreadable, moment, reading
from agenttest_runtime.importers.platforms.base import PlatformClient, connected
from agenttest_runtime.record import now
from agenttest_runtime.store import calls
from agenttest_runtime.text.spoken import normalise

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt

AWAITED = "platform_awaited_since"
PATIENCE = 60.0
POLL = 2.0
HANG_UP_SEEN = timedelta(seconds=10)  # a call that is still going this long after ours ended is another call
CLOCK_SKEW = timedelta(seconds=5)
LEAST_LIKENESS = 0.5
CLEAR_LEAD = 0.05


async def add_platform_tools(attempt: Attempt, platform: Platform) -> None:
    """Raises an `AgentTestError`, and leaves the call's tools alone, unless its record is found beyond doubt."""
    async with connected(attempt.runtime, platform) as client:
        if client.late:
            attempt.call.metadata[AWAITED] = now().isoformat()
            raise _not_yet(client, attempt)
        search = _Search(attempt, client, platform, now())
        try:
            with client.understanding():
                async with asyncio.timeout(PATIENCE):
                    while (theirs := await search.once()) is None:
                        await asyncio.sleep(POLL)
        except TimeoutError:
            raise AgentTestError(
                f"After {PATIENCE:g} s {client.title} had no finished call that matches this one. "
                "Check platform.agent_id, and that the platform keeps transcripts."
            ) from None
    _take_tools(client, theirs, attempt.call)


async def add_late_tools(attempt: Attempt) -> None:
    """Look once more for a stored call whose record was awaited, and store what comes of it."""
    platform, ended = attempt.case.agent.platform, moment(attempt.call.metadata[AWAITED])
    assert platform
    theirs, problem = None, ""
    try:
        async with connected(attempt.runtime, platform) as client:
            with client.understanding():
                if (theirs := await _Search(attempt, client, platform, ended).once()) is None:
                    raise _not_yet(client, attempt)
    except AgentTestError as error:
        problem = str(error)

    def change(call: Call) -> None:
        if theirs is None:
            call.metadata["tools_missing"] = problem
            return
        call.metadata = {key: value for key, value in call.metadata.items() if key not in (AWAITED, "tools_missing")}
        _take_tools(client, theirs, call)
        known = catalogue(attempt.case.bundle)
        if strange := next((made.name for made in call.tool_calls if made.name not in known), None):
            call.tools_complete = False  # it may be a known tool under another name
            call.metadata["tools_missing"] = f"{client.title} shows '{strange}', which is not among the agent's tools."

    attempt.call = await attempt.runtime.stored(calls.replace_call, attempt.call.id, change)


def _not_yet(client: PlatformClient, attempt: Attempt) -> AgentTestError:
    return AgentTestError(
        f"{client.title} has no whole record of this call yet, which takes minutes to days. "
        f"Then run: agenttest grade-again --run-id {attempt.run_id}"
    )


def _take_tools(client: PlatformClient, theirs: Call, call: Call) -> None:
    starts = sorted(turn.start_ms or 0 for turn in call.turns)
    for made in theirs.tool_calls:
        at = theirs.turns[made.turn - 1].end_ms if made.at_ms is None and made.turn else made.at_ms
        made.turn = min(made.turn, len(starts)) if at is None else bisect_right(starts, at)
    call.tool_calls, call.tools_complete = theirs.tool_calls, theirs.tools_complete
    call.metadata["platform_call"] = theirs.external_id
    if not theirs.tools_complete:
        call.metadata["tools_missing"] = f"{client.title}'s record leaves some out. Check its data retention settings."


class _Search:
    def __init__(self, attempt: Attempt, client: PlatformClient, platform: Platform, ended: datetime) -> None:
        self._attempt, self._ours, self._client, self._platform = attempt, attempt.call, client, platform
        self._ended = ended

    async def once(self) -> Call | None:
        return self._choose(await self._records())

    async def _records(self) -> list[Entry]:
        """The calls that began since ours did. The run's attempts share those that have ended."""
        ended: dict[str, Entry] = await self._attempt.scope.shared.get(__name__, lambda: nullcontext({}))
        records = []
        since, until = self._ours.started_at - CLOCK_SKEW, self._ended + CLOCK_SKEW
        async for page in self._client.between(self._platform.agent_id or "", since, until):
            for listed in page:
                with suppress(NotFoundError):
                    records.append(
                        record := listed.record or ended.get(listed.id) or await self._client.call(listed.id)
                    )
                    with suppress(Unreadable), reading(listed.id):
                        self._client.read(record)
                        ended[listed.id] = record
        return records

    def _choose(self, records: list[Entry]) -> Call | None:
        """Our call, or None while it may be still to come."""
        texts = [canonical(record) for record in records]
        named = [record for record, text in zip(records, texts, strict=True) if self._attempt.conversation_id in text]
        number = self._our_number()
        from_us = [record for record, text in zip(records, texts, strict=True) if number and number in text]
        read = []
        for record in named or from_us or records:
            try:
                with reading("The call"):
                    read.append(self._client.read(record))
            except Unfinished as unfinished:
                if unfinished.status == "processing" or now() - self._ended < HANG_UP_SEEN:
                    return None
            except Unreadable:
                if now() - self._ended < HANG_UP_SEEN:  # a transcript can come after the end
                    return None
        if len(named) == len(read) == 1:
            return read[0]
        rated = [(self._likeness(call), call) for call in read if self._in_time(call)]
        best = max((likeness for likeness, _ in rated), default=0)
        if best < LEAST_LIKENESS:
            return None
        rivals = [call for likeness, call in sorted(rated, key=lambda pair: -pair[0]) if likeness > best - CLEAR_LEAD]
        if len({canonical([(m.name, m.arguments, m.error) for m in call.tool_calls]) for call in rivals}) > 1:
            raise AgentTestError(
                f"{len(rivals)} of {self._client.title}'s calls sound like this one, with different tool calls. "
                "Send {{conversation_id}} in a SIP header, or run with concurrency 1."
            )
        return rivals[0]

    def _our_number(self) -> str:
        """Its last digits, which are the same however it is written."""
        case = self._attempt.case
        connection = case.connection.dump()
        ours = (connection.get("trunk") or {}).get("from") or case.test.caller.number or ""
        digits = "".join(
            filter(str.isdigit, connection["number"] if connection.get("direction") == "outbound" else ours)
        )
        return digits[-9:] if len(digits) >= 7 else ""

    def _in_time(self, call: Call) -> bool:
        return self._ours.started_at - CLOCK_SKEW <= call.started_at <= self._ended + CLOCK_SKEW

    def _likeness(self, call: Call) -> float:
        """By the agent's words, which the platform knows exactly, and which differ between repeats of one script."""
        ours, theirs = ([w for _, t in each.said_by("agent") for w in normalise(t.text)] for each in (self._ours, call))
        return SequenceMatcher(None, ours, theirs, autojunk=False).ratio() if ours else 0
