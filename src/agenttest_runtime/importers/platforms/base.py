"""What every platform's client does."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote, urlsplit

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.kinds.agent import Platform
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.importers.api import MISSING, Api
from agenttest_runtime.importers.building import Entry, reading
from agenttest_runtime.registry import Registry

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Runtime


@dataclass
class Listed:
    """A call in a listing. `record` is the whole of it, where the listing has that."""

    id: str
    record: Entry | None = None


class PlatformClient(ABC):
    """Subclasses register in `PLATFORMS`."""

    title: ClassVar[str]
    base_url: ClassVar[str | None] = None
    secret: ClassVar[str]
    key_header: ClassVar[tuple[str, str]] = ("authorization", "Bearer ")
    missing: ClassVar[tuple[int, ...]] = MISSING
    late: ClassVar[bool] = False
    """Its record of a call comes too late for a run to wait for."""

    def __init__(self, api: Api) -> None:
        self.api = api

    @abstractmethod
    async def agent(self, agent_id: str) -> Entry:
        """The agent's setup with all that it refers to, shaped like its export."""

    @abstractmethod
    def pages(self, agent_id: str, since: datetime | None) -> AsyncIterator[list[Listed]]:
        """The agent's calls, newest first."""

    def between(self, agent_id: str, since: datetime, until: datetime) -> AsyncIterator[list[Listed]]:
        """At least the calls that began in that time."""
        return self.pages(agent_id, since)

    async def call(self, call_id: str) -> Entry:
        """For a platform whose listing has no records."""
        raise NotFoundError(f"{self.title} listed no record of {call_id}.")

    @abstractmethod
    def read(self, record: Entry) -> Call: ...

    async def get(self, path: str, name: str | None = None, /, **params: Any) -> Any:
        """`name` is an id, which is the last part of the path."""
        last = "" if name is None else "/" + quote(name, safe="").replace(".", "%2E")
        return (await self.api.get(path + last, params)).json()

    @contextmanager
    def understanding(self) -> Iterator[None]:
        with reading(f"{self.title}'s answer"):
            yield


PLATFORMS: Registry[type[PlatformClient]] = Registry("platform", "agenttest_runtime.importers.platforms")


def key_of(platform: Platform) -> str:
    """The template of the platform's API key."""
    return f"{{{{secret.{platform.secret or PLATFORMS.get(platform.name).secret}}}}}"


def require_access(runtime: Runtime, platform: Platform) -> None:
    """Raise unless the key is set and may go to the platform."""
    host = urlsplit(platform.base_url or PLATFORMS.get(platform.name).base_url or "").hostname or ""
    for name in runtime.secrets.values_for(key_of(platform)):
        runtime.secrets.permit(name, host)


@asynccontextmanager
async def connected(runtime: Runtime, platform: Platform) -> AsyncIterator[PlatformClient]:
    kind = PLATFORMS.get(platform.name)
    if not (base_url := platform.base_url or kind.base_url):
        raise DefinitionError(f"{kind.title} has a URL for each organisation. Give yours as base_url.")
    header, prefix = kind.key_header
    client = runtime.network.client()
    try:
        yield kind(Api(client, kind.title, base_url, {header: prefix + key_of(platform)}, kind.missing))
    finally:
        await client.aclose()
