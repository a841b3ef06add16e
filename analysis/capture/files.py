"""Batches of frames from pcap and pcapng files, read by scapy."""

import gzip
import io
import logging
import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import numpy as np
from scapy.error import Scapy_Exception, log_runtime
from scapy.utils import RawPcapNgReader, RawPcapReader

from pqike.analysis.capture.columns import Column
from pqike.errors import InputError

STANDARD_INPUT = Path("-")

_GZIP_MAGIC = b"\x1f\x8b"
_PCAPNG_MAGIC = b"\n\r\r\n"
_PCAP_FILE_HEADER = 24
_PCAP_RECORD_HEADER = 16
_LARGEST_FRAME = 262_144  # libpcap's MAXIMUM_SNAPLEN
_BATCH_FRAMES = 8192
_BATCH_BYTES = 12 << 20
_IF_TSOFFSET = 14
_NO_TIME = -(1 << 62)


@dataclass(slots=True)
class Frames:
    data: list[bytes]
    time_ns: Column  # negative for frames without a time stamp, but still in their order
    link_type: Column
    interface: Column
    partial: Column  # part of the tunnel packet around it was never seen

    def where(self, chosen: Column) -> "Frames":
        columns = (self.time_ns, self.link_type, self.interface, self.partial)
        return Frames(list(compress(self.data, chosen.tolist())), *(one[chosen] for one in columns))


