"""An agent's model, its instructions and its history: it thinks and calls tools until it has an answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.caller import CallerSpec
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.errors import Fault, ModelError
from agenttest_runtime.llm.base import Message, Request
from agenttest_runtime.prompt_agent.toolbox import Toolbox
from agenttest_runtime.prompts import prompt
from agenttest_runtime.templates import as_text

if TYPE_CHECKING:
    from agenttest_runtime.connections.prompt import PromptConnection

MAX_ROUNDS = 50

_NOTES_READ = {"none": (), "light": ("summary",), "warm": ("synopsis",), "continuity": ("summary", "open_items")}


class Mind:
    def __init__(self, bundle: Bundle, tools: Toolbox, connection: PromptConnection, greeting: str = "") -> None:
        agent, attempt = bundle.agent, connection.attempt
        self._connection, self._tools = connection, tools
        self._model = attempt.scope.model("agent", attempt.call.usage, agent.model)
        override = attempt.runtime.workspace.config.defaults.agent_temperature
        known = _known_of_caller(agent, attempt.case.test.caller)
        parts = [
            connection.fill(agent.prompt or ""),
            prompt("agent_caller", record=fenced(known)) if known else "",
            prompt("agent_greeted", greeting=fenced(greeting)) if greeting else "",
        ]
        temperature = agent.temperature if override is None else override
        self._request = Request("\n\n".join(filter(None, parts)), [], tools.schemas, temperature=temperature)

    async def answer(self, heard: str, say: Callable[[str], object]) -> None:
        history = self._request.messages
        history.append(Message("user", heard))
        for _ in range(MAX_ROUNDS):
            try:
                reply = await self._model.complete(self._request)
            except ModelError as error:
                raise Fault("line", f"The agent's model failed. {error}") from None
            message = reply.message
            if reply.stop == "cut_off":
                raise Fault("line", f"The agent's model was cut off, at most {self._request.max_tokens:,} tokens in.")
            if reply.stop == "refused" and not message.text.strip():
                raise Fault("line", "The provider of the agent's model withheld its reply, as a content filter does.")
            if message.text.strip() or message.tool_uses:
                history.append(message)
            say(message.text)
            if not message.tool_uses:
                return
            # Calls that come with the ending still count, so the ending goes last.
            for use in sorted(message.tool_uses, key=lambda use: use.name == "end_call"):
                made = await self._tools.call(use)
                failed = made.error is not None
                text = as_text({"error": made.error} if failed else made.result)
                history.append(Message("tool", text, tool_use_id=use.id, is_error=failed))
            if self._connection.ended:
                return
        raise Fault(
            "agent", f"The agent called tools {MAX_ROUNDS} times over without replying. Check its prompt and stubs."
        )


def _known_of_caller(agent: Agent, caller: CallerSpec) -> dict[str, object]:
    known: dict[str, object] = {"number": caller.number} if caller.number else {}
    if caller.contact is not None and agent.contacts:
        known["contact"] = caller.contact
    if caller.memory and agent.memory != "none":
        known |= caller.memory.model_dump(include={"prior_calls", *_NOTES_READ[agent.memory]}, exclude_none=True)
    return known
