"""Keeps the LiveKit library's native log out of Python."""

import os
from contextlib import suppress
from functools import cache

from livekit import rtc


@cache
def obey_rust_log() -> None:
    """With `RUST_LOG=off`, as in a load test's processes, have the library drop its records where they arise.

    Left alone, it hands every trace record to Python to be thrown away there, which costs as much as a call's audio.
    It has no public switch for that, so a version without these private names only costs more.
    """
    if os.environ.get("RUST_LOG") == "off":
        with suppress(ImportError, AttributeError, TypeError):
            from livekit.rtc._ffi_client import FfiClient, ffi_event_callback

            initialize = FfiClient.instance._ffi_lib.livekit_ffi_initialize
            initialize(ffi_event_callback, False, b"python", rtc.__version__.encode())
