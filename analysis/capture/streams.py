"""Cuts IKE and ESP messages out of TCP streams (RFC 9329), and hands them on as UDP datagrams."""

import re
import struct
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pqike.analysis.capture.columns import Column, fingerprint
from pqike.analysis.capture.ike import NAT_T_PORT
from pqike.analysis.capture.network import IP_PACKET, Datagrams, Rebuilt, rebuilt_datagrams

_PREFIX = b"IKETCP"
_SYN = 0x02
_TCP = np.dtype(
    {
        "names": ["source", "target", "sequence", "words", "flags"],
        "formats": [">u2", ">u2", ">u4", "u1", "u1"],
        "offsets": [0, 2, 4, 12, 13],
    }
)
# The Length, the non-ESP marker and an IKE header.
_START = np.dtype(
    {
        "names": ["length", "marker", "version", "ike_length"],
        "formats": [">u2", "u4", "u1", ">u4"],
        "offsets": [0, 2, 23, 30],
    }
)
_IKE_START = re.compile(rb"\0{4}.{17}\x20[\x22-\x7f].{5}\0\0..", re.DOTALL)
_FRAMING_BYTES = 6
_LONGEST_MESSAGE = 0xFFFF
_MOST_HELD_BYTES = 32 << 20
_BOOKKEEPING_BYTES = 200  # what Python needs to remember one segment
_REPAIR_NS = 10 * 10**9  # how long a gap is kept open for a retransmission when memory is short


class _Segment(NamedTuple):
    offset: int
    time_ns: int
    size: int
    ip_size: int
    data: bytes  # shorter than `size` under a snap length


class _Span(NamedTuple):
    """Bytes of the stream that one segment brought, or that none did."""

    start: int
    readable_end: int
    end: int
    segment: _Segment | None


class _Stream:
    """One direction of a connection. Offsets are sequence numbers that do not wrap."""

    def __init__(self, row: bytes, ports: tuple[int, int], sequence: int, time_ns: int) -> None:
        self.ports = ports
        self.waiting: list[_Segment] = []
        self.has_data = self.has_ike = self.has_gaps = False
        self._row = row
        self._first_seen = (sequence, time_ns)
        self._latest = sequence
        self._origin: int | None = None
        self._buffer = bytearray()  # with zeros for what the capture lacks
        self._position = 0  # the offset of the buffer's first byte
        self._spans: deque[_Span] = deque()
        self._in_step = False  # the buffer starts with a Length field

    def precedes(self, sequence: int, time_ns: int) -> bool:
        """Whether that SYN uses the ports again. Its own may be repeated or out of order."""
        first_sequence, first_ns = self._first_seen
        return sequence != first_sequence and time_ns > first_ns

    def offset_of(self, sequence: int) -> int:
        self._latest += (sequence - self._latest + 2**31) % 2**32 - 2**31
        return self._latest

    def drain(self, *, final: bool) -> Iterator[Rebuilt]:
        segments, self.waiting = sorted(self.waiting), []
        newest_ns = max((segment.time_ns for segment in segments), default=0)
        for place, segment in enumerate(segments):
            if self._origin is None:
                self._origin = self._position = segment.offset
            self.has_data = True
            self.has_gaps |= segment.offset < self._origin
            end = self._position + len(self._buffer)
            if segment.offset > end:
                if not final and 0 <= newest_ns - _REPAIR_NS < segment.time_ns:
                    self.waiting = segments[place:]
                    return
                self.has_gaps = True
                yield from self._skip_to(segment.offset)
            self._append(segment)
            yield from self._messages()
        if final and self._in_step and self._buffer:
            yield from self._skip_to(self._position + _LONGEST_MESSAGE)

    def _skip_to(self, offset: int) -> Iterator[Rebuilt]:
        """Fill a gap as far as the open message reaches, and start afresh if it goes further."""
        end = self._position + len(self._buffer)
        length = int.from_bytes(self._buffer[:2]) if self._in_step else 0
        filled = max(min(offset, self._position + length), end)
        self._buffer += bytes(filled - end)
        if filled > end:
            self._spans.append(_Span(end, end, filled, None))
            yield from self._messages()
        if filled < offset:
            self._consume(len(self._buffer))
            self._position, self._in_step = offset, False

    def _append(self, segment: _Segment) -> None:
        end = self._position + len(self._buffer)
        known = end - segment.offset
        if known < segment.size:
            data = segment.data[known:]
            self._buffer += data.ljust(segment.size - known, b"\0")
            self._spans.append(_Span(end, end + len(data), segment.offset + segment.size, segment))

    def _messages(self) -> Iterator[Rebuilt]:
        buffer = self._buffer
        while (self._in_step or self._find_ike()) and len(buffer) >= 2:
            length = int.from_bytes(buffer[:2])
            if length > len(buffer):
                return
            spans = self._first_spans(max(length, 2))
            cut = (one.readable_end for one in spans if one.readable_end < one.end)
            readable = next(cut, spans[-1].end) - self._position
            if length < 2 or readable < min(length, _FRAMING_BYTES):
                self.has_gaps, self._in_step = True, False
                self._consume(1)
                continue
            yield self._datagram(length, min(length, readable), spans)
            self._consume(length)

    def _find_ike(self) -> bool:
        """Skip to the next IKE message: past the prefix, or after a gap or a late start."""
        buffer = self._buffer
        search_from = 2
        while match := _IKE_START.search(buffer, search_from):
            at, search_from = match.start() - 2, match.start() + 1
            length = int.from_bytes(buffer[at : at + 2])
            if length == _FRAMING_BYTES + int.from_bytes(buffer[at + 30 : at + 34]):
                self._consume(at)
                self._in_step = self.has_ike = True
                return True
        self._consume(max(0, len(buffer) - _START.itemsize))
        return False

    def _first_spans(self, length: int) -> list[_Span]:
        spans = []
        for span in self._spans:
            if span.start >= self._position + length:
                break
            spans.append(span)
        return spans

    def _consume(self, length: int) -> None:
        del self._buffer[:length]
        self._position += length
        while self._spans and self._spans[0].end <= self._position:
            self._spans.popleft()

    def _datagram(self, length: int, readable: int, spans: list[_Span]) -> Rebuilt:
        segments = [span.segment for span in spans if span.segment]
        times = [segment.time_ns for segment in segments]
        header = struct.pack(">HHH2x", *self.ports, min(length + 6, _LONGEST_MESSAGE))
        return Rebuilt(
            first_row=self._row,
            payload=header + self._buffer[2:readable],
            time_ns=min(times),
            lasted_ns=max(times) - min(times),
            # Its place in the stream tells a message from a repeat of it, as an IP ID would.
            ip_id=self._position % 2**32,
            ip_size=max(segment.ip_size for segment in segments),
            ip_packets=1,
            size=length + 6,
            partial=len(segments) < len(spans),
        )


