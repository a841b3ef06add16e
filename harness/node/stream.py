"""Test packets with which `pqike doctor` measures the link from peer to peer."""

import select
import socket
import struct
import threading
import time

_PORT = 500
_SO_TIMESTAMPNS, _SO_RCVBUFFORCE = 35, 33
_IP_AND_UDP_BYTES = 28
# An IKE header, so that the sidecar takes each flow for a handshake, and then the sending time.
_HEADER = struct.Struct("!Q12xI4xq")
_TIMESPEC = struct.Struct("ll")

SMALLEST_BYTES = _IP_AND_UDP_BYTES + _HEADER.size


def timestamped_socket(address: str, port: int) -> socket.socket:
    receiver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    try:
        receiver.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 1 << 24)
    except PermissionError:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
    receiver.bind((address, port))
    return receiver


def arrival_ns(extras: list[tuple[int, int, bytes]]) -> int:
    seconds, nanoseconds = _TIMESPEC.unpack(extras[0][2])
    return int(seconds * 1_000_000_000 + nanoseconds)


class Listener(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._socket = timestamped_socket("", _PORT)
        self._finishing = False
        self._arrivals: list[tuple[int, int, int]] = []
        self._sources: set[str] = set()

    def run(self) -> None:
        while (ready := select.select([self._socket], [], [], 0.02)[0]) or not self._finishing:
            if ready:
                data, extras, _, (source, _) = self._socket.recvmsg(_HEADER.size, 64)
                _, number, sent_ns = _HEADER.unpack(data)
                self._arrivals.append((number, sent_ns, arrival_ns(extras)))
                self._sources.add(source)

    def finish(self) -> dict[str, object]:
        """Each arrival as (number, sent, received), with the times in ns."""
        self._finishing = True
        self.join()
        self._socket.close()
        return {"arrivals": self._arrivals, "sources": sorted(self._sources)}


def send(address: str, count: int, ip_bytes: int, interval_s: float, flows: int) -> None:
    padding = bytes(ip_bytes - SMALLEST_BYTES)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        began = time.monotonic()
        for number in range(count):
            if (early_s := began + number * interval_s - time.monotonic()) > 0:
                time.sleep(early_s)
            header = _HEADER.pack(1 + number % flows, number, time.time_ns())
            sender.sendto(header + padding, (address, _PORT))
