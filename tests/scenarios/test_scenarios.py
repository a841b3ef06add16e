"""Each scenario, on real daemons."""

import json

import pytest

from pqike.analysis.capture import read_capture
from pqike.analysis.results.folder import Results
from pqike.harness.scenarios import streams
from tests.support import pqike, scenario, tshark

HYBRID = "--suite=x25519+mlkem1024/mldsa65"


def test_traffic_for_each_cipher(tmp_path):
    options = ["--netem=delay 10ms", "--seconds=1", "-n", 60, "--set=cipher=aes256gcm16,ascon128a"]
    cells = scenario(tmp_path, "traffic", *options)
    assert [cell["cipher"] for cell in cells] == ["aes256gcm16", "ascon128a"]
    for cell in cells:
        assert (cell["failed"], cell["telemetry_sent"], cell["telemetry_lost"]) == (0, 192, 0)
        assert cell["p50_ms"] > 20 and cell["telemetry_delay_ms"] > 10
        assert 0 < cell["link_mbit"] <= 31 and cell["capacity_mbit"] and cell["gateway_cpu_pct"]
    assert "kernel-libipsec" in (tmp_path / "report.html").read_text()


def test_telemetry_is_mavlink_2_and_would_be_seen_in_the_clear():
    from pymavlink.dialects.v20 import common

    frames = streams.mavlink_frames()
    messages = common.MAVLink(None).parse_buffer(b"".join(frames[:400]))
    assert len(messages) == 400 and len(set(frames)) == len(frames)
    assert {frame[0] for frame in frames} == {0xFD}
    assert streams.plaintext_frames(b"headers".join(frames[:400])) == 400


def test_ten_hybrid_rekeys_lose_no_telemetry_and_show_none(tmp_path):
    cells = scenario(tmp_path, "rekey", HYBRID, "--netem=delay 5ms", "-n", 10)
    assert [cell["case"].split()[0] for cell in cells] == ["child", "ike", "reauth", "switch"]
    for cell, round_trips in zip(cells, (2, 2, 3, 3), strict=True):
        assert (cell["established"], cell["telemetry_lost"]) == (10, 0)
        assert cell["telemetry_sent"] > 640 and cell["p50_ms"] > 10 * round_trips
        assert cell["followup_fragments"] == ("2/2" if round_trips == 2 else None)
        mean_s = cell["mean_ms"] / 1000
        assert cell["overhead_pct_1min"] == pytest.approx(100 * mean_s / (60 + mean_s), 1e-3)
        capture = Results(tmp_path).capture_of(cell)
        assert streams.plaintext_frames(capture.read_bytes()) == 0
        packets = tshark(capture, "esp.spi", "isakmp.ispi")
        assert all(any(packet) for packet in packets)
        assert len({spi for spi, _ in packets if spi}) == 11
    offers = {
        h.exchanges[1].request.fragments
        for h in read_capture([capture]).handshakes
        if h.auth_answered
    }
    assert offers == {1, 2}


def test_a_rekey_under_loss_loses_only_what_the_link_does(tmp_path):
    link = ["--netem=delay 5ms loss 8%", "--set=retransmit_timeout=0.1", "--set=retransmit_tries=9"]
    (cell,) = scenario(tmp_path, "rekey", HYBRID, *link, "--case=child", "-n", 5, "--cpu-limit=50%")
    assert cell["established"] == 5
    assert (
        cell["telemetry_lost"] == pytest.approx(cell["lost_by_link"], abs=1)
        and cell["lost_by_link"]
    )


def test_handover(tmp_path, runtime):
    hops = ["--hops=1,3"] if runtime == "netns" else ["--hops=1", "--case=full"]
    cells = scenario(
        tmp_path, "handover", HYBRID, "--profile=leo-0pct", *hops, "-n", 3, runtime=runtime
    )
    assert len(cells) == (6 if runtime == "netns" else 1)
    for cell in cells:
        method = cell["case"].split()[0]
        waits = 1 / cell["hops"] * (method == "mobike")
        assert (cell["established"], cell["uplink_delay_ms"]) == (3, 50 * cell["hops"])
        assert cell["predicted_round_trips"] == {"full": 3, "mobike": 4}.get(method, 0)
        assert round(cell["round_trips"] - waits) == cell["predicted_round_trips"]
        assert cell["lost_pct_1min"] == pytest.approx(cell["mean_ms"] / 600, 1e-3)


def test_outage(tmp_path):
    timers = ["--set=retransmit_timeout=0.3", "--dpd-delay=1"]
    survives, restarts = scenario(tmp_path, "outage", HYBRID, *timers, "--seconds=2.5", "-n", 1)
    assert (survives["restarted"], restarts["restarted"]) == (0, 1)
    assert 50 < survives["mean_ms"] < 150 and restarts["mean_ms"] > 350


def test_storm(tmp_path):
    link = ["--netem=delay 20ms rate 4mbit", "--suite=x25519+mlkem768/falcon512"]
    few, many = scenario(tmp_path, "storm", *link, "--terminals=10,80", "-n", 2)
    assert (few["cookie_pct"], few["terminals_failed"], many["terminals_failed"]) == (0, 0, 0)
    assert many["cookie_pct"] > 20 and many["gateway_cpu_s"] > few["gateway_cpu_s"]
    # Each terminal sends 4.4 kB, and alone would be up within 0.2 s.
    assert many["mean_ms"] > 80 * 4400 * 8 / 4000
    handshakes = read_capture([Results(tmp_path).capture_of(many)]).handshakes
    assert (len(handshakes), len({h.endpoints[0] for h in handshakes})) == (160, 80)
    assert json.loads(pqike("compare", tmp_path, tmp_path, "--format=json").stdout)


def test_a_tunnel_that_cannot_come_up_says_why(tmp_path, prefix):
    options = [
        HYBRID.replace("65", "87"),
        "--set=max_packet=10000",
        "--case=child",
        "--runtime=netns",
    ]
    done = pqike("scenario", "rekey", *options, "--out", tmp_path)
    assert done.returncode == 1 and "set charon.max_packet to 13000" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["storm", "--terminals=0"], "whole number from 1 to 4000"),
        (["storm", "--profile=leo-nat"], "has a NAT"),
        (["storm", "--cpu-limit=initiator=10%"], "only the gateway"),
        (["rekey", "--profile=narrowband"], "too slow"),
        (["rekey", "--hops=3"], "has no --hops"),
        (["handover", "--case=ful"], "'full'"),
        (["handover", "--profile=isl-3hop", "--hops=9"], "more than 16 hops"),
        (["outage", "--set=ipv6=yes"], "IPv4"),
        (["yardsticks", "--suite=modp3072/ed25519"], "do not run modp3072"),
    ],
)
def test_bad_input(tmp_path, arguments, message):
    done = pqike("scenario", *arguments, "--out", tmp_path / "out")
    assert done.returncode == 2 and message in done.stderr
    assert not list(tmp_path.iterdir())
