"""Means with 95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_UPPER_TAIL = 0.975


class Estimate(NamedTuple):
    mean: float
    interval: tuple[float, float] | None
    """None when one sample is all there is."""


def estimate_mean(samples: ArrayLike) -> Estimate:
    """Student's t interval."""
    values = np.asarray(samples, dtype=float)
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Estimate(mean, None)
    margin = float(special.stdtrit(count - 1, _UPPER_TAIL) * values.std(ddof=1) / count**0.5)
    return Estimate(mean, (mean - margin, mean + margin))


def estimate_rate(hits: int, trials: int) -> Estimate:
    """Wilson's interval, which stays honest at rates of 0 and 1."""
    z = float(special.ndtri(_UPPER_TAIL))
    centre = (hits + z**2 / 2) / (trials + z**2)
    margin = z * (hits * (trials - hits) / trials + z**2 / 4) ** 0.5 / (trials + z**2)
    low = centre - margin if hits > 0 else 0.0
    high = centre + margin if hits < trials else 1.0
    return Estimate(hits / trials, (low, high))


def format_number(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def format_estimate(mean: float | None, interval: tuple[float, float] | None) -> str:
    if interval is None or interval[0] == interval[1]:
        return format_number(mean)
    return f"{format_number(mean)} [{format_number(interval[0])}, {format_number(interval[1])}]"
