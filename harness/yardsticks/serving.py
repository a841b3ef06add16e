"""What the protocols share: servers on threads, and the accounts of time and keys."""

import contextlib
import hashlib
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pqike.harness.yardsticks import Refused

PATIENCE_S = 130
"""Past the time at which Linux gives up a SYN."""


def _waited_ms() -> float:
    """How long this thread has waited for a core, where the kernel keeps count."""
    statistics = Path("/proc/thread-self/schedstat")
    return int(statistics.read_text().split()[1]) / 1e6 if statistics.exists() else 0


class Account:
    """Of one trial at a client, or of all trials at a server."""

    def __init__(self, slowdown: float = 1) -> None:
        self._slowdown = slowdown
        self.values: dict[str, float] = {}
        self.crypto_ms: list[float] = []
        self.keys: list[str] = []
        """Hashes, by which the harness sees that both ends have the same."""
        self._waited_before = _waited_ms()
        self._began = self._last = time.perf_counter()

    @contextlib.contextmanager
    def crypto(self, counted: bool = True) -> Iterator[None]:
        """Work outside the trial's time is slowed like the rest, but not counted."""
        before = time.thread_time()
        yield
        used_s = time.thread_time() - before
        self.crypto_ms.append(1000 * used_s * self._slowdown * counted)
        if self._slowdown > 1:
            time.sleep(used_s * (self._slowdown - 1))

    def agreed(self, key: bytes) -> bytes:
        self.keys.append(hashlib.sha256(b"account" + key).hexdigest()[:16])
        return key

    def step(self, name: str) -> None:
        now = time.perf_counter()
        self.values[f"{name}_ms"], self._last = 1000 * (now - self._last), now

    def stop(self) -> None:
        """The trial's time ends here."""
        self.values["time_ms"] = 1000 * (time.perf_counter() - self._began)
        self.values["waited_ms"] = _waited_ms() - self._waited_before

    def restart(self, name: str) -> None:
        self.values[f"{name}_ms"] = self.values["time_ms"]
        self.crypto_ms.clear()
        self._began = self._last = time.perf_counter()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024


def serve(server: socketserver.BaseServer, stack: contextlib.ExitStack) -> None:
    stack.enter_context(server)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    stack.callback(server.shutdown)


def _prepared(connection: socket.socket) -> socket.socket:
    """Reno is on every kernel, so that the host's own choice does not show in the results."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    return connection


def serve_tcp(
    address: tuple[str, int], handle: Callable[[socket.socket], None], stack: contextlib.ExitStack
) -> int:
    """Returns the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.settimeout(PATIENCE_S)
            with contextlib.suppress(OSError, Refused):
                handle(self.request)

    server = _Server(address, Handler)
    _prepared(server.socket)
    serve(server, stack)
    return int(server.server_address[1])


@contextlib.contextmanager
def connected(address: str, port: int) -> Iterator[socket.socket]:
    with _prepared(socket.socket()) as connection:
        connection.settimeout(PATIENCE_S)
        connection.connect((address, port))
        yield connection


def read_exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (piece := connection.recv(min(size - len(data), 1 << 16))):
            raise ConnectionResetError("the peer closed the connection")
        data += piece
    return bytes(data)
