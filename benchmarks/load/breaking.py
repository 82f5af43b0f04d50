"""A stepped load test of a stream agent that slows down above 20 calls and drops calls above 50.

python -m benchmarks.load.breaking
"""

from benchmarks.load.common import SCRIPT, describe, perf, stream_workspace, watched

if __name__ == "__main__":
    with stream_workspace("--slows-above", 20, "--drops-above", 50, script=SCRIPT[:3]) as folder:
        result, readings = watched(perf("--target", 70, "--hold", 20, "--stepped"), cwd=folder.root)
    describe(result, readings)
    for group in result["data"]["groups"]:
        figures = {name: group[name] for name in ("calls", "success_rate", "drop_rate", "low_confidence")}
        print(f"  {group['low']}-{group['high']}: {figures}, P95 {group['latency_ms']['p95']}")
