"""`pqike fragments` as users run it."""

import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.capture.helpers import ETHERNET, PCAP, run
from tests.capture.synthetic import AUTH, INFORMATIONAL, NOTIFY, Conversation, eventful, hybrid
from tests.capture.wire import FileForm

FRAMES = ETHERNET.frames(eventful())
CONTENT = PCAP.encode(FRAMES)


def test_json_from_gzipped_pcapng_on_standard_input():
    content = FileForm(pcapng=True, gzipped=True).encode(FRAMES)
    status, output, errors = run("-", "--format", "json", stdin=content)
    assert (status, errors) == (0, "")
    report = json.loads(output)
    assert [
        (one["complete"], one["retransmits"], one["wire_ms"]) for one in report["handshakes"]
    ] == [
        (True, 0, 50.02),
        (True, 0, 50),
        (True, 1, 4040.01),
        (False, 2, None),
    ]
    wanted = ("exchange", "message_id", "request_fragments", "response_fragments")
    last = [one["exchanges"][-1] for one in report["handshakes"]]
    assert [last[0][name] for name in wanted] == ["IKE_AUTH", 2, 4, 3]
    assert [last[3][name] for name in (*wanted, "request_missing")] == ["IKE_AUTH", 1, 3, None, [2]]
    auth = report["summary"]["exchanges"][2]
    assert (auth["exchange"], auth["count"], auth["unanswered"]) == ("IKE_AUTH", 4, 1)
    assert auth["request"] == {
        "messages": 4,
        "fragments": 4 + 1 + 3 + 3,
        "fewest_fragments": 1,
        "most_fragments": 4,
        "ip_fragments": 3,
        "missing_fragments": 1,
        "bytes": 4700 + 3100 + 3100,
        "unknown_size": 1,
        "repeats": 3,
    }
    assert (report["findings"][0]["code"], report["findings"][0]["spis"]) == (
        "ip-fragmentation",
        ["00000000000000a1"],
    )


def test_csv_has_a_row_for_each_exchange_and_warnings_stay_off_it():
    status, output, errors = run("-", "--format", "csv", stdin=CONTENT[:-5])
    rows = list(csv.DictReader(io.StringIO(output)))
    assert (status, len(rows), rows[-1]["request_missing"]) == (0, 10, "2")
    assert errors.startswith("pqike: warning: standard input is cut short")


def test_a_long_table_lists_stalled_handshakes_first_and_sums_them_all():
    stalled = Conversation(0xDEAD, start_ms=100).sa_init()
    stalled.encrypted(AUTH, 1, [300])
    sent = [one for spi in range(1, 26) for one in hybrid(spi).sent] + stalled.sent
    content = PCAP.encode(ETHERNET.frames(sent))
    output = run("-", stdin=content)[1]
    assert output.count(" -> ") == 20
    assert output.index("dead") < output.index("complete in")
    assert "Total: 26 handshakes, 25 complete, 1 stalled" in output
    assert "IKE_AUTH 26 1-4/3 101/75 0/0 117800/92500 0/0 1" in " ".join(output.split())
    assert run("-", "--all", stdin=content)[1].count(" -> ") == 26


def test_a_refusal_is_counted_apart_and_explained_in_every_format():
    talk = Conversation(0xBAD).sa_init()
    talk.encrypted(AUTH, 1, [700])
    talk.encrypted(AUTH, 1, [80], response=True, first=NOTIFY)
    content = PCAP.encode(ETHERNET.frames(talk.sent + hybrid().sent))
    report = json.loads(run("-", "--format", "json", stdin=content)[1])
    refused = report["handshakes"][0]
    assert (refused["complete"], refused["outcome"], refused["stalled"]) == (
        False,
        "refused",
        "IKE_AUTH",
    )
    totals = [report["summary"][name] for name in ("complete", "refused", "stalled", "timed")]
    assert (totals, report["findings"][0]["code"]) == ([1, 1, 0, 1], "refused-by-responder")
    rows = list(csv.DictReader(io.StringIO(run("-", "--format", "csv", stdin=content)[1])))
    assert [row["outcome"] for row in (rows[0], rows[-1])] == ["refused", "complete"]
    table = run("-", stdin=content)[1]
    assert "2 handshakes, 1 complete, 0 stalled, 1 refused" in table
    assert max(map(len, table.splitlines())) <= 100


