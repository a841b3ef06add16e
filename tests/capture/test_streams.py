"""IKE over TCP (RFC 9329), however the stream is cut into segments."""

import struct
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqike.analysis.capture import streams
from pqike.analysis.capture.findings import find
from tests.capture.helpers import PCAP, counts, read_files, read_frames, read_sent
from tests.capture.synthetic import AUTH, EPOCH_NS, NOTIFY, Conversation, Sent, eventful, hybrid
from tests.capture.test_properties import corrupted, randoms, report_in_every_way
from tests.capture.wire import FileForm, Frame, Wire
from tests.capture.wrappers import TUNNELS, tunnelled

SYN, ACK = 0x02, 0x10
SENT = eventful()
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)


class Connection:
    def __init__(self, wire=Wire(), port=4500, first_sequence=1000, start_ns=EPOCH_NS):  # noqa: B008
        self.wire, self.port, self.frames = wire, port, []
        self.next = {True: first_sequence, False: first_sequence ^ 0x5555}
        self.segment(start_ns, True, b"", SYN)
        self.segment(start_ns, False, b"", SYN | ACK)
        self._prefix = b"IKETCP"

    def segment(self, time_ns, from_initiator, data, flags=ACK):
        ports = (49152, self.port) if from_initiator else (self.port, 49152)
        header = struct.pack(">HHI4xBB6x", *ports, self.next[from_initiator] % 2**32, 0x60, flags)
        self.next[from_initiator] += len(data) + bool(flags & SYN)
        (packet,) = self.wire.ip(header + b"\1" * 4 + data, from_initiator, len(self.frames), 6)
        self.frames.append(Frame(time_ns, self.wire.link_header(packet) + packet))

    def send(self, sent, size=lambda: 1400):
        """Messages that leave within a millisecond share segments."""
        data = b""
        for one, following in zip(sent, [*sent[1:], None], strict=True):
            payload = one.payload if one.floated else bytes(4) + one.payload
            data += struct.pack(">H", 2 + len(payload)) + payload
            same_way = following and following.from_initiator == one.from_initiator
            if same_way and following.time_ns - one.time_ns < 10**6:
                continue
            if one.from_initiator:
                data, self._prefix = self._prefix + data, b""
            while data:
                cut = size()
                self.segment(one.time_ns, one.from_initiator, data[:cut])
                data = data[cut:]
        return self.frames


def assert_same(capture, sent=SENT):
    assert (counts(capture), capture.warnings) == (counts(read_sent(sent)), [])


@seeded
@given(st.booleans(), st.sampled_from([4500, 443]), st.sampled_from([7, 2**32 - 3000]), randoms)
def test_any_segmentation_order_and_retransmission(ipv6, port, first_sequence, rng):
    def frames():
        connection = Connection(Wire(ipv6=ipv6), port, first_sequence)
        return connection.send(SENT, lambda: rng.choice([1, 3, 40, 536, 1400]))

    resent = [one._replace(time_ns=one.time_ns + 1000) for one in frames() if rng.random() < 0.2]
    mixed = frames() + resent
    rng.shuffle(mixed)
    assert_same(read_frames(mixed))


def test_times_ports_and_no_advice_about_fragments():
    talk = Conversation().sa_init(fragmentation=False).exchange(AUTH, 1, [9000], [8000])
    frames = Connection().send(talk.sent)
    frames[-2] = frames[-2]._replace(time_ns=frames[-2].time_ns + 200 * 10**6)
    capture = read_frames(frames)
    (handshake,) = capture.handshakes
    assert (handshake.complete, handshake.wire_ms, find(capture)) == (True, 230, [])
    assert handshake.endpoints == ("192.0.2.1:49152", "192.0.2.2:4500")


def test_esp_and_keepalives_between_the_messages():
    talk = Conversation().sa_init()
    talk.encrypted(AUTH, 1, [1000])
    (last,) = talk.encrypted(AUTH, 1, [900], response=True, first=NOTIFY)
    others = [Sent(last.time_ns, True, data, True) for data in (b"\xff", b"", b"ESP!\0\0\0\1" * 9)]
    capture = read_frames(Connection().send(talk.sent + others))
    assert (capture.handshakes[0].complete, capture.warnings) == (True, [])
    assert not read_frames(Connection().send(talk.sent + others[:2])).handshakes[0].complete


def test_ports_that_are_used_again():
    first, second = hybrid(1).sent, hybrid(2, start_ms=5000).sent
    again = Connection(first_sequence=900, start_ns=second[0].time_ns)
    assert_same(read_frames(Connection().send(first) + again.send(second)), first + second)


@pytest.mark.parametrize("port", [4500, 443])
def test_a_capture_that_begins_within_a_message(port):
    sent = hybrid().sent
    assert_same(read_frames(Connection(port=port).send(sent, lambda: 200)[3:]), sent[1:])


def test_a_gap_loses_only_the_messages_that_it_touches():
    frames = Connection().send(hybrid().sent, lambda: 1000)
    for lost, missing in ((-4, [1]), (-3, [1, 2]), (-2, [2, 3])):
        capture = read_frames([one for one in frames if one is not frames[lost]])
        response = capture.handshakes[0].stalled.response
        assert (response.missing, response.ip_fragmented) == (missing, False)
        assert "lacks part of 1 TCP stream" in capture.warnings[0]


def test_a_capture_that_ends_within_the_response():
    frames = Connection().send(Conversation().sa_init().exchange(AUTH, 1, [3000], [3000]).sent)
    assert read_frames(frames[:-1]).handshakes[0].stalled.response.missing == [1]


def test_a_snap_length_is_enough_only_where_each_message_starts_a_segment():
    form, talk = FileForm(snap_length=128), Conversation().sa_init()
    sent = talk.exchange(AUTH, 1, [3000], [3000]).sent
    assert_same(read_files(form.encode(Connection().send(sent))), sent)
    capture = read_files(form.encode(Connection().send(hybrid().sent, lambda: 1000)))
    assert "lacks part of 2 TCP streams" in capture.warnings[-1]


def test_inside_a_tunnel():
    frames = tunnelled(Connection(Wire("raw")).send(SENT), TUNNELS["geneve"])
    assert_same(read_files(PCAP.encode(frames, 101)))


@pytest.mark.parametrize(("port", "warnings"), [(4500, 1), (443, 0)])
def test_tls_is_reported_on_ikes_port_only(port, warnings):
    connection = Connection(port=port)
    connection.segment(EPOCH_NS, True, b"\x16\3\1" + Random(1).randbytes(900))
    capture = read_frames(connection.frames)
    assert (capture.handshakes, len(capture.warnings)) == ([], warnings)


def test_a_retransmission_that_comes_after_memory_ran_short(monkeypatch):
    monkeypatch.setattr(streams, "_MOST_HELD_BYTES", 1)
    frames = Connection().send(SENT, lambda: 500)
    late = frames.pop(10)
    assert_same(read_files(PCAP.encode(frames[:20]), PCAP.encode([late, *frames[20:]])))


@seeded
@given(randoms, st.sampled_from([0.02, 0.5]))
def test_corrupting_and_cutting_the_segments(rng, share):
    frames = [
        one._replace(data=corrupted(one.data, rng, 3, 100)[: rng.randrange(1, 900)])
        if rng.random() < share
        else one
        for one in Connection().send(SENT, lambda: rng.randrange(1, 900))
    ]
    assert report_in_every_way(PCAP.encode(frames)).frames == len(frames)
