"""The initiator's or the responder's node: one charon for each cell."""

import time
from pathlib import Path

from pqike.harness.node import counters, stream
from pqike.harness.node.base import Files
from pqike.harness.node.charon import Charon
from pqike.harness.node.load import Load
from pqike.harness.node.scenario_calls import ScenarioCalls


class Peer(ScenarioCalls):
    def __init__(self, prefix: Path, scratch: Path) -> None:
        super().__init__(prefix, scratch)
        self._next_start = 0.0
        self._listener: stream.Listener | None = None
        self._load: Load | None = None

    def start(self, files: Files, nice: int = 0) -> dict[str, object]:
        self._charon = Charon(self.prefix, self.scratch / "daemon", files, nice)
        return self._charon.load()

    def initiate(self, selector: dict[str, str], count: int, interval_s: float) -> None:
        """Start handshakes on this node's own clock, so that a busy harness cannot bunch them."""
        for _ in range(count):
            time.sleep(max(0, self._next_start - time.monotonic()))
            # A late start is not made up for, since that would be a burst.
            self._next_start = max(self._next_start, time.monotonic() - interval_s / 4) + interval_s
            # With a timeout of -1 the call returns once IKE_SA_INIT is on its way.
            self.charon.command("initiate", {**selector, "timeout": -1})

    def poll(self, release: list[str], wait_s: float) -> dict[str, object]:
        """Release SAs, then return the events since the last poll."""
        self.charon.release(release)
        events = self.charon.events(wait_s)
        return {"events": events, "alive": self.charon.alive, "cpu_s": self.charon.cpu_seconds()}

    def drops(self) -> tuple[int, int]:
        return counters.socket_drops(), counters.kernel_drops()

    def peak_memory_kib(self) -> int:
        return self.charon.peak_memory_kib()

    def start_load(self, command: str) -> None:
        self._load = Load(command, self.scratch)

    def stop_load(self) -> dict[str, object] | None:
        load, self._load = self._load, None
        return load.stop() if load else None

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
        self.stop_load()
        self.stop_traffic()
        self.stop_daemon()
