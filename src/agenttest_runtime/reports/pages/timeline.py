"""A load test's timeline as the paths of a chart that is 1000 wide and 100 high."""

from dataclasses import dataclass
from math import ceil, floor, log10

from agenttest_runtime.perf.result import PerfResult, PhaseName


@dataclass
class Chart:
    seconds: float
    top: int
    paths: dict[str, str]
    phases: list[tuple[PhaseName, float, float]]
    """Each one's name, and its start and width as percentages."""


def _round_top(most: int) -> int:
    """A round, even number above the highest value, so that the middle line is a whole number."""
    step = 2 * 10 ** max(0, floor(log10(max(most, 1) / 2.5)))
    return int(ceil((most * 1.1 + 0.5) / step) * step)


def chart_of(load: PerfResult) -> Chart:
    line = load.timeline
    series = {"target": line.target, "in_flight": line.in_flight, "connected": line.connected, "ringing": line.ringing}
    seconds = max(len(line.connected), 1)
    top = _round_top(max(max(values, default=0) for values in series.values()))
    paths = {}
    for name, values in series.items():
        steps = (
            f"H{1000 * second / seconds:.2f}V{100 - 100 * value / top:.2f}"
            for second, value in enumerate(values)
            if not second or value != values[second - 1]
        )
        paths[name] = f"M0 100{''.join(steps)}H1000"
    phases: list[tuple[PhaseName, float, float]] = [
        (each.name, 100 * each.start_s / seconds, 100 * (min(each.end_s or seconds, seconds) - each.start_s) / seconds)
        for each in load.phases
        if each.name in ("ramp_up", "hold", "drain") and each.start_s < seconds
    ]
    return Chart(seconds, top, paths, phases)
