"""The tools that the prompt agent has of its own. They work on the test's call inputs, and touch nothing real."""

from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from agenttest_runtime.conversation.call import KeyPress
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.agent import Keypad
from agenttest_runtime.definitions.versions import published
from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.llm.base import ToolSchema
from agenttest_runtime.prompt_agent import knowledge
from agenttest_runtime.prompt_agent.skills import read_skills
from agenttest_runtime.templates import as_text

if TYPE_CHECKING:
    from agenttest_runtime.connections.prompt import PromptConnection

Arguments = dict[str, Any]
_TEXT = {"type": "string"}


class Refused(Exception):
    """The tool turns the call down. The agent is told why, and the conversation goes on."""


class BuiltIns:
    """One method for each tool, under the tool's name."""

    def __init__(self, bundle: Bundle, connection: PromptConnection) -> None:
        self._bundle, self._agent, self._connection = bundle, bundle.agent, connection
        self._number = connection.attempt.case.test.caller.number
        self._skills = read_skills(bundle.skills, on_call=self._number is not None)

    def schema(self, name: str) -> ToolSchema:
        agent = self._agent
        skills = "".join(f"\n- {each}: {skill.description}" for each, skill in self._skills.items())
        description, required = {
            "end_call": (
                "End the conversation. Say goodbye in the same turn.",
                {"disposition": _one_of(agent.dispositions)} if agent.dispositions else {},
            ),
            "search_knowledge_base": ("Search the company's documents.", {"query": _TEXT}),
            "skills": (f"Read a skill's instructions before you use it.{skills}", {"name": _one_of(self._skills)}),
            "capture_dtmf": ("Ask the caller to type on their keypad, and get the digits.", {"prompt": _TEXT}),
            "set_workflow_variable": ("Record a workflow value.", {"name": _one_of(agent.variables), "value": _TEXT}),
            "transfer_to_voice_agent": ("Hand over to another agent.", {"agent": _one_of(agent.transfers.agents)}),
            "transfer_to_external": ("Transfer the call.", {"destination": _one_of(agent.transfers.external)}),
            "lookup_contact": ("Find a contact by phone number, by default the caller's.", {}),
            "update_contact": ("Save attributes on the caller's contact.", {"attributes": {"type": "object"}}),
            "get_current_time": ("Get the date and time.", {}),
        }[name]  # fmt: skip
        optional = {"capture_dtmf": {"max_digits": {"type": "integer"}}, "lookup_contact": {"number": _TEXT}}
        properties = {**required, **optional.get(name, {})}
        return ToolSchema(name, description, {"type": "object", "properties": properties, "required": list(required)})

    async def end_call(self, arguments: Arguments) -> Any:
        if arguments.get("disposition") and self._agent.dispositions:
            _choice(arguments, "disposition", self._agent.dispositions)
        return {"ended": True}

    async def search_knowledge_base(self, arguments: Arguments) -> Any:
        return {"results": knowledge.search(self._bundle.knowledge, as_text(arguments.get("query", "")))}

    async def skills(self, arguments: Arguments) -> Any:
        return {"instructions": self._skills[_choice(arguments, "name", self._skills)].instructions}

    async def capture_dtmf(self, arguments: Arguments) -> Any:
        keys = await self._connection.ask_for_keys(as_text(arguments.get("prompt", ""))) or ""
        if keys:
            self._connection.emit(KeyPress(keys=keys, delivery="captured", at_ms=self._connection.now_ms()))
        keypad, most = self._agent.keypad or Keypad(), arguments.get("max_digits")
        return {
            "digits": (keypad.changed(max_digits=most) if type(most) is int and most > 0 else keypad).first_group(keys)
        }

    async def set_workflow_variable(self, arguments: Arguments) -> Any:
        return {"set": _choice(arguments, "name", self._agent.variables)}

    async def transfer_to_voice_agent(self, arguments: Arguments) -> Any:
        target = _choice(arguments, "agent", self._agent.transfers.agents)
        try:
            if published(self._connection.attempt.runtime.workspace, target):
                return {"transferred": target}
        except NotFoundError:
            pass
        raise Refused(f"{target} has no published version to take the call.")

    async def transfer_to_external(self, arguments: Arguments) -> Any:
        return {"transferred": _choice(arguments, "destination", self._agent.transfers.external)}

    async def lookup_contact(self, arguments: Arguments) -> Any:
        contact = self._connection.contact
        if contact is None or (arguments.get("number") or self._number) != self._number:
            return {"found": False}
        return {"found": True, "number": self._number, "attributes": dict(contact)}

    async def update_contact(self, arguments: Arguments) -> Any:
        contact, attributes = self._connection.contact, arguments.get("attributes")
        if contact is None:
            raise Refused("This caller has no contact.")
        if not isinstance(attributes, dict):
            raise Refused("attributes must be an object.")
        contact.update({name: as_text(value) for name, value in attributes.items()})
        return {"attributes": dict(contact)}

    async def get_current_time(self, arguments: Arguments) -> Any:
        now = datetime.now(ZoneInfo(self._agent.timezone))
        return {"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "timezone": self._agent.timezone}


def _one_of(choices: Any) -> dict[str, Any]:
    return {**_TEXT, "enum": list(choices)} if choices else _TEXT


def _choice(arguments: Arguments, key: str, choices: Any) -> str:
    if not isinstance(given := arguments.get(key), str) or given not in choices:
        raise Refused(f"{key} must be one of: {', '.join(choices)}.")
    return given
