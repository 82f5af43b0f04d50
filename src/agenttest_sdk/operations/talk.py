"""The playground."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from agenttest_runtime.conversation.call import EndReason, ToolCall, Trouble
from agenttest_runtime.conversation.transcript import Entry, describe
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.record import Record
from agenttest_sdk.operation import REACHES_OUT, Operations, operation
from agenttest_sdk.surface import patience, size_of, surface

if TYPE_CHECKING:
    from agenttest_runtime.authoring.playground import Talk
    from agenttest_runtime.runs.job import Case

LONGEST_CHAT = 7200

_BORROWED = ("number", "contact", "memory", "voice", "noise")
_NEXT_STEP = {
    "your_turn": "Call talk with this call_id and say, keypad or end.",
    "wants_keys": "The agent is waiting for keys. Call talk with this call_id and keypad.",
    "agent_busy": "The agent has not finished. Call talk with only this call_id for the rest.",
    "ended": "make_test_from_call turns this call_id into a test.",
}


class Happened(Record):
    by: Literal["agent", "caller", "tool"]
    text: str
    mode: str | None = Field(default=None, description="For a tool: stubbed, real, built_in or observed.")


class TalkReply(Record):
    call_id: str
    state: Literal["your_turn", "wants_keys", "agent_busy", "ended"]
    events: list[Happened] = Field(description="What happened since the last reply.")
    keys_prompt: str | None = None
    via: str
    tools_stubbed: bool = Field(description="False where a deployed agent runs its own tools.")
    end_reason: EndReason | None = None
    disposition: str | None = None
    trouble: Trouble | None = None
    next_step: str


class TalkOperations(Operations):
    @operation(REACHES_OUT)
    async def talk(
        self,
        agent: str | None = None,
        say: str | None = None,
        call_id: Annotated[str | None, Field(description="Continues that conversation.")] = None,
        keypad: str | None = None,
        end: Annotated[bool, Field(description="Hang up after this turn.")] = False,
        tools: Annotated[dict[str, Any] | None, Field(description="Stubs, as in write_test.")] = None,
        test: Annotated[str | None, Field(description="Borrow this test's stubs and call inputs.")] = None,
        via: str | None = None,
        version: str | None = None,
    ) -> TalkReply:
        """Play the caller, one turn a call, with tools stubbed. Start with agent, and go on with call_id.

        make_test_from_call then turns the conversation into a test.
        """
        from agenttest_runtime.authoring.playground import talks_of

        given = [("say", say), ("keypad", keypad), ("hang_up", end or None)]
        steps = [validate(Step, {kind: value}, "talk") for kind, value in given if value is not None]
        talks = await talks_of(self.runtime)
        if call_id is None:
            if agent is None:
                raise DefinitionError("Pass agent to start a conversation, or call_id to continue one.")
            talk = await self._begin_talk(agent, steps, tools, test, via, version)
        elif call_id not in talks:
            raise NotFoundError(f"'{call_id[:60]}' is not an open conversation. Pass only agent to start another.")
        else:
            talk = talks[call_id]
            if (
                tools
                or test
                or version
                or via not in (None, talk.case.via)
                or agent not in (None, talk.case.agent_name)
            ):
                raise DefinitionError(
                    "agent, tools, test, via and version are set at the start. Start another to change."
                )
            if keypad:
                _require_usable(talk.case, steps)
        if talk.state != "ended":
            for step in steps:
                talk.give(step)
        await talk.settle(patience(None))
        if talk.state == "ended":
            talks.pop(talk.call.id, None)
        return TalkReply.model_validate(self.runtime.secrets.mask_json(_reply(talk).model_dump()))

    async def _begin_talk(
        self,
        agent: str,
        steps: list[Step],
        tools: dict[str, Any] | None,
        test: str | None,
        via: str | None,
        version: str | None,
    ) -> Talk:
        from agenttest_runtime.authoring.playground import begin
        from agenttest_runtime.authoring.target import Target, probe
        from agenttest_runtime.runs import plan

        target = await asyncio.to_thread(Target.of, self.workspace, agent, via, version)
        borrowed = self.workspace.read(Test, agent, test).dump() if test else {}
        known = {k: v for k, v in borrowed.get("caller", {}).items() if k in _BORROWED}
        setting = probe(
            caller={"script": ["Hello"], **known, **({} if target.can.audio else {"max_duration": LONGEST_CHAT})},
            tools=borrowed.get("tools", {}) | (tools or {}),
            **{key: borrowed[key] for key in ("variables", "profile") if key in borrowed},
        )
        case = plan.resolve_case(target.case(setting), Suite(), self.workspace)[0]
        _require_usable(case, steps)
        entries = [plan.Entry("talk", "", case)]
        one_call = plan.Plan(plan.RunRequest(agent=agent), version or "", case.bundle, case.via, 1, entries=entries)
        scope = self.runtime.scope()
        try:
            if problems := await case.connection.problems(case, scope):
                raise DefinitionError(" ".join(problems[:3]))
            await self._require_approval(f"Talk to {agent}", one_call.needs(), one_call.fingerprint)
            return await begin(scope, case)
        except BaseException:
            await scope.shared.aclose()
            raise


def _require_usable(case: Case, steps: list[Step]) -> None:
    from agenttest_runtime.runs.validity import case_problems

    test = case.test.changed(caller=case.test.caller.changed(script=steps))
    if problems := case_problems(case.changed(test=test)):
        raise DefinitionError(" ".join(problems[:3]))


def _reply(talk: Talk) -> TalkReply:
    call, news, room = talk.call, talk.news(), surface().reply_bytes
    events = [_happened(entry) for entry in news]
    if room:
        _shorten(events, room - 1500)
    ended = talk.state == "ended"
    return TalkReply(
        call_id=call.id,
        state=talk.state,
        events=events,
        keys_prompt=talk.asked[:500] if talk.asked else None,
        via=talk.case.via,
        tools_stubbed=talk.case.abilities.stubs_tools,
        end_reason=call.end_reason if ended else None,
        disposition=call.disposition,
        trouble=call.trouble,
        next_step=_NEXT_STEP[talk.state],
    )


def _happened(entry: Entry) -> Happened:
    if isinstance(entry, ToolCall):
        return Happened(by="tool", text=describe(entry), mode=entry.mode)
    return Happened(by=entry.speaker, text=describe(entry))


def _shorten(events: list[Happened], room: int) -> None:
    """Halve the longest until they fit, tool results before words. The stored call keeps all of it."""
    del events[: -room // 120]
    while sum(map(size_of, events)) > room:
        longest = max(events, key=lambda event: len(event.text) * (4 if event.by == "tool" else 1))
        longest.text = longest.text[: len(longest.text) // 2] + "…"
