"""Cells made from given times, for the statistics' tests."""

import numpy as np

from pqike.analysis.model.distribution import QUANTILES
from pqike.analysis.results import statistics
from pqike.analysis.results.folder import Sample


def sampled_cell(times, name="cell"):
    sample = Sample(times, np.full(len(times), 1000.0), [])
    established = len(sample.established_ms)
    cell = {
        **{"cell_id": name, "suite": name, "profile": "link", "settings": "", "verdict": "valid"},
        **{"n": len(times), "established": established, "failed": len(times) - established},
        **{
            "retransmitted": int((times > 1000).sum()),
            "mean_initiator_ms": 2,
            "mean_responder_ms": 2,
        },
        **statistics.mean(sample.established_ms, 4000).columns("mean"),
    }
    for figure, level in QUANTILES.items():
        cell |= statistics.quantile(times, level).columns(figure)
    return cell, sample


def draw(distribution, n, rng):
    times = np.append(distribution.times_ms, np.inf)
    shares = np.append(distribution.shares, distribution.failure)
    return rng.choice(times, n, p=shares / shares.sum()) + rng.gamma(4, 1, n)
