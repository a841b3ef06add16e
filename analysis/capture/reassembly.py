"""Joins IP fragments into datagrams, in whatever order they come."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from pqike.analysis.capture.columns import fingerprint
from pqike.analysis.capture.duplicates import SAME_ID_NS
from pqike.analysis.capture.network import IP_PACKET, Datagrams, Rebuilt, rebuilt_datagrams

_LIFETIME_NS = 30 * 10**9  # Linux's ipfrag_time; after it an IP ID is another datagram's
_MOST_HELD_BYTES = 32 << 20
_BOOKKEEPING_BYTES = 600  # what Python needs to remember one fragment

_Key: TypeAlias = tuple[int, int, int]  # the addresses, the protocol and the IP ID


class _Piece(NamedTuple):
    time_ns: int
    size: int
    ip_size: int
    is_last: bool
    partial: bool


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
        self.saw_later_fragments = False
        self._assemblies: OrderedDict[_Key, _Assembly] = OrderedDict()
        self._held = 0
        self._ready: list[Rebuilt] = []

    def take_fragments(self, datagrams: Datagrams) -> Datagrams:
        """Keep the fragments, and return the packets that are whole already."""
        rows = datagrams.rows
        is_fragment = (rows["more_fragments"] | (rows["fragment_offset"] > 0)) & (rows["size"] > 0)
        if not is_fragment.any():
            return datagrams
        fragments = rows.compress(is_fragment)
        names = "protocol ip_id index start captured fragment_offset time_ns size ip_size"
        self.saw_later_fragments |= bool(fragments["fragment_offset"].any())
        for raw, hosts, protocol, ip_id, index, start, captured, offset, *piece in zip(
            fragments.view(f"V{IP_PACKET.itemsize}").tolist(),
            fingerprint(*fragments["addresses"].T).tolist(),
            *(fragments[name].tolist() for name in names.split()),
            (~fragments["more_fragments"]).tolist(),
            fragments["partial"].tolist(),
            strict=True,
        ):
            data = datagrams.heads.packets[index][start : start + captured]
            self._add((hosts, protocol, ip_id), offset, _Piece(*piece), data, raw)
        while self._held > _MOST_HELD_BYTES:
            self._close(next(iter(self._assemblies)))
        return Datagrams(datagrams.heads, rows.compress(~is_fragment))

    def joined(self, *, final: bool = False) -> Datagrams:
        """The datagrams finished since the last call; with `final`, the unfinished ones too."""
        for key in list(self._assemblies) if final else ():
            self._close(key)
        ready, self._ready = self._ready, []
        return rebuilt_datagrams(ready)

    def _add(self, key: _Key, offset: int, piece: _Piece, data: bytes, row: bytes) -> None:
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
            self._finish(key, assembly, even_with_gaps=False)

    def _close(self, key: _Key) -> None:
        assembly = self._assemblies.pop(key)
        self._held -= assembly.held
        if not assembly.first_row:
            self.headless.add(key[0])
        elif not assembly.finished:
            self._finish(key, assembly, even_with_gaps=True)

    def _finish(self, key: _Key, assembly: _Assembly, *, even_with_gaps: bool) -> None:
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
        self._ready.append(
            Rebuilt(
                first_row=assembly.first_row,
                payload=payload,
                time_ns=min(times),
                lasted_ns=max(times) - min(times),
                ip_id=key[2],
                ip_size=largest,
                ip_packets=len(times),
                size=covered,
                partial=has_gap or any(piece.partial for piece in assembly.pieces.values()),
            )
        )
        # The pieces stay, without their data, so that late duplicates are recognised.
        assembly.finished = True
        assembly.data.clear()
