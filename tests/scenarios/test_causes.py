"""Failures and verdicts that come from timers and cookies, on real daemons."""

import pytest

from pqike.analysis.results.folder import Results
from pqike.harness.scenarios.storm import SCENARIO
from tests.support import bench, experiment, handshakes, pqike

SUITE = "x25519/ed25519"


@pytest.fixture(scope="module")
def storms(tmp_path_factory, prefix):
    """The round trip is 1.2 s, and copies that are a second apart always draw two cookies."""
    out = tmp_path_factory.mktemp("storms")
    timers = ["--set=retransmit_timeout=1", "--set=retransmit_timeout=2"]
    options = ["--suite", SUITE, "--netem=delay 600ms", *timers, "--terminals=60", "-n", 1]
    pqike("scenario", "storm", *options, "--runtime=netns", "--out", out)
    return Results(out)


def test_a_needless_repeat_of_ike_sa_init_is_named_as_the_cause(storms):
    early, late = storms.cells
    assert early["terminals_failed"] > 10
    assert f"| {early['terminals_failed']:.0f} cookie-mismatch: " in early["failure_causes"]
    assert early["failure_causes"].endswith("raise retransmit_timeout")
    assert late["cookie_pct"] > 20 and not late["terminals_failed"] and not late["failure_causes"]


def test_a_storm_records_the_gateways_real_buffer(storms):
    cell = storms.cells[0]
    ran = storms.run["cells"][cell["cell_id"]]["non_default_settings"]
    assert {
        cell["receive_buffer"],
        storms.run["experiment"]["settings"][0]["receive_buffer"],
        ran["charon.plugins.socket-default.receive_buffer"],
    } == {106_496}


def test_storms_with_different_buffers_are_different_cells():
    chosen = (
        experiment(SUITE, settings=given).cells[0] for given in ([], ["receive_buffer=4194304"])
    )
    usual, large = (case for cell in chosen for case in SCENARIO.cells(cell, terminals=[10]))
    assert usual.id != large.id and usual.settings_label != large.settings_label


def test_requests_ignored_for_the_half_open_limit_are_no_wait_for_a_cpu(tmp_path, prefix):
    settings = ["dos_protection=yes", "retransmit_timeout=1"]
    results = bench(tmp_path, SUITE, "delay 450ms", settings, n=12)
    (cell,) = results.cells
    assert cell["verdict"] == "cookies" and "CPU" not in cell["verdict_detail"]
    assert (
        "went unanswered" in cell["verdict_detail"] and "block_threshold" in cell["verdict_detail"]
    )
    waited = [row for row in handshakes(results) if row["retransmits"]]
    assert waited
    assert all(row["waiting_ms"] > row["initiator_ms"] + row["responder_ms"] for row in waited)


def test_the_remedy_for_repeats_that_fill_a_queue_is_a_longer_timer(tmp_path, prefix):
    settings = ["retransmit_timeout=0.02", "retransmit_tries=7", "half_open_timeout=1"]
    link = "delay 20ms rate 24kbit"
    (cell,) = bench(tmp_path, "x25519+mlkem1024/ed25519", link, settings, n=2).cells
    assert cell["failed"] == 2 and "raise retransmit_timeout" in cell["failure_causes"]
