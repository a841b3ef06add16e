"""Real netem, under QEMU, against the forwarder. Emulation distorts CPU time only."""

import math

import pytest
from scipy import stats

from pqike.analysis.results.folder import Results
from tests.netem.machine import run_under_netem_kernel
from tests.support import PQIKE, bench, fragment_counts

SUITE = "x25519+mlkem1024/mldsa65"
PROFILE = "uplink: {delay: 60ms, loss: 8%}\ndownlink: {delay: 30ms, jitter: 20ms, loss: 1%}"
SETTINGS = ["retransmit_timeout=1", "retransmit_base=1", "retransmit_tries=20"]
N = 150


@pytest.fixture(scope="module")
def runs(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("netem")
    (folder / "link.yaml").write_text(PROFILE)
    command = [
        *PQIKE,
        "bench",
        "--suite",
        SUITE,
        "--profile",
        "link.yaml",
        "-n",
        N,
        "--out",
        "netem",
    ]
    command += ["--runtime=netns", "--link=netem", *(f"--set={setting}" for setting in SETTINGS)]
    console = run_under_netem_kernel([command], folder)
    assert (folder / "netem" / "summary.csv").exists(), console
    forwarder = bench(folder, SUITE, profiles=[folder / "link.yaml"], settings=SETTINGS, n=N)
    return Results(folder / "netem"), forwarder


def test_the_fragment_counts_are_the_forwarders(runs):
    netem, forwarder = runs
    assert (netem.run["link"], forwarder.run["link"]) == ("netem", "userspace")
    assert netem.cells[0]["established"] == N
    assert fragment_counts(netem) == fragment_counts(forwarder)


@pytest.mark.parametrize("way", ["uplink", "downlink"])
def test_the_loss_is_the_profiles_and_the_forwarders(runs, way):
    counts = [(run.cells[0][f"{way}_lost"], run.cells[0][f"{way}_packets"]) for run in runs]
    for lost, packets in counts:
        assert (
            stats.binomtest(lost, packets, runs[0].cells[0][f"{way}_loss_pct"] / 100).pvalue > 1e-6
        )
    assert stats.fisher_exact([[lost, packets - lost] for lost, packets in counts]).pvalue > 1e-6


@pytest.mark.parametrize("way", ["uplink", "downlink"])
def test_the_delay_is_the_profiles_and_the_forwarders(runs, way):
    for (cell,) in (run.cells for run in runs):
        delay, jitter = cell[f"{way}_delay_ms"], cell[f"{way}_jitter_ms"]
        # Five standard errors of the median, and 3 ms for the emulated kernel's own time.
        tolerance = 5 * jitter / math.sqrt(cell[f"{way}_packets"]) + 3
        assert cell[f"{way}_delay_p50_ms"] == pytest.approx(delay, abs=tolerance)
        assert cell[f"{way}_delay_p99_ms"] >= delay + 0.9 * jitter
