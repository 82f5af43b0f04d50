"""CPU for a call-minute on a stream: ours, and DeepEval's with the same lines to the same agent.

python -m benchmarks.load.cost PYTHON_WITH_DEEPEVAL [CALLS [SECONDS]]
"""

import os
import sys
from pathlib import Path

from agenttest_runtime.audio.wav import write_wav
from agenttest_runtime.speech.synthesis import synthesize
from benchmarks.load.common import SCRIPT, between, cost, describe, perf, stream_workspace, watched

RATES = (24_000, 8000)  # DeepEval's default, and the line's own, which spares it all resampling


def deepeval(python, folder, rate, calls, seconds):
    files = [folder.root / f"{number}.wav" for number in range(len(SCRIPT))]
    for file, line in zip(files, SCRIPT, strict=True):
        write_wav(file, [synthesize(line, "linda", rate=rate)], rate)
    command = [
        python,
        "-P",
        "-Wignore",
        Path(__file__).with_name("with_deepeval.py"),
        folder.url,
        rate,
        calls,
        seconds,
        *files,
    ]
    environment = os.environ | {"DEEPEVAL_TELEMETRY_OPT_OUT": "1"}
    held, readings = watched(list(map(str, command)), cwd=folder.root, env=environment)
    print(f"  DeepEval heard a reply in {held['replies']} of {held['turns']} turns.")
    return cost(between(readings, held["from"], held["until"]), calls)


def main(python, calls=100, seconds=18):
    for frame_ms in (0, 20):
        print(f"The agent sends {f'{frame_ms} ms frames in real time' if frame_ms else 'each reply at once'}.")
        with stream_workspace("--frame-ms", frame_ms) as folder:
            ours = describe(*watched(perf("--target", calls, "--hold", seconds, "--ramp", 50), cwd=folder.root))
            for rate in RATES:
                theirs = deepeval(python, folder, rate, calls, seconds)
                print(f"  DeepEval at {rate} Hz: {theirs:.3f} CPU s a call-minute. Ours is {ours / theirs:.2f} of it.")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
