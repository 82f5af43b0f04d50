"""The workspace's agent model as a LiveKit LLM, so that its tokens are metered and limited like any others."""

import json
from typing import Any

from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, APIConnectOptions, llm

from agenttest_runtime.errors import AgentTestError, Fault, ModelError
from agenttest_runtime.llm.base import Message, Request, ToolSchema, ToolUse
from agenttest_runtime.runs.job import Attempt


class WorkspaceLLM(llm.LLM[Any]):
    def __init__(self, attempt: Attempt) -> None:
        super().__init__()
        self.attempt = attempt
        self.trouble: AgentTestError | None = None

    def chat(
        self,
        *,
        chat_ctx: llm.ChatContext,
        tools: list[llm.Tool] | None = None,
        conn_options: APIConnectOptions = DEFAULT_API_CONNECT_OPTIONS,
        tool_choice: Any = None,
        **_: Any,
    ) -> llm.LLMStream:
        offered = [] if tool_choice == "none" else tools or []
        return _Stream(self, chat_ctx=chat_ctx, tools=offered, conn_options=conn_options)


class _Stream(llm.LLMStream):
    _llm: WorkspaceLLM

    async def _run(self) -> None:
        attempt = self._llm.attempt
        agent = attempt.case.agent
        request = _request(self._chat_ctx, self._tools)
        override = attempt.runtime.workspace.config.defaults.agent_temperature
        request.temperature = agent.temperature if override is None else override
        try:
            said = (await attempt.scope.model("agent", attempt.call.usage, agent.model).complete(request)).message
        except AgentTestError as error:  # LiveKit would log it with a traceback, and go on
            self._llm.trouble = (
                Fault("line", f"The agent's model failed. {error}") if isinstance(error, ModelError) else error
            )
            return
        calls = [
            llm.FunctionToolCall(name=use.name, arguments=use.malformed or json.dumps(use.arguments), call_id=use.id)
            for use in said.tool_uses
        ]
        delta = llm.ChoiceDelta(role="assistant", content=said.text or None, tool_calls=calls)
        self._event_ch.send_nowait(llm.ChatChunk(id=attempt.conversation_id, delta=delta))


def _request(context: llm.ChatContext, tools: list[llm.Tool]) -> Request:
    """LiveKit's OpenAI form already pairs each tool call with its result."""
    system, messages = [], []
    for row in context.to_provider_format("openai")[0]:
        content = row.get("content") or ""
        text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
        if row["role"] in ("system", "developer"):
            system.append(text)
        else:
            uses = [_use(each) for each in row.get("tool_calls", ())]
            messages.append(Message(row["role"], text, uses, row.get("tool_call_id", "")))
    # Some providers want a conversation to start and end on the caller's side, and LiveKit greets without one.
    if not messages or messages[0].role != "user":
        messages.insert(0, Message("user", "."))
    if messages[-1].role == "assistant":
        messages.append(Message("user", "."))
    functions = [each["function"] for each in llm.ToolContext(tools).parse_function_tools("openai", strict=False)]
    schemas = [ToolSchema(each["name"], each.get("description") or "", each["parameters"]) for each in functions]
    return Request("\n\n".join(system), messages, schemas)


def _use(call: dict[str, Any]) -> ToolUse:
    try:
        arguments = json.loads(call["function"]["arguments"])
    except ValueError:
        arguments = None
    return ToolUse(call["id"], call["function"]["name"], arguments if isinstance(arguments, dict) else {})
