"""The reference protocols on real sockets, across the link."""

from scipy import stats

from tests.support import scenario

SUITE = "--suite=x25519+mlkem768/mldsa65"
ROUND_TRIPS = {
    "ikev2": 3,
    "one-round-kem": 1,
    "one-round-kem session=resumed": 1,
    "one-round-kem session=transport": 1,
    "tcp-cert window=1 size=858": 2,
    "tcp-cert window=1 size=2588": 3,
    "tcp-cert window=10 size=858": 2,
    "tcp-cert window=10 size=2588": 2,
    # Four segments go as one, two and one.
    "tcp-cert window=1": 4,
    "tcp-cert window=1 station=second": 4,
    "tcp-cert window=10": 2,
    "pq-ntor": 4,
    "ntor": 4,
}


def test_each_protocol_takes_its_round_trips(tmp_path, runtime):
    cells = scenario(tmp_path, "yardsticks", SUITE, "--netem=delay 25ms", "-n", 10, runtime=runtime)
    assert {(c["case"], round(c["round_trips"])) for c in cells} == set(ROUND_TRIPS.items())
    assert all(cell["failed"] == 0 and 0 < cell["crypto_pct"] < 20 for cell in cells)


def test_transfers_lose_data_by_their_number_of_segments(tmp_path):
    options = ["--netem=delay 5ms loss 30%", "--data-loss-only", "--suite=x25519/falcon512"]
    cells = scenario(tmp_path, "yardsticks", *options, "--case=tcp-cert", "-n", 40)
    for size, share in ((858, 0.3), (2588, 0.51)):
        hit = sum(round(c["lost_data_pct"] * 0.4) for c in cells if f"size={size}" in c["case"])
        assert stats.binomtest(hit, 80, share).pvalue > 1e-3


def test_one_round_kem_recovers_from_loss(tmp_path):
    link = [
        "--netem=delay 2ms loss 10%",
        "--set=retransmit_timeout=0.05",
        "--set=retransmit_tries=9",
    ]
    first, *_ = scenario(tmp_path, "yardsticks", SUITE, *link, "--case=one-round-kem", "-n", 30)
    assert first["failed"] == 0 and first["p95_ms"] > 50
