"""The initiator's or the responder's node: one charon for each cell."""

import time
from pathlib import Path

from pqike.harness.node import counters, stream
from pqike.harness.node.base import Files, Node
from pqike.harness.node.charon import Charon


class Peer(Node):
    def __init__(self, prefix: Path, scratch: Path) -> None:
        super().__init__(prefix, scratch)
        self._charon: Charon | None = None
        self._next_start = 0.0
        self._listener: stream.Listener | None = None

    @property
    def charon(self) -> Charon:
        if not self._charon:
            raise RuntimeError("no daemon is running")
        return self._charon

    def start(self, files: Files) -> dict[str, object]:
        self._charon = Charon(self.prefix, self.scratch / "daemon", files)
        return self._charon.load()

    def initiate(self, selector: dict[str, str], count: int, interval_s: float) -> None:
        """Start handshakes on this node's own clock, so that a busy harness cannot bunch them."""
        for _ in range(count):
            time.sleep(max(0, self._next_start - time.monotonic()))
            # A late start is not made up for, since that would be a burst.
            self._next_start = max(self._next_start, time.monotonic() - interval_s / 4) + interval_s
            self.charon.initiate(selector)

    def poll(self, release: list[str], wait_s: float) -> dict[str, object]:
        """Release SAs, then return the events since the last poll."""
        self.charon.release(release)
        events = self.charon.events(wait_s)
        return {"events": events, "alive": self.charon.alive, "cpu_s": self.charon.cpu_seconds()}

    def machine_load(self) -> dict[str, float]:
        return {"now_s": time.monotonic(), "busy_s": counters.busy_seconds()}

    def usage(self) -> dict[str, int]:
        return {
            "socket_drops": counters.socket_drops(),
            "kernel_drops": counters.kernel_drops(),
            "peak_memory_kib": self.charon.peak_memory_kib(),
        }

    def read_file(self, name: str) -> str:
        """A file that the daemon wrote into its folder; empty if it wrote none."""
        path = self.scratch / "daemon" / name
        return path.read_text() if path.exists() else ""

    def listen(self) -> None:
        self._listener = stream.Listener()
        self._listener.start()

    def heard(self) -> dict[str, object]:
        assert self._listener
        return self._listener.finish()

    send_stream = staticmethod(stream.send)

    def stop_daemon(self) -> str:
        charon, self._charon = self._charon, None
        return charon.stop() if charon else ""

    def stop(self) -> None:
        self.stop_daemon()
