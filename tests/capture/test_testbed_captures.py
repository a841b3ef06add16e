"""Real strongSwan traffic, held against the daemon's own account and against tshark."""

import csv
import subprocess
from pathlib import Path

import pytest

from pqike.analysis.capture import read_capture
from pqike.analysis.capture.findings import find
from tests.capture.helpers import counts, our_messages, tshark_messages

FIXTURES = Path(__file__).parent / "fixtures"
FINDINGS = {
    "lossy": set(),
    "cookies": set(),
    "ipv6-ip-fragments": {"ip-fragmentation"},
    # The silence of a peer whose max_packet is too low looks like a path that drops large packets.
    "over-max-packet": {"over-max-packet", "large-packets-unanswered"},
}
each_capture = pytest.mark.parametrize("name", FINDINGS)


def path_of(name):
    return FIXTURES / f"{name}.pcap.gz"


@each_capture
@pytest.mark.parametrize("single_tap", [False, True])
def test_the_daemon_saw_the_same(name, single_tap):
    with (FIXTURES / "daemon.csv").open() as stream:
        reported = [row for row in csv.DictReader(stream) if row["capture"] == name]
    capture = read_capture([path_of(name)], single_tap=single_tap)
    assert (capture.warnings, capture.duplicates) == ([], 0)
    for handshake, row in zip(capture.handshakes, reported, strict=True):
        assert (handshake.spi, handshake.retransmits) == (row["spi"], int(row["retransmits"]))
        assert handshake.complete == (row["outcome"] == "established")
        if handshake.complete:  # the daemon's time includes checking the last response
            assert 0 < float(row["setup_ms"]) - handshake.wire_ms < 6


@each_capture
def test_tshark_reads_the_same_fragments_and_bytes(name):
    assert our_messages(read_capture([path_of(name)])) == tshark_messages(path_of(name))


@each_capture
def test_findings(name):
    assert {finding.code for finding in find(read_capture([path_of(name)]))} == FINDINGS[name]


def test_the_handshakes_that_took_a_third_round_trip_had_a_cookie_round():
    handshakes = read_capture([path_of("cookies")]).handshakes
    assert [one.cookie_rounds for one in handshakes] == [0, 0, 0, 1, 1, 1]
    assert [one.wire_ms // 400 for one in handshakes] == [2, 2, 2, 3, 3, 3]


@each_capture
def test_files_that_wireshark_has_merged_cut_and_split(name, tmp_path):
    original, doubled = path_of(name), tmp_path / "doubled.pcapng"
    subprocess.run(["mergecap", "-I", "none", "-w", doubled, original, original], check=True)
    subprocess.run(["editcap", "-s", "160", "-c", "7", doubled, tmp_path / "part"], check=True)
    capture = read_capture(list(tmp_path.glob("part*")))
    assert (counts(capture), capture.warnings) == (counts(read_capture([original])), [])


@pytest.mark.parametrize(
    ("name", "outcome", "finding"),
    [
        ("accepted", "complete", None),
        ("child-refused", "complete", None),
        ("new-address", "unknown", None),
        ("psk-client-with-esp", "complete", None),
        ("rekeyed", "complete", None),
        ("vxlan", "complete", None),
        ("wrong-psk", "refused", "refused-by-responder"),
        ("responder-distrusts", "refused", "refused-by-responder"),
        ("initiator-distrusts", "refused", "refused-by-initiator"),
        ("response-discarded", "unknown", "response-not-arriving"),
        ("two-rounds-wrong", "unknown", None),
    ],
)
def test_no_outcome_contradicts_the_daemons_log(name, outcome, finding):
    capture = read_capture([FIXTURES / "outcomes" / f"{name}.pcap"])
    (handshake,) = capture.handshakes
    assert (handshake.outcome.kind, handshake.outcome.finding) == (outcome, finding)
    assert capture.warnings == []
