"""Which conversation a tool call belongs to, and its record on that conversation's call."""

import asyncio
import re
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from agenttest_runtime.conversation.call import ToolCall, Trouble
from agenttest_runtime.definitions.base import canonical
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.llm.base import ToolSchema
from agenttest_runtime.record import now
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.runs.stubs import Stubs
from agenttest_runtime.runs.validity import tools_named

ENDED_REMEMBERED = 10_000
MOST_CALLS = 1000


class Unmatched(AgentTestError):
    """No running test owns this tool call."""


@dataclass(frozen=True)
class Origin:
    """What a tool call says of where it comes from."""

    conversation_id: str | None = None
    caller_number: str | None = None


def _digits(number: str) -> str:
    """The national part, so that +15555550123 and (555) 555-0123 are one number."""
    return re.sub(r"\D", "", number.partition("@")[0])[-10:]


class Conversation:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.call = attempt, attempt.call
        self.stubs = Stubs(attempt.case.test.tools)
        self.made: list[ToolCall] = []
        self.stray: str | None = None
        """A call that came while this was running, and that may have been its own."""
        trunk = attempt.case.connection.dump().get("trunk")
        number = attempt.case.test.caller.number or (trunk.get("from") if isinstance(trunk, dict) else None)
        self.number = _digits(number or "")

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolCall:
        if len(self.made) == MOST_CALLS:
            reason = f"The agent made over {MOST_CALLS:,} tool calls in one conversation. See what makes it loop."
            self.call.trouble = Trouble(blame="agent", reason=reason)
            raise Unmatched(reason)
        # Recorded as it arrives, since the agent may give up on a slow stub.
        made = ToolCall(name=name, arguments=arguments, mode="stubbed", turn=len(self.call.turns), at_ms=self._now_ms())
        self.made.append(made)
        self.call.tool_calls.append(made)
        started = time.monotonic()
        answered = await self.stubs.answer(name, arguments)
        made.result, made.error = answered.result, answered.error
        made.duration_ms = round((time.monotonic() - started) * 1000)
        return made

    def settle(self) -> None:
        """Complete the call's record once the conversation is over."""
        call = self.call
        ours, unreported = set(map(id, self.made)), Counter(made.name for made in self.made)
        exact = Counter((made.name, canonical(made.arguments)) for made in self.made)
        others = [made for made in call.tool_calls if id(made) not in ours]
        # A call that the agent also reported in its reply is one call, even if it spells the arguments another way.
        others.sort(key=lambda made: not exact[made.name, canonical(made.arguments)])
        for made in others:
            if unreported[made.name]:
                unreported[made.name] -= 1
            else:
                ours.add(id(made))
        call.tool_calls = [made for made in call.tool_calls if id(made) in ours]
        call.tools_complete = self.stray is None
        if self.stray:
            call.metadata["tools_missing"] = self.stray
            if not self.made:
                call.trouble = call.trouble or Trouble(blame="test", reason=self.stray)
        case = self.attempt.case
        unused = case.test.tools.keys() - {made.name for made in self.made}
        for made in () if case.connection.live_tools else others:
            if made.name in unused and made.error is None:
                reason = (
                    f"The agent reported a call of {made.name} that never reached its stub, so it may have run for "
                    "real. Point that tool at the stub server."
                )
                call.touched_real, call.trouble = True, call.trouble or Trouble(blame="test", reason=reason)

    def _now_ms(self) -> int:
        return round((now() - self.call.started_at).total_seconds() * 1000)


class Switchboard:
    def __init__(self) -> None:
        self._live: dict[str, Conversation] = {}
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._numbers: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def holding(self, attempt: Attempt) -> AsyncIterator[None]:
        """Conversations that only their number can tell apart take turns with it."""
        conversation, key = Conversation(attempt), attempt.conversation_id
        passed_on = attempt.case.connection.model_dump_json()
        by_number = attempt.case.abilities.audio or "caller_number" in passed_on
        exclusive = conversation.number and by_number and not re.search(r"\{\{\s*(conversation_id|stub_url)", passed_on)
        async with self._numbers[conversation.number] if exclusive else nullcontext():
            attempt.call.started_at = now()
            self._live[key] = conversation
            try:
                yield
            finally:
                del self._live[key]
                self._ended[key] = None
                if len(self._ended) > ENDED_REMEMBERED:
                    self._ended.popitem(last=False)
                conversation.settle()

    async def answer(self, origin: Origin, name: str, arguments: dict[str, Any]) -> ToolCall:
        owners = self._owners(origin)
        if len(owners) == 1:
            return await owners[0].answer(name, arguments)
        if origin.conversation_id in self._ended:
            raise Unmatched(f"The conversation {origin.conversation_id} has ended.")
        if owners:
            why = f"{len(owners)} running tests have the caller's number. Give each its own caller.number"
        else:
            given = origin.conversation_id or origin.caller_number
            why = f"No running test is '{shorten(given, 60)}'" if given else "It names no conversation"
            why += ". Have the agent pass on {{conversation_id}} as X-Conversation-Id, or the number as X-Caller-Number"
        raise self.stray(origin, f"a call of {name}", why)

    def stray(self, origin: Origin, what: str, why: str) -> Unmatched:
        """Tell the conversations that a call may have come from, none of which can now claim to have seen all."""
        reason = f"The stub server could not match {shorten(what, 120)} to a test. {why}."
        if origin.conversation_id not in self._ended:
            for conversation in self._owners(origin) or self._live.values():
                conversation.stray = conversation.stray or reason
        return Unmatched(reason)

    def tools(self, origin: Origin) -> list[ToolSchema]:
        """As agent.yaml declares them, so that a stub never changes what the agent's model is shown."""
        cases = [each.attempt.case for each in self._owners(origin) or self._live.values()]
        tools = {name: ToolSchema(name, "", {"type": "object"}) for case in cases for name in tools_named(case.test)}
        for tool in (tool for case in cases for tool in case.agent.tools):
            tools[tool.name] = ToolSchema(tool.name, tool.description, {"type": "object", **tool.parameters})
        return list(tools.values())

    def _owners(self, origin: Origin) -> list[Conversation]:
        if origin.conversation_id in self._live:
            return [self._live[origin.conversation_id]]
        number = _digits(origin.caller_number or "")
        if not number or origin.conversation_id in self._ended:
            return []
        return [conversation for conversation in self._live.values() if conversation.number == number]
