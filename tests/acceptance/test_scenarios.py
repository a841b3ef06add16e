"""The scenarios and the yardsticks at full size."""

import pytest
from scipy import stats

from tests.support import scenario

pytestmark = pytest.mark.acceptance


def test_a_storm_of_a_thousand(tmp_path):
    (cell,) = scenario(tmp_path, "storm", "--suite=x25519/ed25519", "--terminals=1000", "-n", 1)
    assert cell["terminals_failed"] == 0


def test_tcp_cert_on_one_hop_and_three(tmp_path):
    cells = scenario(
        tmp_path, "yardsticks", "--case=tcp-cert", "--netem=delay 5ms", "--hops=1,3", "-n", 50
    )
    for cell in cells:
        print(
            f"\n{cell['case']} {cell['suite']} on {cell['profile']}: {cell['p50_ms']:.1f} ms",
            end="",
        )
    taken = [
        round(c["round_trips"]) for c in cells if c["case"].startswith("tcp-cert window=1 size")
    ]
    assert taken == [2, 3, 2, 3]


def test_tcp_cert_in_a_rain_fade(tmp_path):
    cells = scenario(tmp_path, "yardsticks", "--profile=rain-fade", "--data-loss-only", "-n", 500)
    for cell in cells:
        figures = f"{cell['lost_data_pct']:.1f}% lose data, mean {cell['mean_ms']:.0f} ms"
        print(f"\n{cell['case']} {cell['suite']}: {figures}", end="")
        if share := {"858": 0.3, "2588": 0.51}.get(cell["case"].split()[2].removeprefix("size=")):
            assert stats.binomtest(round(5 * cell["lost_data_pct"]), 500, share).pvalue > 1e-3


def test_circuits_on_the_twelve_topologies(tmp_path):
    cells = scenario(tmp_path, "yardsticks", "--case=pq-ntor,ntor", "--profile=sagin-*", "-n", 20)
    for cell in cells:
        figures = "median {p50_ms:.0f} ms, crypto {crypto_ms:.2f} ms, {crypto_pct:.2f}%".format_map(
            cell
        )
        print(f"\n{cell['case']} on {cell['profile']}: {figures}", end="")
    assert [cell["established"] for cell in cells] == [20] * 24
