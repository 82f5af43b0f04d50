"""The switch for the library's native log uses private names, so an upgrade may take it away."""

import os
import subprocess
import sys

MAKES_RECORDS = """
import asyncio, sys
from livekit import rtc
from livekit.rtc import _ffi_client
from agenttest_runtime.livekit_caller.logs import obey_rust_log

records = []
level_of = _ffi_client.to_python_level
_ffi_client.to_python_level = lambda level: records.append(level) or level_of(level)

async def main():
    _ffi_client.FfiClient.instance
    obey_rust_log()
    await asyncio.sleep(0.3)
    records.clear()
    source = rtc.AudioSource(8000, 1)
    rtc.LocalAudioTrack.create_audio_track("caller", source)
    await asyncio.sleep(0.5)
    await source.aclose()
    print(len(records))

asyncio.run(main())
"""


def records(setting):
    environment = os.environ | {"RUST_LOG": setting}
    return int(subprocess.run([sys.executable, "-c", MAKES_RECORDS], env=environment, capture_output=True).stdout)


def test_no_native_record_reaches_python_when_the_log_is_off():
    assert records("off") == 0 < records("")
