"""Joins IP fragments into datagrams, in whatever order they come."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pqike.analysis.capture.columns import Heads, fingerprint
from pqike.analysis.capture.duplicates import SAME_ID_NS
from pqike.analysis.capture.network import IP_PACKET, Datagrams

_LIFETIME_NS = 30 * 10**9  # Linux's ipfrag_time; after it an IP ID is another datagram's
_MOST_HELD_BYTES = 32 << 20
_BOOKKEEPING_BYTES = 600  # what Python needs to remember one fragment
_FACTS = ("time_ns", "lasted_ns", "ip_size", "ip_packets", "more_fragments")


class _Piece(NamedTuple):
    time_ns: int
    size: int
    ip_size: int
    is_last: bool


@dataclass(slots=True)
class _Assembly:
    time_ns: int
    pieces: dict[int, _Piece] = field(default_factory=dict)  # by offset
    data: dict[int, bytes] = field(default_factory=dict)
    first_row: bytes = b""
    received: int = 0
    size: int | None = None
    held: int = 0
    finished: bool = False


class Reassembler:
    """A datagram that never completes still comes out, marked, if its first fragment was seen."""

    def __init__(self) -> None:
        self.headless: set[int] = set()  # address pairs with a datagram that lacks its start
        self._assemblies: OrderedDict[tuple[int, int], _Assembly] = OrderedDict()
        self._held = 0
        self._ready: list[tuple[bytes, bytes, tuple[int, ...]]] = []

    def take_fragments(self, datagrams: Datagrams) -> Datagrams:
        """Keep the fragments, and return the packets that are whole already."""
        rows = datagrams.rows
        is_fragment = (rows["more_fragments"] | (rows["fragment_offset"] > 0)) & (rows["size"] > 0)
        if not is_fragment.any():
            return datagrams
        fragments = rows.compress(is_fragment)
        names = "ip_id index start captured fragment_offset time_ns size ip_size more_fragments"
        for raw, hosts, ip_id, index, start, captured, offset, time_ns, size, ip_size, more in zip(
            fragments.view(f"V{IP_PACKET.itemsize}").tolist(),
            fingerprint(*fragments["addresses"].T).tolist(),
            *(fragments[name].tolist() for name in names.split()),
            strict=True,
        ):
            data = datagrams.heads.packets[index][start : start + captured]
            self._add((hosts, ip_id), offset, _Piece(time_ns, size, ip_size, not more), data, raw)
        while self._held > _MOST_HELD_BYTES:
            self._close(next(iter(self._assemblies)))
        return Datagrams(datagrams.heads, rows.compress(~is_fragment))

    def joined(self, *, final: bool = False) -> Datagrams:
        """The datagrams finished since the last call; with `final`, the unfinished ones too."""
        for key in list(self._assemblies) if final else ():
            self._close(key)
        ready, self._ready = self._ready, []
        payloads = [payload for _, payload, _ in ready]
        rows = np.frombuffer(b"".join(row for row, _, _ in ready), IP_PACKET).copy()
        facts = np.array([facts for _, _, facts in ready], np.int64).reshape(-1, len(_FACTS))
        for name, column in zip(_FACTS, facts.T, strict=True):
            rows[name] = column
        rows["index"] = np.arange(len(rows))
        rows["start"] = 0
        rows["captured"] = [len(payload) for payload in payloads]
        return Datagrams(Heads(payloads), rows)

    def _add(
        self, key: tuple[int, int], offset: int, piece: _Piece, data: bytes, row: bytes
    ) -> None:
        assembly = self._assemblies.get(key)
        if assembly is not None:
            earlier = assembly.pieces.get(offset)
            if earlier and abs(piece.time_ns - earlier.time_ns) < SAME_ID_NS:
                if assembly.finished or piece.size <= earlier.size:
                    return
            elif earlier or abs(piece.time_ns - assembly.time_ns) > _LIFETIME_NS:
                self._close(key)
                assembly = None
            elif assembly.finished:
                return  # the same datagram, split otherwise at another tap
        if assembly is None:
            assembly = self._assemblies[key] = _Assembly(piece.time_ns)
        assembly.pieces[offset], assembly.data[offset] = piece, data
        assembly.received += piece.size
        assembly.held += len(data) + _BOOKKEEPING_BYTES
        self._held += len(data) + _BOOKKEEPING_BYTES
        if offset == 0:
            assembly.first_row = row
        if piece.is_last:
            assembly.size = offset + piece.size
        if assembly.size is not None and assembly.received >= assembly.size:
            self._finish(assembly, even_with_gaps=False)

    def _close(self, key: tuple[int, int]) -> None:
        assembly = self._assemblies.pop(key)
        self._held -= assembly.held
        if not assembly.first_row:
            self.headless.add(key[0])
        elif not assembly.finished:
            self._finish(assembly, even_with_gaps=True)

    def _finish(self, assembly: _Assembly, *, even_with_gaps: bool) -> None:
        payload, covered, largest, times, has_gap = b"", 0, 0, [], assembly.size is None
        for offset, piece in sorted(assembly.pieces.items()):
            if offset + piece.size <= covered:
                continue
            has_gap |= offset > covered
            if has_gap and not even_with_gaps:
                return
            if offset <= len(payload):  # a short snap length leaves only the start readable
                payload += assembly.data[offset][len(payload) - offset :]
            covered, largest = offset + piece.size, max(largest, piece.ip_size)
            times.append(piece.time_ns)
        facts = (min(times), max(times) - min(times), largest, len(times), has_gap)
        self._ready.append((assembly.first_row, payload, facts))
        # The pieces stay, without their data, so that late duplicates are recognised.
        assembly.finished = True
        assembly.data.clear()
