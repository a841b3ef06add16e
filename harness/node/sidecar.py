"""The link's node, between the peers."""

import socket
from pathlib import Path
from typing import Any

from pqike.harness.node.base import Node
from pqike.harness.node.impairment import Impairment
from pqike.harness.node.recorder import Recorder
from pqike.harness.node.relay import Port, Relay
from pqike.harness.node.tap import Tap


class Sidecar(Node):
    def __init__(self, prefix: Path, scratch: Path) -> None:
        super().__init__(prefix, scratch)
        self._ports: list[Port] = []
        self._running: tuple[Relay, Recorder] | None = None

    def attach(self, ports: list[tuple[str, str, int]]) -> None:
        """Open each (interface, Ethernet addresses in hex, peer's process), initiator first."""
        for interface, addresses, pid in ports:
            # A socket does not see its own frames, so the tap cannot be the sender too.
            sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            sender.bind((interface, 0))
            self._ports.append(Port(Tap(interface), sender, bytes.fromhex(addresses), pid))

    def begin(
        self, directions: list[dict[str, Any]], seed: str, forward: bool, small_buffer: int
    ) -> None:
        self.stop()
        for port in self._ports:
            for _ in port.tap.frames():
                pass
            port.tap.drops()
        recorder = Recorder(self.scratch / "capture", [link["delay_ms"] for link in directions])
        relay = Relay(
            self._ports, recorder, Impairment(seed, directions) if forward else None, small_buffer
        )
        relay.start()
        self._running = relay, recorder

    def end(self) -> dict[str, object]:
        """Stop, and leave the files `capture` and `passages` for `read`."""
        assert self._running
        relay, recorder = self._running
        self.stop()
        if relay.error:
            raise relay.error
        (self.scratch / "passages").write_bytes(recorder.passages)
        return {
            "spis": [spi.hex() for spi in relay.classifier.spis],
            "capture_drops": sum(port.tap.drops() for port in self._ports) + recorder.unmatched,
        }

    def read(self, name: str, offset: int, size: int) -> bytes:
        with (self.scratch / name).open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)

    def stop(self) -> None:
        if self._running:
            self._running[0].finish()
            self._running = None
