"""CPU beside the usual stack, and growth with length: python -m benchmarks.signals.cost [--long]

The usual stack needs librosa, and so a NumPy that Numba supports.
Each figure is the CPU time of one thread, after a warm-up.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import wave
from itertools import cycle
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from agenttest_runtime.audio.networks import session
from agenttest_runtime.audio.samples import RATE, to_pcm
from agenttest_runtime.audio.wav import write_wav
from benchmarks.signals.common import Script, analysed, harper_valley, ms, prompt, prompt_texts, show


def conversation(agent_seconds):
    """A call in which the agent does most of the talking, and the agent's speech alone."""
    spoken = [each for each in map(prompt, prompt_texts()) if 1500 < ms(each) < 31_000]
    script, at, said = Script(), 500, []
    for speech in cycle(spoken):
        if sum(map(ms, said)) >= 1000 * agent_seconds:
            break
        at = script.caller(script.agent(at, speech) + 800, prompt("agent-pass")) + 900
        said.append(speech)
    return script.channels(noise_db=40), said


def cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def beside_the_usual_stack(folder):
    import numpy as np
    import parselmouth
    from faster_whisper.vad import get_speech_timestamps
    from speechmos import dnsmos

    # Left to itself it uses every core, and spends CPU on waiting.
    dnsmos.ort = type("OneThread", (), {"InferenceSession": staticmethod(session)})

    def usual(channels, speech):
        for channel in channels:
            get_speech_timestamps(channel)
        parselmouth.Sound(speech.astype(float), RATE).to_pitch()
        dnsmos.run(speech, RATE)

    channels, said = conversation(180)
    speech, path = np.concatenate(said), folder / "call.wav"
    write_wav(path, list(channels), RATE)
    usual(channels[:, : 10 * RATE], speech[: 10 * RATE])
    analysed(channels[:, : 10 * RATE])
    ours, theirs = cpu(lambda: analysed(path)), cpu(lambda: usual(channels, speech))
    calls = [path for path, _ in harper_valley()]
    lengths = []
    spent = cpu(lambda: lengths.extend(analysed(each).call.duration_ms for each in calls))
    return {
        "call, s": channels.shape[1] / RATE,
        "agent speech, s": len(speech) / RATE,
        "usual stack, CPU s": theirs,
        "ours, CPU s": ours,
        "times faster": theirs / ours,
        "times real time": channels.shape[1] / RATE / ours,
        "times real time on the Harper Valley calls": sum(lengths) / 1000 / spent,
    }


def whole_command(folder, minutes):
    """The command's CPU, and the peak memory of its largest process, on the Harper Valley calls end to end."""
    from agenttest_runtime.audio.decoding import read_audio

    path, left = folder / "long.wav", minutes * 60 * 8000
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        for call in cycle([to_pcm(read_audio(each, 8000)).T for each, _ in harper_valley()]):
            file.writeframes(call[:left].tobytes())
            if (left := left - len(call)) <= 0:
                break
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "agenttest_cli", "analyze", str(path), "--no-transcribe", "--json"]
    [call] = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["calls"]
    assert call["metrics"]["mean_opinion_score"]["value"]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {
        f"{minutes} minutes: CPU s": spent,
        "  times real time": 60 * minutes / spent,
        "  peak MB": after.ru_maxrss // 1024,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if "--long" in sys.argv:
            for length in (12, 120):
                show(whole_command(Path(name), length))
        else:
            show(beside_the_usual_stack(Path(name)))
