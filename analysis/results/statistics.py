"""Estimates with 95% intervals for set-up times, which are clustered and heavily skewed."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

CONFIDENCE = 0.95
LEAST_FOR_A_MEAN = 10
_TAIL = (1 - CONFIDENCE) / 2

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None

    def columns(self, name: str, unit: str = "_ms") -> dict[str, float | None]:
        names = (f"{name}{unit}", f"{name}_low{unit}", f"{name}_high{unit}")
        return dict(zip(names, self, strict=True))


def share(count: int, n: int) -> Estimate:
    """The Clopper-Pearson interval."""
    if not n:
        return Estimate(None)
    low = special.betaincinv(count, n - count + 1, _TAIL) if count else 0
    high = special.betaincinv(count + 1, n - count, 1 - _TAIL) if count < n else 1
    return Estimate(count / n, float(low), float(high))


def quantile(values: Floats, level: float) -> Estimate:
    """The nearest-rank quantile, between order statistics that hold for any distribution.

    The upper end is infinite where the sample is too small to bound the quantile.
    """
    n = len(values)
    if not n:
        return Estimate(None)
    ranked = np.concatenate([[0], np.sort(values), [math.inf]])
    at_most = special.bdtr(np.arange(n + 1), n, level)
    low, high = np.searchsorted(at_most, _TAIL, "right"), np.searchsorted(at_most, 1 - _TAIL) + 1
    rank = math.ceil(round(level * n, 9))
    return Estimate(float(ranked[rank]), float(ranked[low]), float(ranked[high]))


def mean(values: Floats, unseen_step: float = 0) -> Estimate:
    """The mean, with the gamma interval of Fay and Feuer (1997) for the excess over the fastest.

    That excess is a weighted count of rare events, for which the t interval is far too narrow.
    The upper end allows for one more event as large as the largest seen, or as `unseen_step`,
    so a sample that happened to hold no retransmission does not claim that there are none.
    """
    n = len(values)
    if n < LEAST_FOR_A_MEAN:
        return Estimate(float(values.mean()) if n else None)
    floor = float(values.min())
    excess, variance = float(values.mean()) - floor, float(values.var(ddof=1)) / n
    another = max(float(values.max()) - floor, unseen_step) / n

    def gamma_quantile(centre: float, spread: float, level: float) -> float:
        if centre <= 0 or spread <= 0:
            return 0
        return float(special.gammaincinv(centre**2 / spread, level)) * spread / centre

    return Estimate(
        floor + excess,
        floor + gamma_quantile(excess, variance, _TAIL),
        floor + gamma_quantile(excess + another, variance + another**2, 1 - _TAIL),
    )


def binomial_p_value(count: int, n: int, probability: float) -> float:
    """Twice the smaller tail."""
    at_least = special.bdtrc(count - 1, n, probability) if count else 1
    return min(1.0, 2 * float(min(special.bdtr(count, n, probability), at_least)))


def mean_of(summary: Mapping[str, Any]) -> Estimate:
    return Estimate(summary["mean_ms"], summary["mean_low_ms"], summary["mean_high_ms"])


def ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """With an interval from those of the two estimates, combined on the log scale (MOVER)."""
    if not (top.value and bottom.value):
        return Estimate(None)
    value = top.value / bottom.value
    if not (top.low and top.high and bottom.low and bottom.high):
        return Estimate(value)
    down = math.hypot(math.log(top.low / top.value), math.log(bottom.high / bottom.value))
    up = math.hypot(math.log(top.high / top.value), math.log(bottom.low / bottom.value))
    return Estimate(value, value / math.exp(down), value * math.exp(up))
