"""The services that one process uses for one workspace, and those that last for one run."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

from agenttest_runtime.cancelling import shielded
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import Fault, StorageError
from agenttest_runtime.llm.gateway import Budget, Gateway, MeteredModel, Role
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.safety.secrets import Secrets

if TYPE_CHECKING:
    from agenttest_runtime.safety.network import Network
    from agenttest_runtime.store.database import Database
    from agenttest_runtime.team.slots import Slots


FILE_PATIENCE, SERVER_PATIENCE = 4.0, 300.0


class Shared:
    """Resources that are opened on first use, once, and closed together."""

    def __init__(self) -> None:
        self._opened: dict[Hashable, asyncio.Future[Any]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self._closing = asyncio.Event()

    async def get[T](self, key: Hashable, open_it: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        if key not in self._opened:
            self._opened[key] = asyncio.get_running_loop().create_future()
            self._holders.append(asyncio.create_task(self._hold(open_it, self._opened[key])))
        return cast(T, await shielded(self._opened[key]))

    async def _hold(self, open_it: Callable[[], AbstractAsyncContextManager[Any]], opened: asyncio.Future[Any]) -> None:
        # A task of its own, because a context that holds a task group must be left by the task that entered it.
        try:
            async with open_it() as resource:
                opened.set_result(resource)
                await self._closing.wait()
        except Exception as error:
            if not opened.done():
                opened.set_exception(error)

    async def aclose(self) -> None:
        self._closing.set()
        for holder, opened in zip(self._holders, self._opened.values(), strict=True):
            if opened.cancel():
                holder.cancel()
        await asyncio.gather(*self._holders, return_exceptions=True)


class Runtime:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.secrets = Secrets(workspace)
        self.models = Gateway(workspace, self.secrets, self._team_slot)
        self.shared = Shared()
        self.background: dict[str, asyncio.Task[Any]] = {}
        """Work that outlives the operation that started it, by its run's id. It is cancelled on closing."""
        self.serving = 0
        """How many operations are under way."""
        self.pruned_at = 0.0
        self._slots: Slots | None = None
        self._database: Database | None = None
        self._opening = threading.Lock()

    @cached_property
    def network(self) -> Network:
        from agenttest_runtime.safety.network import Network

        return Network(self.workspace, self.secrets)

    @property
    def database(self) -> Database:
        """Opens it on first use, which blocks: from the event loop, go through `stored`."""
        with self._opening:
            if self._database is None:
                from agenttest_runtime.store.database import Database

                self._database = Database(self.workspace, self.secrets)
            return self._database

    async def stored[T](self, work: Callable[..., T], /, *args: Any, **options: Any) -> T:
        """Run a store function, `work(database, ...)`, off the event loop."""
        return await asyncio.to_thread(lambda: work(self.database, *args, **options))

    async def patiently[T](self, work: Callable[..., T], /, *args: Any) -> T:
        """`stored`, for what must not be lost: it waits for a database that is restarting or a disk that is full."""
        started = time.monotonic()
        while True:
            try:
                return await self.stored(work, *args)
            except StorageError:
                shared = self._database is not None and not self._database.sqlite
                if time.monotonic() - started > (SERVER_PATIENCE if shared else FILE_PATIENCE):
                    raise
                await asyncio.sleep(0.5)

    def _team_slot(self, provider: str, most: int) -> AbstractAsyncContextManager[None]:
        if not self.workspace.config.team.workers:
            return nullcontext()
        from agenttest_runtime.team.slots import Slots

        self._slots = self._slots or Slots(self)
        return self._slots.hold(provider, most)

    def start(self, key: str, work: Any) -> asyncio.Task[Any]:
        task = self.background[key] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self.background.pop(key, None))
        return task

    def scope(self) -> Scope:
        return Scope(self)

    async def aclose(self) -> None:
        tasks = list(self.background.values())
        await asyncio.sleep(0)  # a task that is cancelled before its first step never reaches its own clean-up
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.shared.aclose()
        await self.models.aclose()
        if self._slots:
            self._slots.close()
        if self._database:
            self._database.close()


class Scope:
    """What the attempts of one run, or the steps of one operation, share: a token budget and open resources."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.budget = Budget(runtime.workspace.config.limits.tokens)
        self.shared = Shared()

    def optional_model(self, role: Role, usage: Usage, name: str | None = None) -> MeteredModel | None:
        name = name or self.runtime.models.name_for(role)
        return MeteredModel(name, self.runtime.models, usage, self.budget) if name else None

    def model(self, role: Role, usage: Usage, name: str | None = None) -> MeteredModel:
        """The model for a part, charged to `usage`."""
        if model := self.optional_model(role, usage, name):
            return model
        raise Fault(
            "test",
            f"There is no model to play the {role}. Set ANTHROPIC_API_KEY, or [models] {role} in agenttest.toml.",
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.shared.aclose()
