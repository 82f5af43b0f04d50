"""Times in whole milliseconds, kept as counts: the percentiles are exact, and a longer test needs no more memory."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from agenttest_runtime.metrics.rollup import percentile
from agenttest_runtime.perf.result import Percentiles


class _InOrder(Sequence[float]):
    def __init__(self, counts: Counter[int]) -> None:
        self._values = sorted(counts)
        self._ends = list(accumulate(map(counts.__getitem__, self._values)))

    def __len__(self) -> int:
        return self._ends[-1]

    def __getitem__(self, index: Any) -> Any:
        return self._values[bisect_right(self._ends, index)]


def percentiles(counts: Counter[int]) -> Percentiles:
    if not counts:
        return Percentiles()
    ordered = _InOrder(counts)
    p50, p90, p95, p99 = (round(percentile(ordered, share), 1) for share in (0.5, 0.9, 0.95, 0.99))
    return Percentiles(p50=p50, p90=p90, p95=p95, p99=p99, samples=len(ordered))


def rate(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None


class Mean:
    def __init__(self) -> None:
        self._total, self._count = 0.0, 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self._total += value
            self._count += 1

    def value(self, digits: int = 0) -> float | None:
        return round(self._total / self._count, digits) if self._count else None
