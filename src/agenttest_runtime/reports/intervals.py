"""The statistics that tell a change from noise."""

from collections.abc import Sequence
from functools import cache
from math import atan, comb, cos, pi, sin, sqrt
from statistics import NormalDist

ALPHA = 0.05
FEWEST_VALUES = 5

Pair = tuple[Sequence[float], Sequence[float]]


def wilson(passed: float, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    z2 = NormalDist().inv_cdf(1 - ALPHA / 2) ** 2
    middle, half = passed + z2 / 2, sqrt(z2 * (passed * (total - passed) / total + z2 / 4))
    return max(0.0, (middle - half) / (total + z2)), min(1.0, (middle + half) / (total + z2))


@cache
def chance_of_drop(passed_before: int, before: int, passed_after: int, after: int) -> float:
    """Fisher's exact test: how often so few of the passes would fall on the later side if nothing had changed."""
    passes = passed_before + passed_after
    ways = sum(comb(after, count) * comb(before, passes - count) for count in range(passed_after + 1))
    return ways / comb(before + after, passes)


@cache
def t_quantile(alpha: float, degrees: int) -> float:
    """How many standard errors leave `alpha` in the two tails of Student's distribution."""
    low, high = 0.0, 1e5
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, degrees) < 1 - alpha else (low, middle)
    return high


def _within(t: float, degrees: int) -> float:
    """The closed form for whole degrees of freedom."""
    angle, odd = atan(t / sqrt(degrees)), degrees % 2
    term, total = cos(angle) if odd else 1.0, 0.0
    for step in range(2 + odd, degrees + 1, 2):
        total += term
        term *= cos(angle) ** 2 * (step - 1) / step
    return 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _variance_of_mean(values: Sequence[float]) -> float:
    middle = mean(values)
    return sum((value - middle) ** 2 for value in values) / (len(values) - 1) / len(values)


def margin(pairs: Sequence[Pair], alpha: float) -> float | None:
    """Half the interval around the mean change over tests, from each test's values before and after.

    Where every test was repeated, the noise is what differs between attempts (Welch). Otherwise it is what differs
    between the tests' changes (a paired t interval). None where there are too few values to say.
    """
    if min(sum(len(pair[side]) for pair in pairs) for side in (0, 1)) < FEWEST_VALUES:
        return None
    samples = [values for pair in pairs for values in pair]
    if all(len(values) > 1 for values in samples):
        parts = [_variance_of_mean(values) for values in samples]
        spread = sum(part**2 / (len(values) - 1) for part, values in zip(parts, samples, strict=True))
        error, degrees = sqrt(sum(parts)) / len(pairs), sum(parts) ** 2 / spread if spread else 1
    elif len(pairs) >= FEWEST_VALUES:
        error = sqrt(_variance_of_mean([mean(after) - mean(before) for before, after in pairs]))
        degrees = len(pairs) - 1
    else:
        return None
    return error * t_quantile(alpha, max(1, min(int(degrees), 1000)))
