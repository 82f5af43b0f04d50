"""agenttest.toml: the settings and limits that only a person changes."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import Field

from agenttest_runtime.definitions.base import Model, matching
from agenttest_runtime.definitions.reading import MAX_BYTES, validate
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.text.files import advice_on, content_of

FILE_NAME = "agenttest.toml"

ModelName = Annotated[str, matching(r"[\w-]+:\S+", "is not a model. Write it like anthropic:claude-haiku-4-5")]


class ModelSettings(Model):
    """Which model plays each part. The default for each is Claude Haiku 4.5, where there is a key."""

    judge: ModelName | None = None
    caller: ModelName | None = None
    agent: ModelName | None = None
    author: ModelName | None = Field(None, description="Writes tests and advice. By default the judge's model.")
    audio_judge: ModelName | None = Field(None, description="A model that takes audio, for tone of voice.")
    concurrency: int = Field(64, ge=1, le=1000, description="The most requests in flight to one provider.")
    timeout: float = Field(60, gt=0, le=3600, description="Seconds that one request may take.")
    retries: int = Field(4, ge=0, le=20)


class Provider(Model):
    """An OpenAI-compatible server, used as `<name>:<model>`."""

    base_url: str
    api_key_env: str | None = Field(None, description="The environment variable that holds its key.")


class Price(Model):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class Defaults(Model):
    repeat: int = Field(1, ge=1, le=100)
    concurrency: int = Field(25, ge=1, le=1000)
    agent_temperature: float | None = Field(None, ge=0, le=1, description="Overrides the agent's own in tests.")


class Allow(Model):
    hosts: list[str] = []
    numbers: list[str] = []
    sip: list[str] = []
    python: list[str] = []
    commands: list[str] = []
    paths: list[str] = []


class Limits(Model):
    concurrent_calls: int = Field(500, ge=1, description="Audio calls at once, over all runs in the workspace.")
    call_minutes: float | None = Field(None, gt=0, description="Minutes of audio calls in one run.")
    tokens: int | None = Field(None, ge=1, description="Model tokens in one run.")


class Approve(Model):
    """What an assistant must ask the user about. `false` waives a kind."""

    dial: bool = True
    real_tools: bool = True
    load: bool = True
    tokens: int = Field(200_000, ge=0, description="Ask above this many expected tokens. `false` or 0 never asks.")


class Speech(Model):
    stt: str | None = None
    tts: str | None = None
    voice: str | None = None
    language: str = Field("en", description="The language that is spoken, as a code.")
    models_folder: str | None = None


class Storage(Model):
    url: str | None = Field(None, description="A database URL, which AGENTTEST_DATABASE_URL overrides.")
    recordings: str | None = Field(None, description="A folder, or s3://bucket/prefix.")
    retention_days: int | None = Field(None, ge=1, description="Delete results older than this.")


class Team(Model):
    workers: bool = Field(False, description="Hand work to `agenttest worker` processes. Needs PostgreSQL.")
    concurrency: int = Field(25, ge=1, le=1000, description="The attempts that one worker takes at a time.")


class Listen(Model):
    """Where we listen during a run, for an agent that calls us."""

    stub_server: str = Field("127.0.0.1:8765", description="host:port of the stub server.")
    traces: str = Field("127.0.0.1:4318", description="host:port of the OTLP/HTTP receiver.")


class Mcp(Model):
    toolsets: list[str] = Field([], description="Toolsets to offer beside the default one, or 'all'.")


class Config(Model):
    models: ModelSettings = Field(default_factory=ModelSettings)
    providers: dict[str, Provider] = {}
    prices: dict[str, Price] = {}
    defaults: Defaults = Field(default_factory=Defaults)
    allow: Allow = Field(default_factory=Allow)
    limits: Limits = Field(default_factory=Limits)
    approve: Approve = Field(default_factory=Approve)
    secrets: dict[str, list[str]] = {}
    speech: Speech = Field(default_factory=Speech)
    storage: Storage = Field(default_factory=Storage)
    listen: Listen = Field(default_factory=Listen)
    team: Team = Field(default_factory=Team)
    mcp: Mcp = Field(default_factory=Mcp)


def read_config(path: Path) -> Config:
    try:
        data = tomllib.loads(text := content_of(path, MAX_BYTES).decode("utf-8-sig"))
    except UnicodeError:
        raise DefinitionError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = advice_on(text, error, "Correct that line, and put a Windows path in single quotes")
        raise DefinitionError(f"{path} is not valid TOML: {error}. {advice}.") from None
    return validate(Config, data, FILE_NAME)


STARTER = """\
# Settings and limits for this workspace. No MCP tool can change this file.

[models]                # each defaults to anthropic:claude-haiku-4-5 when ANTHROPIC_API_KEY is set
# judge = "anthropic:claude-haiku-4-5"
# caller = "openai:my-model"

[allow]
hosts = ["localhost", "127.0.0.1", "::1"]   # private and loopback hosts that requests may reach
numbers = []            # phone numbers that may be dialled
sip = []                # SIP addresses and trunks that may be used

[secrets]               # NAME = [hosts]: {{secret.NAME}} reads AGENTTEST_SECRET_NAME and goes only to those hosts
"""
