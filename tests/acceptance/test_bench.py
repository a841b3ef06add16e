"""Full-size checks of the main job. Run them on an idle machine."""

import statistics
import time

import pytest
from scipy import stats

from pqike.analysis.model.prediction import predict
from pqike.analysis.paper.comparison import table_one
from pqike.analysis.results.folder import Results
from tests.bench.checks import DEFAULT_COUNTS, check_against_tshark, check_retransmit_share
from tests.bench.test_sizes import EVERY_ROW, GRID, check_sizes
from tests.support import bench, experiment, fragment_counts, handshakes, pqike

pytestmark = pytest.mark.acceptance

SEEDS = (1, 2, 3)
WAYS = ("uplink", "downlink")


def run(out, *arguments):
    done = pqike(*arguments, "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    return Results(out)


def speed_up(results):
    summed_s = sum(row["setup_ms"] or 0 for row in handshakes(results)) / 1000
    print(f"\n{summed_s:,.0f} s of set-up time in {results.run['wall_s']:.1f} s", end="")
    return summed_s / results.run["wall_s"]


def test_leo_2pct(tmp_path, runtime):
    ratios = []
    for seed in SEEDS:
        results = run(
            tmp_path / str(seed), "bench", "--runtime", runtime, "--link=userspace", "--seed", seed
        )
        assert len(handshakes(results)) == 7500
        assert fragment_counts(results) == DEFAULT_COUNTS
        check_retransmit_share(results, 0.02)
        ratios.append(speed_up(results))
        for figure, most_ms in (("p50", 0.5), ("p99", 3)):
            late_ms = max(c[f"{way}_late_{figure}_ms"] for c in results.cells for way in WAYS)
            print(f"; forwarder at most {late_ms:.2f} ms late at {figure}", end="")
            assert late_ms <= most_ms
        print(f"; {len(results.run['repeats'])} repeats", end="")
    check_against_tshark(results)
    print(f"\n{runtime}: median {statistics.median(ratios):.0f} times one at a time")


def test_without_loss_nothing_retransmits(tmp_path, prefix):
    results = run(tmp_path, "bench", "--profile", "leo-0pct", "--runtime", "netns")
    assert [(cell["established"], cell["retransmitted"]) for cell in results.cells] == [
        (500, 0)
    ] * 15


def test_sizes_of_every_row_at_three_sizes_on_both_families_with_cbc_and_gcm(tmp_path):
    check_sizes(bench(tmp_path, EVERY_ROW, settings=GRID), len(EVERY_ROW) * 12)


def test_all_of_pqc_mav_establishes(tmp_path):
    check_sizes(bench(tmp_path, "pqc-mav"), 72)


@pytest.mark.parametrize(
    "timers",
    [
        [],
        [
            "retransmit_timeout=0.5",
            "retransmit_base=1.4",
            "retransmit_tries=4",
            "half_open_timeout=3",
        ],
    ],
    ids=["default timers", "changed timers"],
)
def test_measurement_and_model_agree(tmp_path, timers):
    selection = "x25519+mlkem1024/mldsa87", [f"delay 50ms loss {p}%" for p in (2, 5, 15)], timers
    results = bench(tmp_path, *selection, n=5000)
    for cell, definition in zip(results.cells, experiment(*selection).cells, strict=True):
        model = predict(definition).time
        spread = (model.shares @ (model.times_ms - model.mean_ms) ** 2 / model.shares.sum()) ** 0.5
        mean_ms = cell["mean_network_ms"] + cell["mean_waiting_ms"]
        z = (mean_ms - model.mean_ms) / (spread / cell["established"] ** 0.5)
        print(
            f"\n{cell['profile']}: retransmitted {cell['retransmitted']} "
            f"(model {5000 * model.retransmit:.0f}), failed {cell['failed']} "
            f"({5000 * model.failure:.1f}), mean {mean_ms:.0f} ms ({model.mean_ms:.0f}, z={z:.1f})"
        )
        assert (cell["verdict"], cell["model_check"]) == ("valid", "agrees")
        assert stats.binomtest(cell["retransmitted"], 5000, model.retransmit).pvalue > 1e-3
        assert stats.binomtest(cell["failed"], 5000, model.failure).pvalue > 1e-3
        assert abs(z) < 3.3


def test_predict_as_a_whole_process():
    began = time.perf_counter()
    done = pqike("predict")
    print(f"\npredict: {time.perf_counter() - began:.2f} s")
    assert all(suite in done.stdout for suite in DEFAULT_COUNTS)


def test_the_paper(tmp_path, prefix):
    results = run(tmp_path, "paper", "--runtime", "netns", "--seed", SEEDS[0])
    print(f"\npaper: {speed_up(results):.0f} times one at a time")
    assert len(handshakes(results)) == 156 * 500
    differing = [
        row["algorithm"] for row in table_one(results) if row["measured"] != row["published"]
    ]
    assert differing == ["rsa2048", "dilithium5"]
    assert len(list(tmp_path.glob("figures/paper-figure-*.png"))) == 7
