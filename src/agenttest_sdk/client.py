"""The two clients."""

import asyncio
import os
import threading
import weakref
from collections.abc import Coroutine
from typing import Any, Self

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, DefinitionError
from agenttest_runtime.runtime import Runtime
from agenttest_sdk.operation import Blocking, Operation
from agenttest_sdk.operations.everything import AllOperations

Folder = str | os.PathLike[str] | None


class AsyncAgentTest(AllOperations):
    """Works in this process on a workspace: the given folder, AGENTTEST_WORKSPACE, or the nearest one upward.

    Closing it interrupts the runs that it started and that are still going. With `url`, the work is done by that
    server, where it outlives the client. `token` is by default AGENTTEST_TOKEN.
    """

    def __init__(self, workspace: Folder = None, *, url: str | None = None, token: str | None = None) -> None:
        if (url and workspace) or (token and not url):
            raise DefinitionError("Give either a workspace, or a url with its token.")
        self.runtime = Runtime(Workspace.find(workspace))
        self._remote = None
        if url:
            from agenttest_sdk.remote import Remote

            self._remote = Remote(url, token)

    def _dispatch(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
        return self._remote.run(operation, arguments) if self._remote else operation.run(self, arguments)

    async def aclose(self) -> None:
        if self._remote:
            await self._remote.aclose()
        await self.runtime.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class AgentTest(Blocking, AllOperations):
    """`AsyncAgentTest` on an event loop of its own, so runs go on between calls, and it works in a notebook."""

    def __init__(self, workspace: Folder = None, *, url: str | None = None, token: str | None = None) -> None:
        self._client = AsyncAgentTest(workspace, url=url, token=token)
        self.runtime = self._client.runtime
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, name="agenttest", daemon=True)
        thread.start()
        self._stop = weakref.finalize(self, _stop, self._client, self._loop, thread)
        if not url:  # closing a run needs the thread pool, which has shut down by the time of `atexit`
            import concurrent.futures.thread  # noqa: F401  (its hook is registered first, so that it runs after ours)

            threading._register_atexit(self._stop)  # type: ignore[attr-defined]

    def _dispatch(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
        return self._wait_for(self._client._dispatch(operation, arguments))

    def _wait_for[T](self, work: Coroutine[Any, Any, T]) -> T:
        if not self._stop.alive:
            work.close()
            raise AgentTestError("This client is closed. Make a new AgentTest.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _stop(client: AsyncAgentTest, loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    if not thread.is_alive():  # in a forked process, the client is the parent's
        return
    closing = asyncio.run_coroutine_threadsafe(client.aclose(), loop)
    closing.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))
    if thread is not threading.current_thread():  # the garbage collector may call this on any thread
        thread.join()
        loop.close()
        closing.result()
