"""The `prompt` connection: we run the agent ourselves, so every tool can be seen and stubbed."""

from functools import cached_property
from typing import TYPE_CHECKING

from agenttest_runtime.connections.base import CONNECTIONS, Abilities, ChatConnection, ConnectionSpec
from agenttest_runtime.conversation.call import KeyPress
from agenttest_runtime.conversation.events import CallersTurn
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.errors import AgentTestError, nearest
from agenttest_runtime.templates import PLACEHOLDER, as_text

if TYPE_CHECKING:
    from agenttest_runtime.definitions.bundle import Bundle
    from agenttest_runtime.prompt_agent.mind import Mind
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Scope
    from agenttest_runtime.safety.network import Client

_ABILITIES = Abilities(
    sees_tools=True,
    stubs_tools=True,
    sees_disposition=True,
    sees_variables=True,
    sees_hangup=True,
    takes_keys=True,
    takes_caller_record=True,
)


@CONNECTIONS.register("prompt")
class PromptSpec(ConnectionSpec):
    """The agent's own prompt, model and tools."""

    def abilities(self, case: Case) -> Abilities:
        return _ABILITIES

    def connect(self, attempt: Attempt) -> PromptConnection:
        return PromptConnection(attempt)

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        from agenttest_runtime.definitions.catalogue import catalogue, has_mcp_servers
        from agenttest_runtime.prompt_agent.mcp_servers import mcp_tool_names
        from agenttest_runtime.runs.validity import tools_named

        if not case.agent.prompt:
            return ["The agent has no prompt to run. Add one, or use another connection."]
        problems = [
            f"{tool.name} has no `http` request to make for real. Add one, or stub the tool."
            for tool in case.agent.tools
            if (stub := case.test.tools.get(tool.name))
            and stub.call_for_real
            and not (tool.http or tool.agent or tool.workflow)
        ]
        if has_mcp_servers(case.bundle):
            try:
                known = [*catalogue(case.bundle), *await mcp_tool_names(case.bundle, scope)]
            except AgentTestError:  # each attempt meets the same trouble, and reports it with its owner
                return problems
            problems += [
                f"The agent has no tool '{n}'. {nearest(n, known)}" for n in tools_named(case.test) if n not in known
            ]
        return problems


class PromptConnection(ChatConnection):
    _mind: Mind

    def __init__(self, attempt: Attempt) -> None:
        from agenttest_runtime.runs.stubs import Stubs

        super().__init__(attempt)
        caller = attempt.case.test.caller
        self.call.tools_complete = True
        self.stubs = Stubs(attempt.case.test.tools)
        self.contact = None if caller.contact is None else dict(caller.contact)
        self.values = attempt.values() | {f"contact.{name}": value for name, value in (caller.contact or {}).items()}

    @cached_property
    def client(self) -> Client:
        return self.attempt.runtime.network.client()

    def fill(self, text: str) -> str:
        """A prompt is prose, so braces that name nothing of ours stay as they are."""
        return PLACEHOLDER.sub(lambda match: as_text(self.values.get(match[1], match[0])), text)

    async def begin(self) -> None:
        case = self.attempt.case
        returning = case.agent.returning_greeting if case.test.caller.memory else None
        greeting = self.fill(returning or case.agent.greeting or "")
        self._mind = await self._make_mind(case.bundle, "", greeting)
        self.agent_says(greeting)

    async def send(self, step: Step) -> None:
        keypad = self.attempt.case.agent.keypad
        if not step.keypad:
            await super().send(step)
        elif group := keypad.first_group(step.keypad) if keypad and keypad.input else "":
            await super().send(Step(keypad=group))
        else:
            self.emit(KeyPress(keys=step.keypad, delivery="ignored", at_ms=self.now_ms()))
            self.emit(CallersTurn())

    async def respond(self, step: Step) -> None:
        await self._mind.answer(f"[keypad] {step.keypad}" if step.keypad else step.text, self.agent_says)

    async def consult(self, bundle: Bundle, prefix: str, question: str) -> str:
        said: list[str] = []
        await (await self._make_mind(bundle, prefix)).answer(question, said.append)
        return "\n".join(filter(None, said))

    async def close(self) -> None:
        await super().close()
        if "client" in vars(self):
            await self.client.aclose()

    async def _make_mind(self, bundle: Bundle, prefix: str, greeting: str = "") -> Mind:
        from agenttest_runtime.prompt_agent.mcp_servers import mcp_tools
        from agenttest_runtime.prompt_agent.mind import Mind
        from agenttest_runtime.prompt_agent.toolbox import Toolbox

        tools = Toolbox(bundle, prefix, await mcp_tools(bundle, self.attempt.scope), self)
        return Mind(bundle, tools, self, greeting)
