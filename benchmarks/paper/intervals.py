"""Estimates with 95% intervals over tasks."""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

_Z = statistics.NormalDist().inv_cdf(0.975)
_RESAMPLES = 5000


class Estimate(NamedTuple):
    """A value with its 95% interval. A format applies to all three: `f"{estimate:.0%}"`."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def share(outcomes: Sequence[float]) -> Estimate:
    """With Wilson's interval. A task that was tried several times gives its share of successes."""
    count = len(outcomes)
    value = statistics.fmean(outcomes)
    centre = (count * value + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * math.sqrt(count * value * (1 - value) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(value, max(0, centre - margin), min(1, centre + margin))


def points_gained(outcomes: Sequence[float], baseline: Sequence[float]) -> Estimate:
    """One share less another over the same tasks, in points, with Bonett and Price's interval.

    That adds one task gained and one lost, so the interval has a width even if no task differs.
    """
    gains = [100 * (new - old) for new, old in zip(outcomes, baseline, strict=True)]
    padded = [*gains, 100, -100]
    centre = statistics.fmean(padded)
    margin = _Z * statistics.pstdev(padded) / math.sqrt(len(padded))
    return Estimate(statistics.fmean(gains), max(-100, centre - margin), min(100, centre + margin))


def mean(values: Sequence[float]) -> Estimate:
    """With a bootstrap interval."""
    return _bootstrap(statistics.fmean, values)


def ratio(
    above: Sequence[float],
    below: Sequence[float],
    average: Callable[[Sequence[float]], float] = statistics.fmean,
) -> Estimate:
    """Of two averages over the same tasks, with a paired bootstrap interval."""
    return _bootstrap(lambda top, bottom: average(top) / average(bottom), above, below)


def _bootstrap(statistic: Callable[..., float], *samples: Sequence[float]) -> Estimate:
    tasks = list(zip(*samples, strict=True))
    chance = random.Random(0)
    draws = (chance.choices(tasks, k=len(tasks)) for _ in range(_RESAMPLES))
    values = [statistic(*zip(*draw, strict=True)) for draw in draws]
    cuts = statistics.quantiles(values, n=40)
    return Estimate(statistic(*samples), cuts[0], cuts[-1])
