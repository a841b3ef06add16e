"""Notes when each ESP SA starts, since new traffic shows that a set-up worked."""

import numpy as np

from pqike.analysis.capture.ike import Route
from pqike.analysis.capture.network import ESP, Datagrams

# Sequence numbers start at 1, so an SA that is first seen with a high one is not new.
_EARLY_PACKETS = 4
_SMALLEST_PACKET = 24
_FIRST_SPI = 256
_HEADER = np.dtype([("spi", ">u4"), ("sequence", ">u4")])


class EspStarts:
    def __init__(self) -> None:
        self._first_ns: dict[tuple[Route, int], int] = {}

    def add(self, datagrams: Datagrams) -> None:
        """Takes ESP packets, and UDP datagrams that are not IKE."""
        heads, rows = datagrams.heads, datagrams.rows
        skipped = np.where(rows["protocol"] == ESP, 0, 8)
        header = heads.read(rows["index"], rows["start"] + skipped, _HEADER)
        early = (header["sequence"] >= 1) & (header["sequence"] <= _EARLY_PACKETS)
        early &= (header["spi"] >= _FIRST_SPI) & (rows["size"] >= skipped + _SMALLEST_PACKET)
        early &= rows["captured"] >= skipped + _HEADER.itemsize
        rows = rows.compress(early)
        ports = datagrams.heads.read(rows["index"], rows["start"], ">u4")
        ports[rows["protocol"] == ESP] = 0
        for addresses, both_ports, spi, time_ns in zip(
            rows["addresses"].copy().view("V32").ravel().tolist(),
            ports.tolist(),
            header["spi"][early].tolist(),
            rows["time_ns"].tolist(),
            strict=True,
        ):
            key = (Route(addresses, *divmod(both_ports, 1 << 16)), spi)
            self._first_ns[key] = min(time_ns, self._first_ns.get(key, time_ns))

    def by_route(self) -> dict[Route, list[int]]:
        """The starts in order of time. Outside UDP and TCP, both ports are 0."""
        starts: dict[Route, list[int]] = {}
        for (route, _), time_ns in sorted(self._first_ns.items(), key=lambda item: item[1]):
            starts.setdefault(route, []).append(time_ns)
        return starts
