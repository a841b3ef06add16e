"""Runs the stages over capture files and gathers the handshakes."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from pqike.analysis.capture.columns import Column, run_bounds
from pqike.analysis.capture.duplicates import mark_duplicates
from pqike.analysis.capture.exchanges import CourseBuilder
from pqike.analysis.capture.files import read_frames
from pqike.analysis.capture.ike import CONTENT, IkeDecoder, Packet
from pqike.analysis.capture.layers import Dissector
from pqike.analysis.capture.records import Capture, Course, Handshake, Timeline
from pqike.analysis.capture.sequels import reconsider
from pqike.analysis.capture.wording import counted


def read_capture(paths: Sequence[Path], *, single_tap: bool = False) -> Capture:
    """Read the files as one capture; `-` is standard input. One with no IKEv2 is no error.

    With `single_tap` the caller vouches that no packet was captured twice, so that every repeat
    is a retransmission however soon it comes.
    """
    dissector = Dissector()
    warnings: list[str] = []
    frame_count = 0
    for path in paths:
        for frames in read_frames(path, warnings):
            frame_count += len(frames.data)
            dissector.add(frames)
    dissector.finish()
    decoder = dissector.decoder

    sightings = dissector.take_sightings()
    order = np.lexsort((sightings["time_ns"], sightings["spi"]))
    if not single_tap:
        order = order[~mark_duplicates(sightings)[order]]
    timeline = _timeline(sightings, order, decoder)
    firsts = timeline.bounds[:-1]
    by_start = np.lexsort((order[firsts], timeline.time_ns[firsts]))
    duplicates = len(sightings) - len(order)
    del sightings, order  # the largest things held
    content = timeline.content
    lacks_fragments = bool((content["partial"] & ~content["over_tcp"]).any())
    only_first_fragments = lacks_fragments and not dissector.reassembler.saw_later_fragments
    handshakes = _handshakes(timeline, by_start)
    reconsider(handshakes, dissector.esp.by_route(), only_first_fragments)
    return Capture(
        handshakes=handshakes,
        warnings=warnings + _warnings(dissector, only_first_fragments),
        frames=frame_count,
        ikev1_packets=decoder.ikev1_packets,
        duplicates=duplicates,
        cut_packets=decoder.cut_packets,
    )


def _warnings(dissector: Dissector, only_first_fragments: bool) -> list[str]:
    decoder, reassembler = dissector.decoder, dissector.reassembler
    warnings = [
        f"left out {counted(count, 'packet')} {reason}"
        for reason, count in sorted(dissector.unread.reasons.items())
    ]
    if decoder.cut_packets:
        warnings.append(
            f"the snap length cut off the headers of {counted(decoder.cut_packets, 'IKE packet')}, "
            "so counts are too low and stalls may be false; capture again with `tcpdump -s 0`"
        )
    if decoder.malformed_packets:
        warnings.append(f"left out {counted(decoder.malformed_packets, 'malformed IKE packet')}")
    if reassembler.headless & decoder.address_pairs:
        warnings.append(
            "some IP fragments between the IKE peers lack their first fragment, "
            "so they cannot be assigned to a handshake and are left out"
        )
    if only_first_fragments:
        warnings.append(
            "later IP fragments are missing from the capture, as with a port filter, or a path "
            "that drops them; add `or ip[6:2] & 0x1fff != 0 or ip6[6] = 44` to tcpdump's filter"
        )
    if count := dissector.streams.with_gaps():
        warnings.append(
            f"the capture lacks part of {counted(count, 'TCP stream')}, so IKE messages may be "
            "missing and stalls may be false"
        )
    if count := dissector.streams.without_ike():
        warnings.append(
            f"found no IKE in {counted(count, 'TCP connection')} to port 4500; "
            "IKE inside TLS cannot be read"
        )
    return warnings


def _timeline(sightings: Column, order: Column, decoder: IkeDecoder) -> Timeline:
    """`order` lists the sightings to use, by SPI and then by time."""
    bounds = run_bounds(sightings["spi"][order])
    first = order[bounds[:-1]]
    return Timeline(
        time_ns=sightings["time_ns"][order],
        content=_ordered_content(sightings, order),
        bounds=bounds,
        spis=sightings["spi"][first],
        first_routes=sightings["route"][first],
        last_routes=sightings["route"][order[bounds[1:] - 1]],
        routes=list(decoder.routes),
        cleartexts=list(decoder.cleartexts),
    )


def _handshakes(timeline: Timeline, by_start: Column) -> list[Handshake]:
    builder = CourseBuilder(timeline.cleartexts)

    @lru_cache(maxsize=8192)
    def course_of(content: bytes) -> Course:
        return builder.build(list(map(Packet._make, np.frombuffer(content, CONTENT).tolist())))

    raw, offset = timeline.content.view(np.uint8).data, (timeline.bounds * CONTENT.itemsize).item
    return [
        Handshake(course_of(bytes(raw[offset(number) : offset(number + 1)])), timeline, number)
        for number in by_start.tolist()
    ]


def _ordered_content(sightings: Column, order: Column) -> Column:
    """Cookies become 1, 2... within each handshake, so that handshakes can be alike."""
    content: Column = sightings["content"].view(f"V{CONTENT.itemsize}")[order].view(CONTENT)
    with_cookie = np.flatnonzero(content["cookie"])
    numbers: list[int] = []
    seen: dict[int, int] = {}
    previous = None
    for spi, cookie in zip(
        sightings["spi"][order[with_cookie]].tolist(),
        content["cookie"][with_cookie].tolist(),
        strict=True,
    ):
        if spi != previous:
            seen, previous = {}, spi
        numbers.append(seen.setdefault(cookie, len(seen) + 1))
    content["cookie"][with_cookie] = numbers
    return content