def test_liveness_checks_are_one_row_and_the_troubled_ones_stay_in_view():
    talk = hybrid()
    for message_id in range(3, 1003):
        talk.exchange(INFORMATIONAL, message_id, [80], [80], by_responder=message_id % 2 == 0)
    talk.encrypted(INFORMATIONAL, 1001, [80], wait=4000)
    talk.encrypted(INFORMATIONAL, 1003, [80])
    content = PCAP.encode(ETHERNET.frames(talk.sent))
    table = run("-", stdin=content)[1].split("Total:")[0]
    assert [" ".join(line.split()) for line in table.splitlines() if "INFORMATIONAL" in line] == [
        "INFORMATIONAL x 999 3-1002 1/1 0/0 80/80 0/0 10.0",
        "INFORMATIONAL 1001 1/1 0/0 80/80 1/0 10.0",
        "INFORMATIONAL 1003 1/- 0/- 80/- 0/- -",
    ]
    assert run("-", "--all", stdin=content)[1].count("INFORMATIONAL") == 1001 + 1


def test_the_ladder_is_printed_and_saved(tmp_path):
    svg = tmp_path / "ladder.svg"
    status, output, _ = run("-", "--ladder", "0x00000000000000B", "--svg", svg, stdin=CONTENT)
    assert (status, output.count("repeat 1")) == (0, 2)
    assert ElementTree.parse(svg).getroot().tag.endswith("svg")


def test_a_profile_adds_predictions_to_every_format():
    options = ("-", "--profile", "geo-0pct", "--format")
    handshakes = json.loads(run(*options, "json", stdin=CONTENT)[1])["handshakes"]
    assert [one["predicted"]["p99_ms"] for one in handshakes] == [1800, 1800, 1200, None]
    rows = list(csv.DictReader(io.StringIO(run(*options, "csv", stdin=CONTENT)[1])))
    assert [row["predicted_mean_ms"] for row in (rows[0], rows[-1])] == ["1800.0", ""]
    table = " ".join(run(*options, "table", stdin=CONTENT)[1].split())
    assert "1/1 2/2 4/3 1 1122334455667788 0.0% 0.0% 1800" in table
    assert "No prediction for 1 handshake" in table


def with_version(version):
    first = hybrid().sent[0]
    payload = first.payload[:17] + version + first.payload[18:]
    return PCAP.encode(ETHERNET.frames([replace(first, payload=payload)]))


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ([], with_version(b"\x10"), "IKEv1 only"),
        ([], with_version(b"\x70"), "no IKE in"),
        ([], b"not a capture at all", "standard input is not a capture"),
        ([], FileForm(snap_length=64).encode(FRAMES), "snap length is too short"),
        (["-"], CONTENT, "only once"),
        (["--ladder", "ff"], CONTENT, "starts no initiator SPI"),
        (["--ladder", "00"], CONTENT, "starts 3 initiator SPIs"),
        (["--profile", "leo-2pc"], CONTENT, "nearest valid one is 'leo-2pct'"),
        (["--profile", "leo-2pct", "--ladder", "11"], CONTENT, "without it"),
        (["--svg", "a.svg"], CONTENT, "name it with --ladder"),
        (["--ladder", "11", "--svg", "my.pcap"], CONTENT, "must end in .svg"),
        (["--ladder", "11", "--svg", "absent/a.svg"], CONTENT, "cannot write"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(arguments, content, message):
    status, output, errors = run("-", *arguments, stdin=content)
    assert (status, output) == (2, "")
    assert message in errors
    assert "Traceback" not in errors