class _Source(io.RawIOBase):
    """Counts the bytes read, and ends where a compressed stream breaks off."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self.count = 0
        self.damaged = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = 0 if self.damaged else self._stream.readinto1(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            size, self.damaged = 0, True
        self.count += size
        return size


class _PcapReader(RawPcapReader):
    def _read_packet(self, size: int = 0) -> Any:
        # Scapy's own version makes a named tuple for each packet, which takes most of its time.
        header = self.f.read(_PCAP_RECORD_HEADER)
        if not header:
            raise EOFError
        fields = struct.unpack(self.endian + "IIII", header)
        captured = fields[2]
        return self.f.read(captured) if captured <= _LARGEST_FRAME else b"", fields


class _SectionedReader(RawPcapNgReader):
    """Gives each packet its link type, clock, time stamp and interface number."""

    def _read_block_shb(self) -> None:
        # Each section numbers its interfaces from 0, which scapy overlooks.
        self.interfaces.clear()
        super()._read_block_shb()

    def _read_block_idb(self, block: bytes, size: int) -> None:
        super()._read_block_idb(block, size)
        offset: Any = self._read_options(block[8:]).get(_IF_TSOFFSET, bytes(8))
        (self.interfaces[-1][2]["tsoffset"],) = struct.unpack(self.endian + "q", offset)

    def _read_block_spb(self, block: bytes, size: int) -> Any:
        # Scapy takes a snap length of 0 literally, but it means that there is no limit.
        (length,) = struct.unpack_from(self.endian + "I", block)
        link_type, snap_length, _ = self.interfaces[0]
        return block[4 : 4 + min(length, snap_length or length)], (link_type, 0, 0, 0, 0, 0)

    def _read_block_pkt(self, block: bytes, size: int) -> Any:
        # The obsolete Packet Block is an enhanced one whose interface number has 16 bits.
        interface = struct.pack(self.endian + "I", *struct.unpack_from(self.endian + "H", block))
        return self._read_block_epb(interface + block[4:], size)

    def _read_block_epb(self, block: bytes, size: int) -> Any:
        # Scapy's own version also parses each packet's options, which doubles the reading time,
        # and leaves out the interface number, which tells taps apart.
        interface, high, low, captured = struct.unpack_from(self.endian + "4I", block)
        link_type, _, options = self.interfaces[interface]
        metadata = (link_type, options["tsresol"], options["tsoffset"], high, low, interface)
        return block[20 : 20 + captured], metadata


@contextmanager
def _scapy_complaints() -> Iterator[list[str]]:
    """Scapy reports damage only to its log: collect that, and keep it off the terminal."""
    complaints: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        # Embedded secrets are of no use here, so failing to load them is no damage.
        if not any(word in str(record.msg) for word in ("DSB", "Key Log")):
            complaints[:] = [str(record.msg)]
        return False

    log_runtime.filters.insert(0, collect)  # ahead of scapy's rate limit
    try:
        yield complaints
    finally:
        log_runtime.removeFilter(collect)


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else repr(str(path))


def read_frames(path: Path, warnings: list[str]) -> Iterator[Frames]:
    """Every whole frame of the file. Damage ends the file early, with a warning."""
    name = display_name(path)
    try:
        with ExitStack() as stack:
            file: Any = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
            if file.peek(2)[:2] == _GZIP_MAGIC:
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            yield from _read_source(name, _Source(file), warnings)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error


def _read_source(name: str, source: _Source, warnings: list[str]) -> Iterator[Frames]:
    stream: Any = io.BufferedReader(
        source, 1 << 18
    )  # scapy takes a stream, but is typed for a name
    with _scapy_complaints() as complaints:
        is_pcapng = stream.peek(4)[:4] == _PCAPNG_MAGIC
        try:
            reader = (_SectionedReader if is_pcapng else _PcapReader)(stream)
        except (Scapy_Exception, MemoryError) as error:
            reason = "it has no whole pcap or pcapng header" if source.count else "it is empty"
            raise InputError(f"{name} is not a capture: {reason}") from error
        count = 0
        for frames in (_pcapng_frames if is_pcapng else _pcap_frames)(reader, source):
            count += len(frames.data)
            yield frames
        if source.damaged or complaints or stream.read(1):
            warnings.append(
                f"{name} is cut short or damaged; the {count:,} whole packets read from it are used"
            )


def _batches(reader: Any, source: _Source) -> Iterator[tuple[list[bytes], list[Any]]]:
    """Frames and their metadata, in batches bounded by number and by size."""
    records = _until_damage(reader, source)
    while True:
        batch: list[Any] = []
        limit = source.count + _BATCH_BYTES
        while len(batch) < 2 * _BATCH_FRAMES and source.count < limit:
            before = len(batch)
            batch += chain.from_iterable(islice(records, 128))
            if len(batch) == before:
                break
        if not batch:
            return
        yield batch[::2], batch[1::2]


def _until_damage(reader: Any, source: _Source) -> Iterator[Any]:
    # Iterating over the reader does the same through one more Python call for each packet.
    read = reader._read_packet
    try:
        while True:
            yield read()
    except EOFError:
        return
    except (Scapy_Exception, struct.error, IndexError, MemoryError):
        source.damaged = True


def _pcap_frames(reader: Any, source: _Source) -> Iterator[Frames]:
    position = _PCAP_FILE_HEADER
    for data, metadata in _batches(reader, source):
        fields = np.fromiter(chain.from_iterable(metadata), np.int64, 4 * len(data))
        seconds, fraction, captured, _ = fields.reshape(-1, 4).T
        ends = position + np.cumsum(captured + _PCAP_RECORD_HEADER)
        position = int(ends[-1])
        sound = np.logical_and.accumulate((ends <= source.count) & (captured <= _LARGEST_FRAME))
        count = int(sound.sum())
        if count:
            time_ns = seconds * 10**9 + fraction * (1 if reader.nano else 1000)
            # The upper half of the link type describes the frame check sequence.
            link_type = np.full(count, reader.linktype & 0xFFFF)
            interface, partial = np.zeros(count, np.int64), np.zeros(count, bool)
            yield Frames(data[:count], time_ns[:count], link_type, interface, partial)
        if count < len(data):
            source.damaged = True
            return
    source.damaged |= position != source.count


def _pcapng_frames(reader: Any, source: _Source) -> Iterator[Frames]:
    count = 0
    for data, metadata in _batches(reader, source):
        link_type, per_second, offset_s, high, low, interface = zip(*metadata, strict=True)
        resolution = np.minimum(np.array(per_second, float), 1e18).astype(np.uint64)
        has_time = resolution > 0  # a Simple Packet Block has none
        resolution[~has_time] = 1
        stamps = np.array(high, np.uint64) << np.uint64(32) | np.array(low, np.uint64)
        seconds, ticks = np.divmod(stamps, resolution)
        seconds = (seconds.astype(np.int64) + np.array(offset_s, np.int64)) & 0xFFFFFFFF
        time_ns = seconds * 10**9 + np.rint(ticks * (1e9 / resolution)).astype(np.int64)
        time_ns[~has_time] = _NO_TIME + count + np.flatnonzero(~has_time)
        count += len(data)
        partial = np.zeros(len(data), bool)
        yield Frames(data, time_ns, np.array(link_type), np.array(interface), partial)
    source.damaged |= source.count % 4 != 0  # blocks are multiples of four bytes
