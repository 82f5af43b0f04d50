"""Answering a tool call from a test's stubs."""

import asyncio
from collections import Counter
from typing import Any

from agenttest_runtime.conversation.call import ToolCall
from agenttest_runtime.definitions.tools import Answer, Stub
from agenttest_runtime.grading.check import includes


class Stubs:
    """One conversation's stubs, and its place in each sequence of responses."""

    def __init__(self, stubs: dict[str, Stub]) -> None:
        self._stubs = stubs
        self._calls: Counter[int] = Counter()

    def for_real(self, name: str) -> bool:
        return name in self._stubs and self._stubs[name].call_for_real

    def answers(self, name: str) -> bool:
        return name in self._stubs and self._stubs[name].answers

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolCall:
        """A tool with no stub answers with an empty result."""
        stub = self._stubs.get(name) or Stub()
        answer: Answer = next((when for when in stub.when if includes(arguments, when.arguments)), stub)
        made = ToolCall(name=name, arguments=arguments, mode="stubbed", error=answer.error)
        if answer.responses:
            made.result = answer.responses[min(self._calls[id(answer)], len(answer.responses) - 1)]
            self._calls[id(answer)] += 1
        elif not answer.error:
            made.result = answer.response if answer.given else {}
        if delay := answer.delay or stub.delay:
            await asyncio.sleep(delay)
        return made