class StreamReader:
    """Follows the connections on port 4500, and on any other port those that show RFC 9329."""

    def __init__(self) -> None:
        self._connections: set[int] = set()
        self._streams: dict[int, _Stream] = {}
        self._closed: list[_Stream] = []
        self._held = 0

    def add(self, segments: Datagrams) -> Datagrams:
        """Keep the segments of IKE's connections, and return the others."""
        heads, rows = segments.heads, segments.rows
        tcp = heads.read(rows["index"], rows["start"], _TCP)
        header_bytes = (tcp["words"] >> 4).astype(np.int64) * 4
        starts, sizes = rows["start"] + header_bytes, rows["size"] - header_bytes
        source = fingerprint(*rows["addresses"][:, :2].T, tcp["source"])
        target = fingerprint(*rows["addresses"][:, 2:].T, tcp["target"])
        connections = source + target
        shows_ike = (tcp["target"] == NAT_T_PORT) | (tcp["source"] == NAT_T_PORT)
        shows_ike |= (sizes > 0) & _starts_like_ike(segments, starts, sizes)
        self._connections.update(connections[shows_ike].tolist())
        if not self._connections:
            return segments
        distinct, inverse = np.unique(connections, return_inverse=True)
        wanted = np.array([one in self._connections for one in distinct.tolist()])[inverse]
        others = segments.where(~wanted)
        wanted &= (header_bytes >= 20) & (rows["captured"] >= _TCP.itemsize) & ~rows["partial"]
        wanted &= (sizes > 0) | (tcp["flags"] & _SYN > 0)
        rows = rows.compress(wanted)
        for row, key, header, start, size, index, end, time_ns, ip_size in zip(
            rows.view(f"V{IP_PACKET.itemsize}").tolist(),
            fingerprint(source, target)[wanted].tolist(),
            tcp[wanted].tolist(),
            starts[wanted].tolist(),
            sizes[wanted].tolist(),
            rows["index"].tolist(),
            (rows["start"] + rows["captured"]).tolist(),
            rows["time_ns"].tolist(),
            rows["ip_size"].tolist(),
            strict=True,
        ):
            source_port, target_port, sequence, _, flags = header
            stream = self._streams.get(key)
            if flags & _SYN:
                sequence += 1
                if stream and stream.precedes(sequence, time_ns):
                    self._closed.append(stream)
                    stream = None
            if stream is None:
                stream = _Stream(row, (source_port, target_port), sequence, time_ns)
                self._streams[key] = stream
            if size > 0:
                data = heads.packets[index][start:end]
                offset = stream.offset_of(sequence)
                stream.waiting.append(_Segment(offset, time_ns, size, ip_size, data))
                self._held += len(data) + _BOOKKEEPING_BYTES
        return others

    def messages(self, *, final: bool = False) -> Datagrams | None:
        """Segments wait as long as memory allows, so that their order does not matter."""
        if not final and self._held < _MOST_HELD_BYTES:
            return None
        self._held = 0
        return rebuilt_datagrams([one for s in self._all() for one in s.drain(final=final)])

    def with_gaps(self) -> int:
        return sum(stream.has_ike and stream.has_gaps for stream in self._all())

    def without_ike(self) -> int:
        """The streams to IKE's port that had data, but no IKE message in the clear."""
        return sum(s.has_data and not s.has_ike and s.ports[1] == NAT_T_PORT for s in self._all())

    def _all(self) -> list[_Stream]:
        return [*self._closed, *self._streams.values()]


def _starts_like_ike(segments: Datagrams, starts: Column, sizes: Column) -> Column:
    heads, index = segments.heads, segments.rows["index"]
    first = heads.read(index, starts, _START)
    framed = (first["marker"] == 0) & (first["version"] == 0x20)
    framed &= first["length"] == first["ike_length"] + _FRAMING_BYTES
    # The prefix may itself be split over segments.
    unsent_bits = (8 * (8 - np.clip(sizes, 1, len(_PREFIX)))).astype(np.uint64)
    prefix = np.uint64(int.from_bytes(_PREFIX + b"\0\0"))
    prefixed = heads.read(index, starts, ">u8") >> unsent_bits == prefix >> unsent_bits
    found: Column = framed | prefixed
    return found
