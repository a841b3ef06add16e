"""A handshake reads the same inside any tunnel, and what cannot be opened is reported."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.capture.helpers import PCAP, counts, our_messages, read_files, read_sent, tshark_messages
from tests.capture.synthetic import AUTH, Conversation, Sent, eventful, hybrid
from tests.capture.test_properties import corrupted, randoms, report_in_every_way
from tests.capture.wire import FileForm, Frame, Wire
from tests.capture.wrappers import LINKS, TUNNELS, ethernet, gre, pppoe, tunnelled, udp

RAW = 101
SENT = eventful()
PACKETS = Wire("raw").frames(hybrid().sent)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)
both_families = pytest.mark.parametrize("ipv6", [False, True])


def summary(capture):
    described = [(one.endpoints, one.wire_ms, one.exchanges) for one in capture.handshakes]
    return counts(capture), described, capture.warnings


def on_link(packets, name, form=PCAP):
    link_type, wrap = LINKS[name]
    return form.encode([Frame(time_ns, wrap(packet)) for time_ns, packet in packets], link_type)


@both_families
@pytest.mark.parametrize("name", LINKS)
def test_every_link_header(name, ipv6):
    wire = Wire("raw", ipv6)
    capture = read_files(on_link(wire.frames(SENT), name))
    assert summary(capture) == summary(read_sent(SENT, Wire(ipv6=ipv6)))


@both_families
@pytest.mark.parametrize("name", TUNNELS)
def test_every_tunnel_with_its_own_packets_fragmented(name, ipv6):
    frames = tunnelled(Wire("raw", ipv6).frames(SENT), TUNNELS[name], Wire(ipv6=not ipv6))
    capture = read_files(PCAP.encode(frames, RAW))
    assert summary(capture) == summary(read_sent(SENT, Wire(ipv6=ipv6)))


def test_tshark_finds_the_same_in_the_tunnels_that_it_knows(tmp_path):
    # It does not open these by itself.
    unknown = {"vxlan-linux", "erspan-iii-ip", "pseudowire-bare"}
    form, content = FileForm(pcapng=True), b""
    names = [name for name in (*LINKS, *TUNNELS) if name not in unknown]
    for spi, name in enumerate(names, 1):
        packets = Wire("raw").frames(hybrid(spi << 56).sent)
        if name in LINKS:
            content += on_link(packets, name, replace(form, order=">" if "big" in name else "<"))
        else:
            content += form.encode(tunnelled(packets, TUNNELS[name]), RAW)
    (path := tmp_path / "tunnels.pcapng").write_bytes(content)
    ours = our_messages(read_files(content))
    assert (ours, len(ours)) == (tshark_messages(path), 6 * len(names))


stacks = st.lists(
    st.tuples(
        st.sampled_from(list(TUNNELS.values())),
        st.builds(Wire, ipv6=st.booleans(), mtu=st.sampled_from([1280, 9000])),
    ),
    max_size=4,
)
links = st.sampled_from(list(LINKS))


def nested(stack):
    packets = Wire("raw").frames(SENT)
    for tunnel, outer in stack:
        packets = tunnelled(packets, tunnel, outer)
    return packets


@seeded
@given(stacks, links, randoms)
def test_nested_tunnels_in_any_order(stack, link, rng):
    packets = nested(stack)
    rng.shuffle(packets)
    assert summary(read_files(on_link(packets, link))) == summary(read_sent(SENT))


@seeded
@given(stacks, links, randoms)
def test_corrupting_and_cutting_tunnels(stack, link, rng):
    link_type, wrap = LINKS[link]
    frames = [
        Frame(
            time_ns, corrupted(wrap(packet), rng, 2, 150)[: rng.choice([rng.randrange(150), None])]
        )
        for time_ns, packet in nested(stack)
    ]
    assert report_in_every_way(PCAP.encode(frames, link_type)).frames == len(frames)


def test_a_packet_seen_both_inside_and_outside_a_tunnel_counts_once():
    packets = Wire("raw").frames(SENT)
    capture = read_files(PCAP.encode(packets + tunnelled(packets, TUNNELS["vxlan"]), RAW))
    assert counts(capture) == counts(read_sent(SENT))


def test_a_response_whose_tunnel_packet_lacks_a_fragment_is_not_whole():
    packets = Wire("raw").frames(Conversation().sa_init().exchange(AUTH, 1, [1400], [1400]).sent)
    frames = tunnelled(packets, TUNNELS["gre"], Wire(mtu=1280))
    assert read_files(PCAP.encode(frames[:-1], RAW)).handshakes[0].stalled.response.missing == [1]


@pytest.mark.parametrize("port", [1701, 2152, 4789, 6081])
def test_ike_that_nat_has_moved_to_a_tunnels_port(port):
    keepalive = Sent(SENT[0].time_ns, False, b"\xff", floated=True)
    capture = read_sent([*SENT, keepalive], Wire(initiator_ports=(port, port)))
    assert (counts(capture), capture.warnings) == (counts(read_sent(SENT)), [])


@pytest.mark.parametrize(
    ("tunnel", "named"),
    [
        (lambda p: udp(37008, b"\1\0\0\1\1" + ethernet(p)), "inside UDP to port 37008"),
        (lambda p: (115, bytes(8) + ethernet(p)), "inside IP protocol 115"),
        (lambda p: gre(0x883E, bytes(4) + p), "inside an unknown form of IP protocol 47"),
        (lambda p: gre(0x6558, ethernet(bytes(8) + p, 0x894F)), "inside EtherType 0x894f"),
        (lambda p: gre(0x6558, ethernet(p[::-1], 0x88E5)), "of MACsec"),
        (lambda p: gre(0x6558, ethernet(pppoe(b"\0\xfd" + p[::-1]), 0x8864)), "encrypted PPP"),
        (lambda p: gre(0x0800, p[:24]), "ending within the headers"),
    ],
)
def test_what_cannot_be_opened_is_named(tunnel, named):
    (warning,) = read_files(PCAP.encode(tunnelled(PACKETS, tunnel), RAW)).warnings
    assert warning.startswith("left out 13 packets")
    assert named in warning


def test_endless_nesting_is_cut_off():
    packets = PACKETS
    for _ in range(100):
        packets = tunnelled(packets, TUNNELS["ip-in-ip"])
    assert read_files(PCAP.encode(packets, RAW)).warnings == [
        "left out 13 packets under more headers than pqike follows"
    ]
