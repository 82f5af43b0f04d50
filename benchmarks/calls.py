"""Spoken calls on a stream: python -m benchmarks.calls [delays | voices]

delays  Ten scripted calls at once with local speech, to agents in other processes whose delays are known.
voices  How much of what the local voices say the local recogniser gets right, over μ-law.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from difflib import SequenceMatcher
from pathlib import Path
from statistics import median

import numpy as np

from agenttest_runtime.audio.samples import from_mulaw, to_mulaw
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import synthesize
from agenttest_runtime.speech.voices import ACCENTS, SPEAKERS
from agenttest_runtime.store import calls
from agenttest_runtime.text.spoken import normalise
from agenttest_sdk import AsyncAgentTest
from tests.support.folders import Folder

CALLS = {300: 3, 700: 4, 2500: 3}
SCRIPT = ["Book me in", "Monday morning", "Nine is fine", "My name is Ada", "Nothing else"]
SENTENCES = [
    "I was charged twice for my last order.",
    "Could you move the delivery to Thursday afternoon?",
    "The account is under my wife's name.",
    "How much would it cost to upgrade my seat?",
    "I would rather speak to a person, please.",
    "My internet has been down since yesterday.",
]


async def delays() -> None:
    with ExitStack() as stack:
        folder = Folder(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        for delay, count in CALLS.items():
            command = [sys.executable, "-m", "tests.support.stream_agent", str(delay)]
            agent = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            url = agent.stdout.readline().decode().strip()
            folder.agent(f"after-{delay}", connections={"local": {"type": "stream", "url": url}})
            checks = [{"type": "reply_contains", "text": "what else"}]
            folder.test("call", SCRIPT, agent=f"after-{delay}", checks=checks, repeat=count)
        for line in SCRIPT:
            synthesize(line, cache=folder.root / ".agenttest/speech")
        recogniser()
        async with AsyncAgentTest(folder) as client:
            began, used = time.monotonic(), time.process_time()
            runs = await asyncio.gather(*(client.run_suite(f"after-{delay}") for delay in CALLS))
            took, used, minutes = time.monotonic() - began, time.process_time() - used, 0
            for delay, run in zip(CALLS, runs, strict=True):
                stored = await client.runtime.stored(calls.get_many, [each.call_id for each in run.tests[0].attempts])
                held = [each.call for each in stored]
                errors = [turn.wait_ms - delay for call in held for turn in call.turns if turn.wait_ms is not None]
                pauses = [
                    turn.start_ms - before.end_ms
                    for call in held
                    for before, turn in zip(call.turns, call.turns[1:], strict=False)
                    if turn.speaker == "caller"
                ]
                minutes += sum(call.duration_ms for call in held) / 60_000
                print(
                    f"{delay:>5} ms: {run.status}, {len(errors)} replies, median error {median(errors):+.0f} ms, "
                    f"worst {max(errors, key=abs):+} ms; our audio at most "
                    f"{max(call.metadata['voice']['late_ms'] for call in held)} ms late; "
                    f"the caller answered after a median of {median(pauses):.0f} ms, at most {max(pauses)} ms"
                )
        print(f"{took:.0f} s in all; {used / minutes:.1f} CPU s a call-minute, with transcripts and metrics")


def voices() -> None:
    for name in [*SPEAKERS, *(f"john-{style}" for style in (*ACCENTS, "slow", "fast", "low", "high"))]:
        lines = [from_mulaw(to_mulaw(synthesize(sentence, name, rate=8000))) for sentence in SENTENCES]
        sound = np.concatenate([np.pad(line, (8000, 0)) for line in lines])
        ends = np.cumsum([1000 + len(line) // 8 for line in lines]).tolist()
        stretches = [(end - len(line) // 8, end) for end, line in zip(ends, lines, strict=True)]
        heard = normalise(" ".join(each.text for each in recogniser().transcribe(sound, 8000, stretches)))
        said = normalise(" ".join(SENTENCES))
        right = sum(block.size for block in SequenceMatcher(None, said, heard).get_matching_blocks())
        print(f"{name:<18} {right} of {len(said)} words")


if __name__ == "__main__":
    voices() if sys.argv[1:] == ["voices"] else asyncio.run(delays())
