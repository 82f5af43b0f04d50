"""Work that must go on when whoever waits for it is cancelled."""

import asyncio
from collections.abc import Awaitable


async def shielded[T](work: Awaitable[T]) -> T:
    """Like `asyncio.shield`, but that prints a traceback if the work fails later, as a call does that we hung up on."""
    future = asyncio.ensure_future(work)
    if not future.done():
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([future])
    return future.result()


async def despite_cancelling[T](work: Awaitable[T]) -> T:
    future = asyncio.ensure_future(work)
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            continue
    return future.result()
