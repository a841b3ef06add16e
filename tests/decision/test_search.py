"""Tuning and the search, by the model alone."""

import json

import pytest

from pqike.analysis.decision import search, tuning
from pqike.analysis.decision.security import parse_policies
from pqike.analysis.model.messages import exchanges
from pqike.analysis.model.prediction import predict
from pqike.analysis.spec.requirement import parse_requirement
from pqike.analysis.spec.settings import Settings
from tests.support import experiment, pqike

LARGE = "x25519+mlkem1024/mldsa87"


def tuned(suite, peer_ms=None, **selection):
    (cell,) = experiment(suite, **selection).cells
    return cell, tuning.tune(cell, peer_ms, 5000)[0]


@pytest.mark.parametrize("suite", ["x25519/ed25519", LARGE, "x25519+hqc256/sphincs192s"])
@pytest.mark.parametrize(
    "netem",
    [
        "loss 5%",
        "delay 300ms loss 2%",
        "delay 50ms loss 30%",
        "delay 100ms 80ms loss 2%",
        "delay 200ms rate 32kbit loss 1%",
        "delay 3s loss 1%",
    ],
)
def test_tuned_settings_are_safe(suite, netem):
    before, after = tuned(suite, netem=netem)
    settings, default = Settings(**after.settings.changed()), Settings()
    assert settings.send_times_ms()[-2] >= default.send_times_ms()[-2]
    assert settings.send_times_ms()[-1] >= default.send_times_ms()[-1]
    assert tuning.outage_survived_half_open_ms(settings) >= 24_160
    assert predict(after, 5000).time.failure <= predict(before, 5000).time.failure + 1e-9
    # The same link without its loss: by simulation, and not by the tuner's own arithmetic.
    lossless = netem.rpartition("loss")[0] + "loss 0%"
    values = [f"{name}={getattr(settings, name)}" for name in tuning.TUNED]
    assert predict(experiment(suite, lossless, values).cells[0], 5000).time.retransmit == 0


def test_timers_stay_where_nothing_is_gained_and_given_values_are_kept():
    before, after = tuned(LARGE, profiles=["narrowband"])
    assert after.settings.send_times_ms() == before.settings.send_times_ms()
    _, after = tuned(LARGE, profiles=["leo-2pct"], settings=["fragment_size=1000"])
    assert (after.settings.fragment_size, after.settings.retransmit_timeout) == (1000, 1.12)


def test_fragments_fit_a_black_hole():
    before, after = tuned(LARGE, profiles=["mtu-1280-black-hole"])
    assert predict(before).obstacle and not predict(after).obstacle


def test_predicted_bytes_are_those_of_one_copy_without_loss():
    (cell,) = experiment(LARGE).cells
    steps = exchanges(cell.suite, cell.settings)
    assert predict(cell).time.mean_bytes == sum(
        s.request.ip_bytes + s.response.ip_bytes for s in steps
    )


def test_pruning_keeps_the_choice(monkeypatch):
    suites = ["nist-l3", "default"]
    cells = search.admitted(experiment(suites, "delay 50ms loss 5%").cells, parse_policies([]))

    def choice(limit):
        order = search.ranked(found, [parse_requirement(limit)])
        return order[0].cell

    found = search.search(cells, None)
    pruned = [choice(limit) for limit in ("p99<9s", "bytes<12kB")]
    monkeypatch.setattr(search, "_unbeaten", list)
    fewer, found = len(found), search.search(cells, None)
    assert fewer < len(found)
    assert pruned == [choice(limit) for limit in ("p99<9s", "bytes<12kB")]


def recommend(tmp_path, *arguments):
    done = pqike(
        "recommend", *arguments, "--predict-only", "--format=json", "--out", tmp_path / "o"
    )
    return done, json.loads(done.stdout or "{}")


@pytest.mark.parametrize(
    ("policy", "suite", "stock"),
    [
        ("cnsa2", "ecp384+mlkem1024/mldsa87", False),
        ("stock,hybrid", "x25519+mlkem1024/ed25519", True),
        ("NIST L5", LARGE, False),
    ],
)
def test_policies(tmp_path, policy, suite, stock):
    done, found = recommend(tmp_path, "--policy", policy, "--require", "p99<5s")
    assert (done.returncode, found["choice"]["suite"], found["stock"]) == (0, suite, stock)


def test_a_classical_suite_is_recommended_only_if_asked_for(tmp_path):
    suite = "x25519/ed25519"
    done, _ = recommend(tmp_path, "--suite", suite)
    assert done.returncode == 1 and "the closest is" in done.stderr
    assert recommend(tmp_path, "--suite", suite, "--policy=any")[1]["choice"]["suite"] == suite


def test_a_classical_root_is_no_post_quantum_authentication(tmp_path):
    done, _ = recommend(tmp_path, "--policy=pq-auth", "--suite", LARGE, "--set=chain=rsa4096")
    assert done.returncode == 1


def test_when_nothing_qualifies_the_closest_is_named_and_nothing_is_written(tmp_path):
    done, found = recommend(tmp_path, "--policy=cnsa2", "--require", "p99<100ms")
    assert (done.returncode, found["choice"]) == (1, None)
    assert "mlkem1024/mldsa87" in found["reasons"][0]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "option", ["--gateway=a\n}include /x", "--gateway=::1%\n}", "--initiator-subnet=::%}/0"]
)
def test_users_text_cannot_reach_a_configuration(tmp_path, option):
    assert recommend(tmp_path, "--policy=cnsa2", option)[0].returncode == 2


def test_unsafe_timers_of_the_users_are_not_handed_over(tmp_path):
    cell = ["--suite", LARGE, "--profile=geo-2pct", "--predict-only", "--out", tmp_path]
    done = pqike("tune", *cell, "--set=retransmit_timeout=0.1")
    assert done.returncode == 1 and "repeat after 100 ms" in done.stdout
    assert not list(tmp_path.iterdir())
    assert pqike("tune", *cell, "--set=retransmit_timeout=1").returncode == 0
