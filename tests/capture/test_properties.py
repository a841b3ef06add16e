"""How a capture was taken does not change its counts, and no damage breaks the analyser."""

import io
import json
from contextlib import redirect_stdout
from dataclasses import replace
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from pqike.analysis.capture import drawing, ladder
from pqike.errors import InputError
from pqike.harness.cli import fragments_data, fragments_table
from tests.capture.helpers import counts, read_files, read_sent
from tests.capture.synthetic import eventful
from tests.capture.wire import LINK_TYPES, FileForm, Wire

SENT = eventful()
EXPECTED = read_sent(SENT)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
randoms = st.randoms(use_true_random=True)  # hypothesis draws the seed
ports = st.just((500, 4500)) | st.tuples(st.integers(1, 65535), st.integers(1, 65535))
wires = st.builds(
    Wire,
    link=st.sampled_from(list(LINK_TYPES)),
    ipv6=st.booleans(),
    extension_header=st.booleans(),
    mtu=st.sampled_from([576, 1280, 1500, 9000]),
    initiator_ports=ports,
    responder_ports=ports,
)
forms = st.builds(
    FileForm,
    pcapng=st.booleans(),
    order=st.sampled_from("<>"),
    nanoseconds=st.booleans(),
    gzipped=st.booleans(),
    snap_length=st.sampled_from([262144, 160]),
)


def encode(frames, wire, form):
    return form.encode(frames, LINK_TYPES[wire.link])


def assert_same(capture, *, timed=True):
    assert (counts(capture), capture.warnings) == (counts(EXPECTED), [])
    if timed:
        assert [one.wire_ms for one in capture.handshakes] == [50.02, 50, 4040.01, None]


@seeded
@given(wires, forms)
def test_reencapsulating(wire, form):
    assert_same(read_files(encode(wire.frames(SENT), wire, form)))


@seeded
@given(wires, forms, randoms)
def test_reordering_the_file(wire, form, rng):
    frames = wire.frames(SENT)
    rng.shuffle(frames)
    assert_same(read_files(encode(frames, wire, form)))


@seeded
@given(wires, forms, randoms)
def test_reordering_on_the_wire(wire, form, rng):
    frames = [
        frame._replace(time_ns=frame.time_ns + rng.randrange(100_000_000))
        for frame in wire.frames(SENT)
    ]
    assert_same(read_files(encode(sorted(frames), wire, form)), timed=False)


@seeded
@given(wires, forms, randoms, st.sampled_from([64, 63]))
def test_duplicating(wire, form, rng, ttl):
    frames = wire.frames(SENT)
    for frame in replace(wire, ttl=ttl).frames(SENT):
        for _ in range(rng.randrange(3)):
            frames.append(frame._replace(time_ns=frame.time_ns + rng.randrange(1_000_000)))
    assert_same(read_files(encode(sorted(frames), wire, form)))


@seeded
@given(wires, st.lists(forms, min_size=2, max_size=4), randoms)
def test_rotating_into_files_given_in_any_order(wire, file_forms, rng):
    frames = wire.frames(SENT)
    cuts = [0, *sorted(rng.sample(range(len(frames)), len(file_forms) - 1)), len(frames)]
    files = [
        encode(frames[cuts[at] : cuts[at + 1]], wire, replace(form, snap_length=262144))
        for at, form in enumerate(file_forms)
    ]
    rng.shuffle(files)
    assert_same(read_files(*files))


def report_in_every_way(content):
    """The capture, or None if it is refused. Any other exception fails the test."""
    try:
        capture = read_files(content)
    except InputError:
        return None
    if capture.handshakes:
        with redirect_stdout(io.StringIO()):
            fragments_table.print_report(capture, list_all=True)
        fragments_data.write_exchange_rows(io.StringIO(), capture)
        fragments_data.write_json(stream := io.StringIO(), capture)
        assert len(json.loads(stream.getvalue())["handshakes"]) == len(capture.handshakes)
    for handshake in capture.handshakes:
        arrows = ladder.arrows(handshake)
        drawing.as_text(handshake, arrows)
        ElementTree.fromstring(drawing.as_svg(handshake, arrows))
    return capture


@seeded
@given(wires, forms, randoms)
def test_truncating_invents_nothing(wire, form, rng):
    content = encode(wire.frames(SENT), wire, form)
    capture = report_in_every_way(content[: rng.randrange(len(content))])
    whole = {handshake.spi: handshake for handshake in EXPECTED.handshakes}
    for handshake in capture.handshakes if capture else ():
        assert handshake.retransmits <= whole[handshake.spi].retransmits
        assert handshake.wire_ms in (None, whole[handshake.spi].wire_ms)


def corrupted(data, rng, count, within):
    data = bytearray(data)
    for _ in range(count):
        data[rng.randrange(min(within, len(data)))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(data)


@seeded
@given(wires, forms, randoms, st.integers(1, 30), st.sampled_from([100, 10**6]))
def test_corrupting_the_file(wire, form, rng, count, within):
    report_in_every_way(corrupted(encode(wire.frames(SENT), wire, form), rng, count, within))


@seeded
@given(wires, forms, randoms, st.integers(1, 6))
def test_corrupting_and_cutting_the_packets(wire, form, rng, count):
    frames = [
        frame._replace(data=corrupted(frame.data, rng, count, 200)[: rng.randrange(1, 1500)])
        for frame in wire.frames(SENT)
    ]
    assert report_in_every_way(encode(frames, wire, form)).frames == len(frames)
