"""An agent: how it is set up, and the connections that reach it."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from agenttest_runtime.connections.base import CONNECTIONS, ConnectionSpec
from agenttest_runtime.definitions.base import KINDS, ByType, Definition, Model, Name, TimeZone
from agenttest_runtime.definitions.config import ModelName
from agenttest_runtime.definitions.tools import McpServer, Tool
from agenttest_runtime.errors import NotFoundError, nearest


class Keypad(Model):
    capture: bool = Field(False, description="The agent has capture_dtmf.")
    input: bool = Field(False, description="Keys that no capture took reach the agent as a turn.")
    end_key: Literal["#", "*", "none"] = "#"
    max_digits: int = Field(32, ge=1, le=32)

    def first_group(self, keys: str) -> str:
        """What the agent gets of an entry: the keys before the end key, up to the most digits."""
        return keys.partition(self.end_key)[0][: self.max_digits]


class Transfers(Model):
    external: dict[Name, str] = Field({}, description="Destinations for transfer_to_external: a name, and its number.")
    agents: list[str] = Field([], description="Agents of this workspace, for transfer_to_voice_agent.")


class Platform(Model):
    """Where an imported agent lives."""

    name: str
    agent_id: str | None = None
    base_url: str | None = None
    secret: str | None = Field(None, description="The name of the secret that holds the platform's API key.")


@KINDS.register("agent")
class Agent(Definition):
    """An agent under test. With a prompt we can run it ourselves; connections reach a deployed one."""

    folder = "."

    description: str | None = Field(None, max_length=1000)
    prompt: str | None = None
    greeting: str | None = None
    returning_greeting: str | None = Field(None, description="The greeting for a caller that the agent remembers.")
    model: ModelName | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    clock: bool = Field(True, description="The agent has get_current_time.")
    timezone: TimeZone = Field("UTC", description="An IANA name, for get_current_time.")
    tools: list[Tool] = Field([], max_length=256)
    mcp_servers: dict[Name, McpServer] = {}
    dispositions: list[Name] = []
    variables: list[Name] = Field([], description="The workflow variables that the agent may set.")
    keypad: Keypad | None = None
    transfers: Transfers = Field(default_factory=Transfers)
    contacts: bool = False
    memory: Literal["none", "light", "warm", "continuity"] = "none"
    knowledge: list[str] = Field([], description="Text files and folders to search, relative to the agent's folder.")
    skills: list[str] = Field([], description="Markdown files and folders, relative to the agent's folder.")
    steps: list[str] = Field([], max_length=50, description="The steps that a call should follow, in order.")
    metric_set: str | None = Field(None, description="The named set of metric settings to use.")
    platform: Platform | None = None
    connections: dict[Name, Annotated[ConnectionSpec, ByType(CONNECTIONS)]] = Field(
        {}, description="The first is the default. `prompt` needs no entry."
    )

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.prompt and not self.connections:
            raise ValueError("An agent needs a prompt, a connection, or both")
        for name, count in Counter(tool.name for tool in self.tools).items():
            if count > 1:
                raise ValueError(f"Two tools are named '{name}'. Rename one")
        return self

    @property
    def vias(self) -> list[str]:
        """The names of the connections, the default first."""
        return list(dict.fromkeys([*self.connections, *(["prompt"] if self.prompt else [])]))

    def connection(self, via: str) -> ConnectionSpec:
        if via not in self.vias:
            raise NotFoundError(f"The agent has no connection '{via}'. {nearest(via, self.vias)}")
        return self.connections.get(via) or CONNECTIONS.get("prompt")(type="prompt")
