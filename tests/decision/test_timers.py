"""The timers that `tune` and `recommend` hand over, by the model alone."""

import json
from dataclasses import replace

import pytest

from pqike.analysis.decision import tuning
from pqike.analysis.model.messages import exchanges
from pqike.analysis.model.prediction import predict
from tests.support import experiment, pqike

SMALL, LARGE = "x25519+mlkem1024/ed25519", "x25519+mlkem1024/mldsa87"
LEO = "delay 50ms loss 2%"
SLOW_UPLINK = "delay: 400ms\njitter: 200ms\nloss: 2%\nuplink: {rate: 22kbit}\n"


def tuned(suite, netem, settings=(), peer_ms=None):
    (cell,) = experiment(suite, netem, ["child_sa=yes", *settings]).cells
    return cell, tuning.tune(cell, peer_ms, 3000)[0]


def decide(tmp_path, command, *arguments):
    """The JSON document, and the comments of both strongswan.conf files as running text."""
    out = tmp_path / "out"
    done = pqike(command, *arguments, "--predict-only", "--format=json", "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    files = [path.read_text().replace("\n# ", " ") for path in out.glob("config/*/strongswan.conf")]
    assert len(files) == 2
    return json.loads(done.stdout), files


@pytest.mark.parametrize(
    ("suite", "netem", "least_ms"),
    [
        (SMALL, LEO, 100 + 1000),
        (SMALL, "delay 300ms loss 2%", 600 + 1000),
        # Its first request alone fills a packet.
        ("mlkem768/ed25519", LEO, 100 + 1400),
        # Nothing bounds this queue.
        (SMALL, "delay 30ms loss 1% rate 4mbit", 4000),
    ],
)
def test_the_first_timer_outlasts_a_cookie_through_full_queues(suite, netem, least_ms):
    _, after = tuned(suite, netem)
    first_ms = after.settings.send_times_ms()[1]
    assert least_ms <= first_ms <= least_ms + 100
    assert first_ms >= tuning.storm_timeout_ms(exchanges(after.suite, after.settings), after)


def test_a_profiles_own_queue_sets_the_first_timer(tmp_path):
    (path := tmp_path / "hub.yaml").write_text("delay: 30ms\nloss: 1%\nrate: 4Mbit\nqueue: 500\n")
    (cell,) = experiment(SMALL, profiles=[path]).cells
    # 500 packets of 1,280 bytes take 1.28 s, each way.
    assert 2.6 < tuning.tune(cell, None, 3000)[0].settings.retransmit_timeout < 2.7


@pytest.mark.parametrize("suite", [SMALL, LARGE])
@pytest.mark.parametrize("netem", [LEO, "delay 700ms loss 10%", "delay 3s loss 1%"])
def test_repeats_stay_near_the_defaults_and_the_responder_waits_for_them(suite, netem):
    before, after = tuned(suite, netem)
    own, default = (cell.settings.send_times_ms()[:-1] for cell in (after, before))
    for now in range(0, default[-1], 100):
        assert sum(t <= now for t in own) <= sum(t <= now for t in default) + 2
    assert after.settings.half_open_timeout * 1000 >= own[-1]


def test_the_gain_on_a_lossy_link_remains():
    before, after = (predict(cell).time.quantile_ms(0.99) for cell in tuned(SMALL, LEO))
    assert before > 3 * after


def test_a_slow_signer_lengthens_the_timer():
    assert tuned(LARGE, LEO, peer_ms=1900)[1].settings.retransmit_timeout == 2.5


def test_the_default_stays_where_only_the_margin_would_make_it_slower():
    _, after = tuned(SMALL, "delay 1800ms loss 2%")
    assert tuning.has_default_timers(after.settings)


def test_the_default_stays_with_a_short_half_open_timeout():
    assert tuning.has_default_timers(tuned(LARGE, LEO, ["half_open_timeout=30"])[1].settings)
    assert not tuning.has_default_timers(tuned(LARGE, LEO, ["half_open_timeout=150"])[1].settings)


@pytest.mark.parametrize("suite", [SMALL, LARGE, "frodo640aes/ed25519"])
def test_the_stated_rate_is_where_needless_repeats_begin(suite):
    _, after = tuned(suite, LEO)
    rate = tuning.reach(after, 0).slowest_rate_kbit

    def repeats(kbit):
        (slow,) = experiment(suite, f"delay 50ms rate {kbit}kbit").cells
        return predict(replace(after, profile=slow.profile)).time.retransmit

    assert (repeats(rate), repeats(0.9 * rate)) == (0, 1)


@pytest.mark.parametrize(("command", "suite"), [("tune", LARGE), ("recommend", SMALL)])
def test_the_rate_is_in_the_output_and_in_each_file(tmp_path, command, suite):
    found, files = decide(tmp_path, command, "--suite", suite, "--netem", LEO)
    words = f"hold down to {found['timers_hold']['slowest_rate_kbit']} kbit/s"
    assert all(words in text for text in [" ".join(found["reasons"]), *files])
    assert "WARNING" not in files[0]


@pytest.mark.parametrize("setting", ["retransmit_timeout=0.3", "retransmit_base=1.2"])
def test_a_users_own_eager_timers_are_marked(tmp_path, setting):
    found, files = decide(tmp_path, "tune", "--suite", SMALL, "--netem", LEO, "--set", setting)
    assert all("NOT SAFE" in text for text in [" ".join(found["reasons"]), *files])


@pytest.fixture
def slow_uplink(tmp_path):
    (path := tmp_path / "slow.yaml").write_text(SLOW_UPLINK)
    return "--profile", path


@pytest.mark.parametrize("command", ["tune", "recommend"])
def test_slower_timers_come_with_their_reason(tmp_path, slow_uplink, command):
    found, files = decide(tmp_path, command, "--suite", LARGE, *slow_uplink)
    assert found["choice"]["settings"]["retransmit_timeout"] > 4
    assert all("trade time for bytes" in text for text in [" ".join(found["reasons"]), *files])


@pytest.mark.parametrize(
    ("command", "wish"),
    [
        ("recommend", "--require=p99<22s"),
        ("recommend", "--require=p99<100s"),
        ("tune", "--set=retransmit_timeout=4"),
    ],
)
def test_a_wish_for_time_takes_the_faster_timers(tmp_path, slow_uplink, command, wish):
    found, _ = decide(tmp_path, command, "--suite", LARGE, *slow_uplink, wish)
    assert found["choice"]["settings"]["retransmit_timeout"] == 4


def test_tune_marks_a_flawed_suite(tmp_path):
    found, files = decide(tmp_path, "tune", "--suite=x25519+hqc128/ed25519")
    assert all("hqc128: " in text for text in [" ".join(found["reasons"]), *files])
