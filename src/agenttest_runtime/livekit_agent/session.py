"""One conversation with a LiveKit `Agent`, in a session that has no room and no audio."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from livekit.agents import NOT_GIVEN, Agent, AgentSession, StopResponse, ToolError, llm
from livekit.agents.utils import http_context
from livekit.agents.voice import events
from livekit.agents.voice.agent_activity import ActivityClosedError
from pydantic_core import to_jsonable_python

from agenttest_runtime.conversation.call import ToolCall
from agenttest_runtime.conversation.events import Ended
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.endpoints.replies import ToolChat
from agenttest_runtime.errors import AgentTestError, Fault, shorten
from agenttest_runtime.livekit_agent.making import make, make_agent
from agenttest_runtime.livekit_agent.model import WorkspaceLLM
from agenttest_runtime.livekit_agent.tools import Run, interceptor
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.runs.stubs import Stubs
from agenttest_runtime.safety.code import users_code

if TYPE_CHECKING:
    from agenttest_runtime.connections.livekit_agent import LiveKitAgentSpec

CLOSING_SECONDS = 5


class _TextSession(AgentSession[Any]):
    @property
    def _text_only(self) -> bool:
        """Sets aside an agent's own speech models, which would otherwise be warmed up over the network."""
        return True


class LiveKitAgentConnection(ToolChat):
    _session: _TextSession

    def __init__(self, spec: LiveKitAgentSpec, attempt: Attempt) -> None:
        super().__init__(attempt)
        self.call.tools_complete = True
        self._spec, self._stubs = spec, Stubs(attempt.case.test.tools)
        self._workspace = attempt.runtime.workspace
        self._model = WorkspaceLLM(attempt)
        self._seen: set[str] = set()
        self._open = AsyncExitStack()

    async def open(self) -> None:
        # Set in the loop's own task, so that every task of the session inherits them.
        self._open.callback(interceptor.reset, interceptor.set(self._call_tool))
        await self._open.enter_async_context(http_context.open())
        await super().open()

    async def begin(self) -> None:
        spec = self._spec
        agent = await make_agent(self._workspace, spec.agent)
        session = self._session = _TextSession(
            llm=await make(self._workspace, spec.llm) if spec.llm else self._model,
            userdata=await make(self._workspace, spec.userdata) if spec.userdata else NOT_GIVEN,
            vad=None,
            turn_handling={"turn_detection": "manual"},
            user_away_timeout=None,
        )
        self._open.push_async_callback(self._close_session)
        session.on("conversation_item_added", self._on_item)
        session.on("function_tools_executed", self._on_tools)
        session.on("error", self._on_error)
        session.on("close", self._on_close)
        await self._until_idle(session.start(agent, capture_run=True, record=False))

    async def respond(self, step: Step) -> None:
        await self._until_idle(self._session.run(user_input=step.text))

    async def close(self) -> None:
        await super().close()
        await self._open.aclose()

    async def _close_session(self) -> None:
        self._session.off("close", self._on_close)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._session.aclose(), CLOSING_SECONDS)

    async def _until_idle(self, work: Awaitable[Any]) -> None:
        with users_code(self._spec.agent):
            await work
            try:
                await self._session.wait_for_idle()
            except ActivityClosedError, RuntimeError:
                self.ends(Ended("agent_hangup"))
        if self._model.trouble:
            raise self._model.trouble
        self.end_if_over()

    async def _call_tool(self, call_id: str, name: str, arguments: dict[str, Any], run: Run) -> Any:
        self._seen.add(call_id)
        real, started = self._stubs.for_real(name), self.now_ms()
        made = ToolCall(name=name, arguments=arguments, mode="real" if real else "stubbed", at_ms=started)
        self.call.touched_real |= real
        self.emit(made)  # at once, since a tool that runs a task of its own may take several turns

        async def stand_in() -> Any:
            answer = await self._stubs.answer(name, arguments)
            if answer.error is not None:
                raise ToolError(answer.error)
            if name not in self._spec.handoffs:
                return deepcopy(answer.result)
            try:
                following = await make_agent(self._workspace, self._spec.handoffs[name])
            except AgentTestError as error:
                self.emit(error)
                raise StopResponse from None
            return (following, answer.result) if self._stubs.answers(name) else following

        try:
            result = await run(None if real else stand_in)
        except Exception as error:
            made.error = None if isinstance(error, StopResponse) else shorten(str(error) or type(error).__name__, 1000)
            raise
        finally:
            made.duration_ms = self.now_ms() - started
        made.result = to_jsonable_python(result, fallback=_described)
        self.follow(made)
        return result

    def _on_item(self, event: events.ConversationItemAddedEvent) -> None:
        if isinstance(event.item, llm.ChatMessage) and event.item.role == "assistant":
            self.agent_says(self.attempt.runtime.secrets.mask(event.item.text_content or ""))

    def _on_tools(self, event: events.FunctionToolsExecutedEvent) -> None:
        for call, output in event.zipped():
            if call.call_id in self._seen:
                continue
            if output.is_error:  # no such tool, or arguments that are not JSON
                self.emit(ToolCall(name=call.name, error=output.output, mode="built_in", at_ms=self.now_ms()))
            else:
                self.call.touched_real = True
                self.emit(Fault("line", f"This version of livekit-agents ran {call.name} past the stubs. Install 1.8."))

    def _on_error(self, event: events.ErrorEvent) -> None:
        if not getattr(event.error, "recoverable", False):
            said = shorten(str(getattr(event.error, "error", event.error)))
            self.emit(Fault("line", f"The agent's model failed: {said}. Check its key and its name."))

    def _on_close(self, event: events.CloseEvent) -> None:
        self.ends(Ended("agent_hangup"))
        self.end_if_over()


def _described(value: Any) -> Any:
    return {"handoff": type(value).__name__} if isinstance(value, Agent) else str(value)
