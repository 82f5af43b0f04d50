"""The agent that a test is being written for, and what a test may ask of it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from agenttest_runtime.connections.base import Abilities
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.catalogue import UNSTUBBABLE, ToolKind, catalogue
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.definitions.workspace import Workspace, slug
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.validity import case_problems, refuse_unusable

Json = dict[str, Any]

_ANY_TEST: Json = {"name": "probe", "caller": {"script": ["Hello"]}, "criteria": ["Answers."]}


@dataclass(frozen=True)
class Target:
    name: str
    bundle: Bundle
    via: str

    @classmethod
    def of(cls, workspace: Workspace, agent: str, via: str | None = None, version: str | None = None) -> Target:
        bundle = workspace.bundle(agent, version)
        via = via or bundle.agent.vias[0]
        bundle.agent.connection(via)
        return cls(agent, bundle, via)

    @cached_property
    def tools(self) -> dict[str, ToolKind]:
        return catalogue(self.bundle)

    @cached_property
    def can(self) -> Abilities:
        return self.case(probe()).abilities

    def stubbable(self, tool: str) -> bool:
        return self.tools.get(tool) not in UNSTUBBABLE

    def case(self, test: Test) -> Case:
        return Case(agent_name=self.name, bundle=self.bundle, test_id="draft", test=test, via=self.via)

    def problems(self, test: Test) -> list[str]:
        """Why the test could not run on the connection."""
        return case_problems(self.case(test))

    def refusal(self, **part: Any) -> str | None:
        """Why a test with this part could not be saved."""
        try:
            refuse_unusable(probe(**part), self.bundle)
        except DefinitionError as error:
            return str(error)
        return None

    def best_for(self, test: Test) -> Target | None:
        """The agent on the first of its connections, starting with this one, that can run the test."""
        vias = dict.fromkeys([self.via, *self.bundle.agent.vias])
        return next((each for via in vias if not (each := Target(self.name, self.bundle, via)).problems(test)), None)


def probe(**part: Any) -> Test:
    """A test that any agent can run, with some of its keys replaced."""
    return validate(Test, _ANY_TEST | part, "test")


def call_inputs(test: Test) -> Json:
    """What a test gives a conversation, as a call's metadata."""
    inputs = {"caller_number": test.caller.number, "variables": dict(test.variables)}
    return {key: value for key, value in inputs.items() if value}


def save_new(workspace: Workspace, agent: str, test: Test) -> str:
    """Save a test under its name, numbered if that is taken, and return its id. It never replaces a file."""
    stem = slug(test.name)
    name = next(
        name for n in count(1) if not workspace.path(Test, agent, name := stem if n == 1 else f"{stem}-{n}").exists()
    )
    workspace.write(test, agent, name)
    return name


def cut(text: str, length: int) -> str:
    """Text that fits a field, with its line breaks kept."""
    text = text.strip()
    return text if len(text) <= length else text[: length - 1] + "…"


def literal(text: str, length: int) -> str:
    """Words from a call, a document or a model as a test's text, in which nothing reads as a placeholder."""
    while "{{" in text:
        text = text.replace("{{", "{ {")
    return cut(text, length)
