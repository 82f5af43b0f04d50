"""Speech work runs on threads of lower priority, so that it never holds up the audio clock."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial


def _step_back() -> None:
    if sys.platform == "linux":  # only there is priority a thread's own; a model's threads inherit it
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + 3)


_pool = ThreadPoolExecutor(32, "speech", _step_back)


async def aside[**P, T](work: Callable[P, T], /, *args: P.args, **options: P.kwargs) -> T:
    return await asyncio.get_running_loop().run_in_executor(_pool, partial(work, *args, **options))
