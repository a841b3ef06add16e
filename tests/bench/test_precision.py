"""--precision: the stopping rule, and a real run."""

from dataclasses import replace

import numpy as np
import pytest

from pqike.analysis.model.prediction import predict
from pqike.analysis.results import precision, statistics
from pqike.analysis.results.folder import Results
from pqike.harness.lane.netns import NamespaceRuntime
from pqike.harness.run.entry import measure
from pqike.harness.run.plan import Options, Plan
from tests.decision.samples import draw
from tests.support import experiment, pqike


@pytest.mark.parametrize(
    ("planned", "true"), [("2%", "2%"), ("0.3%", "0.3%"), ("0.5%", "2%"), ("2%", "0.5%")]
)
def test_the_interval_still_covers_the_mean(planned, true):
    """Also where the model that planned the first sample is wrong."""
    cell, real = (
        experiment("x25519+mlkem768/mldsa65", f"delay 50ms loss {loss}").cells[0]
        for loss in (planned, true)
    )
    model, first = predict(real).time, precision.first_sample(cell, 0.15)
    rng, covered = np.random.default_rng(1), 0
    for _ in range(1000):
        times = draw(model, first, rng)
        while more := precision.next_sample(cell, times, 0.15) - len(times):
            times = np.append(times, draw(model, more, rng))
        estimate = precision.mean_estimate(cell, times[np.isfinite(times)])
        assert precision.reach(estimate) <= 0.15
        covered += estimate.low <= model.mean_ms + 4 <= estimate.high
    assert covered >= 940


def test_each_cell_gets_the_sample_that_it_needs(tmp_path, prefix):
    links = ["--netem=delay 20ms", "--netem=delay 20ms loss 3%", "--set=retransmit_timeout=0.2"]
    run = ["bench", "--suite=x25519/ed25519", *links, "--seed=1", "--runtime=netns"]
    run += ["--no-report", "--precision"]
    assert pqike(*run, "7%", "--out", tmp_path / "a").returncode == 0
    steady, lossy = Results(tmp_path / "a").cells
    assert steady["n"] == precision.LEAST_SAMPLE < lossy["n"]
    assert all(precision.reach(statistics.mean_of(c)) <= 0.07 for c in (steady, lossy))

    capped = pqike(*run, "1%", "-n", 50, "--out", tmp_path / "b")
    assert capped.returncode == 1 and "did not reach the precision within 50" in capped.stdout


def test_a_first_sample_that_is_too_small_grows(tmp_path, prefix, monkeypatch):
    monkeypatch.setattr(precision, "first_sample", lambda *_: 20)
    cells = experiment("x25519/ed25519", "delay 20ms loss 3%", ["retransmit_timeout=0.2"], n=5000)
    plan = Plan(replace(cells, precision=0.1), Options(1, "userspace"))
    (cell,) = measure(plan, lambda: NamespaceRuntime(prefix), tmp_path).cells
    assert cell["verdict"] == "valid" and cell["n"] > 200
    assert precision.reach(statistics.mean_of(cell)) <= 0.1
