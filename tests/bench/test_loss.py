"""The forwarder and the model against real daemons that retransmit."""

import pytest

from tests.bench.checks import check_retransmit_share
from tests.support import SHORT_TIMERS, bench, handshakes, outcomes

HYBRID = "x25519+mlkem1024/mldsa87"


def test_the_share_that_retransmits_follows_the_packet_count(tmp_path):
    suites = ["x25519/ed25519", HYBRID]
    results = bench(tmp_path, suites, "delay 10ms loss 2%", SHORT_TIMERS, n=500)
    check_retransmit_share(results, 0.02)
    assert {(c["verdict"], c["model_check"]) for c in results.cells} == {("valid", "agrees")}


def test_failures_are_counted_explained_and_predicted(tmp_path):
    settings = [
        "retransmit_timeout=0.2",
        "retransmit_tries=3",
        "half_open_timeout=1",
        "ipv6=yes,no",
    ]
    results = bench(tmp_path, HYBRID, "delay 5ms loss 15%", settings, n=400)
    for cell in results.cells:
        assert (cell["verdict"], cell["model_check"]) == ("valid", "agrees")
        assert cell["established"] + cell["failed"] == 400
        assert cell["p99_ms"] == float("inf")
        assert "raise half_open_timeout" in cell["failure_causes"]
    seen = outcomes(results)
    assert seen["half-open-timeout"] and seen["retransmits-exhausted:IKE_AUTH"]
    assert all(name.startswith(("established", "half-open", "retransmits-ex")) for name in seen)


def test_ip_fragments_are_lost_like_any_packet(tmp_path):
    results = bench(
        tmp_path, "mlkem1024/ed25519", "loss 10%", [*SHORT_TIMERS, "ipv6=yes,no"], n=300
    )
    for cell in results.cells:
        assert (cell["verdict"], cell["model_check"]) == ("valid", "agrees")
        assert cell["predicted_retransmit_probability"] == pytest.approx(1 - 0.9**6)


def test_a_seed_gives_the_same_losses_at_any_pace(tmp_path):
    def retransmits(name, **options):
        (tmp_path / name).mkdir()
        results = bench(
            tmp_path / name, "x25519/ed25519", "loss 10%", SHORT_TIMERS, n=60, **options
        )
        return [row["retransmits"] for row in handshakes(results)]

    concurrent = retransmits("concurrent", seed=5)
    assert any(concurrent)
    assert retransmits("serial", seed=5, serial=True) == concurrent
    assert retransmits("other", seed=6) != concurrent


def test_each_direction_has_its_own_delay_jitter_and_loss(tmp_path):
    profile = tmp_path / "uneven.yaml"
    profile.write_text("uplink: {delay: 40ms, jitter: 20ms}\ndownlink: {delay: 10ms, loss: 5%}")
    settings = ["retransmit_timeout=0.3"]
    (cell,) = bench(tmp_path, "x25519/mldsa44", profiles=[profile], settings=settings, n=300).cells
    assert (cell["verdict"], cell["model_check"]) == ("valid", "agrees")
    assert cell["uplink_lost"] == 0 < cell["downlink_lost"]
    assert cell["uplink_delay_p99_ms"] > 58
    assert cell["downlink_delay_p50_ms"] >= 10
