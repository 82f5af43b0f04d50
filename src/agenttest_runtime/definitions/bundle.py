"""An agent together with everything that decides how it behaves."""

from functools import cached_property

from pydantic import Field

from agenttest_runtime.definitions.base import Model, content_hash
from agenttest_runtime.definitions.kinds.agent import Agent


class Bundle(Model):
    """One version of an agent. A published version is this, as a file."""

    agent: Agent
    knowledge: dict[str, str] = Field({}, description="The text of each knowledge file, by its path.")
    skills: dict[str, str] = Field({}, description="The text of each skill file, by its path.")
    consulted: dict[str, Bundle] = Field({}, description="The agent behind each agent tool, by the tool's name.")

    @cached_property
    def hash(self) -> str:
        return content_hash(self.dump())
