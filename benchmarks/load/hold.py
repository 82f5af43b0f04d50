"""Hold stream calls to an agent with a known delay on the same machine, and follow our CPU and memory.

python -m benchmarks.load.hold [CALLS [SECONDS [RAMP [FRAME_MS]]]]
"""

import sys

from benchmarks.load.common import DELAY_MS, describe, during_hold, perf, stream_workspace, watched


def main(calls=500, seconds=120, ramp=20, frame_ms=0):
    with stream_workspace("--delay-ms", DELAY_MS, "--frame-ms", frame_ms) as folder:
        result, readings = watched(perf("--target", calls, "--hold", seconds, "--ramp", ramp), cwd=folder.root)
        far_end = sum(folder.far_end.cpu_times()[:2]) / result["data"]["call_minutes"]
    describe(result, readings)
    errors = ", ".join(f"{name} {result['latency_ms'][name] - DELAY_MS:+.0f} ms" for name in ("p50", "p95", "p99"))
    print(f"  against the true {DELAY_MS} ms: {errors}. The far end took {far_end:.3f} CPU s a call-minute.")
    held = during_hold(result, readings)
    print("  MB through the hold:", *(f"{held[(len(held) - 1) * tenth // 10][2]:.1f}" for tenth in range(11)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
