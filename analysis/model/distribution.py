"""A predicted distribution of set-up time."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_MOST_TRIES = 100


@dataclass(frozen=True)
class Distribution:
    times_ms: NDArray[np.float64]
    """Ascending."""
    shares: NDArray[np.float64]
    """The probability of establishing at each time; with `failure` they add up to 1."""
    failure: float
    retransmit: float
    """The probability that a handshake repeats at least one request."""
    samples: int = 0
    """How many handshakes were simulated; 0 if nothing was left to chance."""
    mean_bytes: float = math.inf
    """Of IP, from both peers, with repeats."""

    @property
    def method(self) -> str:
        return f"simulated, {self.samples:,} handshakes" if self.samples else "exact"

    @property
    def mean_ms(self) -> float | None:
        """Over established handshakes."""
        return float(np.average(self.times_ms, weights=self.shares)) if len(self.shares) else None

    def quantile_ms(self, level: float) -> float:
        """A failure counts as infinitely slow."""
        position = int(np.searchsorted(self.shares.cumsum(), level - 1e-12))
        return float(self.times_ms[position]) if position < len(self.times_ms) else math.inf

    def with_tries(self, tries: int, failed_try_ms: float) -> "Distribution":
        """For strongSwan's keyingtries, where 0 means for ever. The tries are independent."""
        if tries == 1 or not 0 < self.failure < 1:
            return self
        failed_before = np.arange(min(tries or _MOST_TRIES, _MOST_TRIES))[:, None]
        times = (self.times_ms + failed_before * failed_try_ms).ravel()
        shares = (self.shares * self.failure**failed_before).ravel()
        order = np.argsort(times)
        failure = self.failure ** len(failed_before)
        return replace(self, times_ms=times[order], shares=shares[order], failure=failure)

    def figures(self) -> dict[str, float | None]:
        return {
            "retransmit_probability": self.retransmit,
            "failure_probability": self.failure,
            "mean_ms": self.mean_ms,
            **{f"{name}_ms": self.quantile_ms(level) for name, level in QUANTILES.items()},
        }

    def intervals(self) -> dict[str, float | None]:
        """The figures with their 95% intervals, which are None unless they were simulated."""
        names = [f"{name}_{end}_ms" for name in ("mean", *QUANTILES) for end in ("low", "high")]
        if not self.samples:
            return self.figures() | dict.fromkeys(names)

        from pqike.analysis.results import statistics

        counts = np.diff(np.rint(self.shares.cumsum() * self.samples), prepend=0)
        established = np.repeat(self.times_ms, counts.astype(int))
        everything = np.append(established, [math.inf] * (self.samples - len(established)))
        estimates = [
            statistics.mean(established),
            *(statistics.quantile(everything, q) for q in QUANTILES.values()),
        ]
        ends = [end for estimate in estimates for end in (estimate.low, estimate.high)]
        return self.figures() | dict(zip(names, ends, strict=True))


CERTAIN_FAILURE = Distribution(np.zeros(0), np.zeros(0), failure=1.0, retransmit=1.0)
