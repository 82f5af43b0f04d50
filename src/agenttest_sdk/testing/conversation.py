"""A conversation that a Python test drives turn by turn."""

import asyncio
from contextlib import ExitStack
from typing import Any

import pytest

from agenttest_runtime.authoring.playground import Talk, begin, talks_of
from agenttest_runtime.conversation.call import Call, ToolCall
from agenttest_runtime.conversation.transcript import as_lines
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.grading.grade import grade_call
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.reports.shown import shown
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import resolve_case
from agenttest_runtime.runs.validity import case_problems
from agenttest_runtime.store.calls import Finished, Place
from agenttest_sdk.client import AgentTest
from agenttest_sdk.testing.clients import refuse_to_dial

_ANY_CHECK = {"type": "finishes_within_turns", "turns": 1}


class Conversation:
    """A broken line, and an expectation that is not met or cannot be checked, each fail the test."""

    def __init__(self, client: AgentTest, case: Case) -> None:
        self._client, self._case = client, case
        self._refuse_unusable(self._case_with(checks=[_ANY_CHECK]))
        self._talk: Talk = client._wait_for(begin(client.runtime.scope(), case))
        self._reported = False
        self.greeting = ""
        """What the agent said first, if it did."""

    @property
    def call(self) -> Call:
        """The record so far: turns, tool calls, variables and disposition."""
        return self._talk.call

    @property
    def ended(self) -> bool:
        return self._talk.state == "ended"

    def say(self, text: str, *, files: list[str] | None = None) -> str:
        """Send a message, and return all that the agent says in answer."""
        __tracebackhide__ = True
        return self._take(validate(Step, {"say": text, "files": files}, "say"))

    def press(self, keys: str) -> str:
        __tracebackhide__ = True
        return self._take(validate(Step, {"keypad": keys}, "press"))

    def calls_to(self, tool: str) -> list[ToolCall]:
        """To assert that there were none, use `expect`, which knows whether every call was seen."""
        return [made for made in self.call.tool_calls if made.name == tool]

    def expect(self, *expectations: dict[str, Any] | str, **keys: Any) -> Grade:
        """End the conversation and grade it. A dict is a check and text is a criterion; `keys` are a test's others."""
        __tracebackhide__ = True
        checks = [each for each in expectations if not isinstance(each, str)]
        case = self._case_with(checks=checks, criteria=[each for each in expectations if isinstance(each, str)], **keys)
        self._refuse_unusable(case)
        self.end()

        async def graded() -> Grade:
            async with self._client.runtime.scope() as scope:
                return await grade_call(self.call, case, scope)

        grade = self._client._wait_for(graded())
        if grade.status != "passed":
            self._fail(f"{grade.status} ({grade.blame}): {grade.reason}")
        return grade

    def end(self) -> None:
        __tracebackhide__ = True
        self._wait(None if self.ended else Step(hang_up=True), to_the_end=True)

    def _take(self, step: Step) -> str:
        __tracebackhide__ = True
        if self.ended:
            self._fail(f"The conversation is over ({self.call.end_reason}), so nothing more can be said.")
        needs = self._case_with(checks=[_ANY_CHECK])
        self._refuse_unusable(needs.changed(test=needs.test.changed(caller=needs.test.caller.changed(script=[step]))))
        return self._wait(step)

    def _wait(self, step: Step | None, *, to_the_end: bool = False) -> str:
        __tracebackhide__ = True
        talk, before = self._talk, len(self.call.turns) if step else 0

        async def settled() -> None:
            if step:
                talk.give(step)
            await talk.settle(None)
            while to_the_end and not self.ended:
                await asyncio.sleep(0)
                await talk.settle(None)
            if self.ended:
                (await talks_of(self._client.runtime)).pop(self.call.id, None)

        self._client._wait_for(settled())
        if (trouble := self.call.trouble) and not self._reported:
            self._reported = True
            self._fail(f"error ({trouble.blame}): {trouble.reason}")
        return "\n".join(turn.text for turn in self.call.turns[before:] if turn.speaker == "agent")

    def _case_with(self, **keys: Any) -> Case:
        case = self._case.changed(test=validate(Test, self._case.test.dump() | keys, "expect"))
        return resolve_case(case, Suite(), self._client.workspace)[0]

    def _refuse_unusable(self, case: Case) -> None:
        async def of_connection() -> list[str]:
            async with self._client.runtime.scope() as scope:
                return await case.connection.problems(case, scope)

        if problems := case_problems(case) or self._client._wait_for(of_connection()):
            raise DefinitionError(" ".join(problems[:3]))

    def _fail(self, why: str) -> None:
        """It ends up in CI's logs, so it is masked like a report. Secrets go first, while they are still whole."""
        __tracebackhide__ = True
        secrets = self._client.runtime.secrets
        call = Call.model_validate(secrets.mask_json(self.call.model_dump(mode="json")))
        each = shown(Finished(call, Grade(reason=secrets.mask(why)), Place(self._case.agent_name)))
        pytest.fail(f"{each.grade.reason}\n{as_lines(each.call)}")


class Conversations:
    def __init__(self, client: AgentTest, config: pytest.Config) -> None:
        self._client, self._config = client, config
        self._opened: list[Conversation] = []

    def __call__(
        self, agent: str, *, via: str | None = None, caller: dict[str, Any] | None = None, **keys: Any
    ) -> Conversation:
        """`caller` and `keys` are as in a test's file: `tools`, `variables`, `profile`, `caller={"number": ...}`."""
        __tracebackhide__ = True
        workspace = self._client.workspace
        bundle = workspace.bundle(agent)
        test = validate(
            Test, {"name": "Python test", "caller": {"script": ["Hello"], **(caller or {})}, **keys}, "converse"
        )
        if test.checks or test.criteria:
            raise DefinitionError("Checks and criteria go to `expect`, which grades them.")
        if {"script", "goal"} & (caller or {}).keys():
            raise DefinitionError("Here you are the caller: send each line with `say`, and keys with `press`.")
        via = via or self._config.getoption("agenttest_via") or bundle.agent.vias[0]
        case = resolve_case(
            Case(agent_name=agent, bundle=bundle, test_id="python", test=test, via=via), Suite(), workspace
        )[0]
        refuse_to_dial(self._config, case)
        self._opened.append(conversation := Conversation(self._client, case))
        conversation.greeting = conversation._wait(None)
        return conversation

    def end_all(self) -> None:
        with ExitStack() as ending:
            for conversation in self._opened:
                ending.callback(conversation.end)
