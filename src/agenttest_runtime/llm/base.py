"""The request and reply that every model provider speaks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from agenttest_runtime.errors import ModelError, shorten
from agenttest_runtime.llm.usage import Usage


@dataclass
class ToolUse:
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None  # the arguments as they were sent, when they were not a JSON object


@dataclass
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    tool_uses: list[ToolUse] = field(default_factory=list)
    tool_use_id: str = ""
    is_error: bool = False
    wav: bytes | None = None
    native: Any = None  # the provider's own form of an assistant message, where it must be sent back unchanged


@dataclass
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class Request:
    system: str
    messages: list[Message]
    tools: list[ToolSchema] = field(default_factory=list)
    schema: dict[str, Any] | None = None
    max_tokens: int = 4096
    temperature: float | None = None


@dataclass
class Reply:
    message: Message
    stop: Literal["done", "cut_off", "refused"]
    usage: Usage


class TransientError(ModelError):
    """Worth trying again. `busy` asks us to send fewer requests at once."""

    def __init__(self, message: str, *, busy: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.busy, self.retry_after = busy, retry_after


def status_error(where: str, status: int, headers: Mapping[str, str], said: str, key_name: str) -> ModelError:
    message = f'{where} answered HTTP {status}: "{shorten(said, 200)}".'
    if status in (408, 409, 429) or status >= 500:
        after = headers.get("retry-after", "")
        seconds = float(after) if after.replace(".", "", 1).isdecimal() else None
        return TransientError(message, busy=status in (429, 503, 529), retry_after=seconds)
    return ModelError(f"{message} Check {key_name if status in (401, 403) else 'the name of the model'}.")


class Provider(ABC):
    """Makes one request, once. Deadlines, retries and limits belong to the gateway."""

    @abstractmethod
    async def complete(self, model: str, request: Request) -> Reply: ...

    @abstractmethod
    async def aclose(self) -> None: ...
