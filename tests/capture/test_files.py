"""Captures as people bring them: mixed, cut, damaged or no captures at all."""

import gzip
import struct
from pathlib import Path

import pytest

from pqike.analysis.capture import read_capture
from pqike.errors import InputError
from tests.capture.helpers import ETHERNET, PCAP, counts, read_files, read_frames, read_sent
from tests.capture.synthetic import EPOCH_NS, Sent, eventful, hybrid
from tests.capture.wire import LINK_TYPES, FileForm, Frame, Wire

PCAPNG = FileForm(pcapng=True)
FRAMES = ETHERNET.frames(hybrid().sent)


@pytest.mark.parametrize("ipv6", [False, True])
@pytest.mark.parametrize("link", LINK_TYPES)
def test_every_link_type(link, ipv6):
    frames = Wire(link, ipv6).frames(eventful())
    capture = read_files(PCAP.encode(frames, LINK_TYPES[link]))
    assert (counts(capture), capture.warnings) == (counts(read_sent(eventful())), [])


@pytest.mark.parametrize("ipv6", [False, True])
def test_other_traffic_is_ignored(ipv6):
    wire, sent = Wire(ipv6=ipv6), hybrid().sent
    esp = Sent(EPOCH_NS, True, b"\xc0\1\2\3" + b"e" * 3000, floated=True)
    keepalive = Sent(EPOCH_NS, True, b"\xff", floated=True)
    frames = wire.frames([*sent, esp, keepalive])
    frames += Wire(initiator_ports=(53, 53), responder_ports=(53, 53)).wrap(esp, 99)
    frames.append(Frame(EPOCH_NS, b"\xff" * 12 + b"\x08\x06" + b"\x45" * 28))
    for quoted in wire.frames(sent):
        (icmp,) = wire.ip(b"\3\3\0\0\0\0\0\0" + quoted.data[14:500], False, 7, 58 if ipv6 else 1)
        frames.append(Frame(quoted.time_ns + 10**9, wire.link_header(icmp) + icmp))
    capture = read_frames(frames)
    assert (counts(capture), capture.warnings) == (counts(read_sent(sent)), [])
    assert (capture.frames, capture.duplicates) == (len(frames), 0)


def test_an_spi_that_starts_like_the_non_esp_marker():
    assert read_sent(hybrid(spi=5).sent).handshakes[0].wire_ms == 50.02


def test_joined_pcapng_sections_keep_their_own_link_and_clock():
    sent = hybrid().sent
    second = FileForm(pcapng=True, order=">", nanoseconds=False)
    content = PCAPNG.encode(FRAMES[:5]) + second.encode(Wire("raw").frames(sent)[5:], 101)
    capture = read_files(content)
    assert (counts(capture), capture.handshakes[0].wire_ms) == (counts(read_sent(sent)), 50.02)


@pytest.mark.parametrize("wire", [Wire(), Wire(ipv6=True)])
@pytest.mark.parametrize("snap_length", [0, 160, 262144])
def test_simple_packet_blocks_have_an_order_but_no_time(snap_length, wire):
    form = FileForm(pcapng=True, snap_length=snap_length)
    content = form.header()
    for frame in wire.frames(eventful()):
        data = frame.data[: snap_length or None]
        content += form.block(3, struct.pack("<I", len(frame.data)) + data)
    capture = read_files(content)
    assert (counts(capture), capture.warnings) == (counts(read_sent(eventful())), [])
    assert {(one.started, one.wire_ms) for one in capture.handshakes} == {(None, None)}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("offset_s", [1_600_000_000, -3600])
def test_each_interface_adds_its_own_time_offset(order, offset_s):
    shifted = [one._replace(time_ns=one.time_ns - offset_s * 10**9) for one in FRAMES[:5]]
    content = FileForm(pcapng=True, order=order, offset_s=offset_s).encode(shifted)
    (handshake,) = read_files(content + PCAPNG.encode(FRAMES[5:])).handshakes
    assert (handshake.started, handshake.wire_ms) == (EPOCH_NS / 1e9, 50.02)


def test_obsolete_packet_blocks():
    content = PCAPNG.header()
    for time_ns, data in FRAMES:
        header = struct.pack("<HH4I", 0, 7, *divmod(time_ns, 1 << 32), len(data), len(data))
        content += PCAPNG.block(2, header + data)
    assert read_files(content).handshakes[0].wire_ms == 50.02


@pytest.mark.parametrize("form", [PCAP, PCAPNG])
@pytest.mark.parametrize("kept", [1, 3, 4, 7, 8, 15, 16, 40, -1])
def test_a_file_cut_mid_packet_gives_the_rest_and_a_warning(form, kept):
    capture = read_files(form.encode(FRAMES[:-1]) + form.record(FRAMES[-1])[:kept])
    assert counts(capture) == counts(read_frames(FRAMES[:-1]))
    assert f"cut short or damaged; the {len(FRAMES) - 1} whole packets" in capture.warnings[0]


@pytest.mark.parametrize("form", [PCAP, PCAPNG])
def test_a_cut_gzip_file_gives_what_it_holds(form):
    capture = read_files(gzip.compress(form.encode(FRAMES), 0)[:-500])
    assert counts(capture) == counts(read_frames(FRAMES[:-1]))
    assert "cut short" in capture.warnings[0]


def test_a_snap_length_that_hides_the_fragment_numbers_is_reported():
    capture = read_files(FileForm(snap_length=78).encode(FRAMES))
    assert capture.cut_packets == 11
    assert "snap length" in capture.warnings[0]


def test_a_snap_length_leaves_the_announcements_unknown():
    (handshake,) = read_files(FileForm(snap_length=96).encode(FRAMES)).handshakes
    assert handshake.complete
    assert handshake.course.negotiation.initiator_fragmentation is None


@pytest.mark.parametrize(("offset", "junk"), [(70, b"\1"), (78, b"\0\0"), (78, b"\0\4")])
def test_a_wrong_length_or_fragment_number_is_left_out_with_a_warning(offset, junk):
    last = FRAMES[-1]
    data = last.data[:offset] + junk + last.data[offset + len(junk) :]
    capture = read_frames([*FRAMES[:-1], last._replace(data=data)])
    assert counts(capture) == counts(read_frames(FRAMES[:-1]))
    assert capture.warnings == ["left out 1 malformed IKE packet"]


def test_an_unsupported_link_type_is_named():
    assert "link type 127" in read_files(PCAP.encode(FRAMES, 127)).warnings[0]


def test_a_capture_without_packets_has_no_handshakes():
    capture = read_frames([])
    assert (capture.handshakes, capture.warnings) == ([], [])


@pytest.mark.parametrize("content", [b"", b"hello", gzip.compress(b"hello"), PCAP.header()[:10]])
def test_what_is_not_a_capture(content):
    with pytest.raises(InputError, match="is not a capture"):
        read_files(content)


@pytest.mark.parametrize("name", ["absent.pcap", "."])
def test_what_cannot_be_read(tmp_path, name):
    with pytest.raises(InputError, match="cannot read"):
        read_capture([Path(tmp_path, name)])


def test_a_capture_of_many_batches_with_ip_fragments_across_their_borders():
    sent = [one for spi in range(1, 601) for one in hybrid(spi, start_ms=spi).sent]
    capture = read_sent(sent, Wire(mtu=576))
    assert capture.frames > 2 * 8192
    assert [handshake.spi for handshake in capture.handshakes] == [
        f"{n:016x}" for n in range(1, 601)
    ]
    assert {(one.wire_ms, one.retransmits) for one in capture.handshakes} == {(50.02, 0)}
