"""Intervals must cover the truth on samples shaped like real set-up times."""

import math

import numpy as np
import pytest
from scipy import stats

from pqike.analysis.model.prediction import predict
from pqike.analysis.results import statistics
from pqike.analysis.results.model_check import P_VALUE, mean_p_value
from tests.support import experiment

ROUNDS = 2000


def samples(suite, loss, n):
    model = predict(experiment(suite, f"delay 50ms loss {loss}%").cells[0]).time
    rng = np.random.default_rng(1)
    return model, rng.choice(model.times_ms, (ROUNDS, n), p=model.shares / model.shares.sum())


@pytest.mark.parametrize("n", [10, 50, 500])
@pytest.mark.parametrize(
    ("suite", "loss"),
    [("x25519/ed25519", 0.1), ("x25519/ed25519", 2), ("x25519+mlkem1024/mldsa87", 5)],
)
def test_the_interval_of_the_mean_covers(suite, loss, n):
    model, rounds = samples(suite, loss, n)
    estimates = [statistics.mean(sample, unseen_step=4000) for sample in rounds]
    assert np.mean([e.low <= model.mean_ms <= e.high for e in estimates]) > 0.94


def test_the_interval_of_the_mean_is_not_needlessly_wide():
    _, rounds = samples("x25519+mlkem1024/mldsa87", 2, 500)
    widths = [(e := statistics.mean(sample, 4000)).high - e.low for sample in rounds]
    assert np.median(widths) < 1.15 * 2 * 1.96 * rounds.mean(axis=1).std()


@pytest.mark.parametrize("level", [0.5, 0.95, 0.99])
def test_the_interval_of_a_quantile_covers(level):
    rounds = np.random.default_rng(2).uniform(size=(ROUNDS, 500))
    estimates = [statistics.quantile(sample, level) for sample in rounds]
    assert 0.94 < np.mean([e.low <= level <= e.high for e in estimates]) < 0.995


def test_a_small_sample_cannot_bound_p99():
    assert statistics.quantile(np.arange(1.0, 101), 0.99) == (99, 97, math.inf)


def test_failures_are_infinitely_slow():
    times = np.array([1.0] * 98 + [math.inf] * 2)
    assert statistics.quantile(times, 0.95).value == 1
    assert statistics.quantile(times, 0.99).value == math.inf


@pytest.mark.parametrize("count", [0, 7, 500])
def test_shares_match_scipy(count):
    assert statistics.share(count, 500)[1:] == pytest.approx(
        stats.binomtest(count, 500).proportion_ci()
    )


def test_the_check_of_the_mean_alarms_only_when_it_should():
    model, rounds = samples("x25519+mlkem1024/mldsa87", 2, 500)
    means = rounds.mean(axis=1)
    assert min(mean_p_value(model, mean, 500, 0) for mean in (means.min(), means.max())) > P_VALUE
    assert max(mean_p_value(model, model.mean_ms * f, 500, 0) for f in (0.6, 1.5)) < P_VALUE
