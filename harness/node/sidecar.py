"""The link's node, between the peers."""

import socket
import time
from pathlib import Path
from typing import Any

from pqike.analysis.link.definition import Profile
from pqike.analysis.link.emulation import LinkEmulator
from pqike.harness.node import counters
from pqike.harness.node.backlog import Backlog
from pqike.harness.node.base import Node
from pqike.harness.node.forwarder import Forwarder, Port
from pqike.harness.node.recorder import Recorder
from pqike.harness.node.relay import Relay
from pqike.harness.node.tap import Tap

_IGNORED_FRAME = b"\xff" * 6 + bytes(6) + b"\x08\x00" + bytes(2)


class Sidecar(Node):
    def __init__(self, prefix: Path, scratch: Path) -> None:
        super().__init__(prefix, scratch)
        self._ports: list[Port] = []
        self._running: tuple[Relay, Recorder] | None = None
        self._unread: dict[str, Backlog] = {}

    def attach(self, ports: list[tuple[str, str, int]]) -> None:
        """Open each (interface, Ethernet addresses in hex, peer's process), initiator first."""
        for interface, addresses, pid in ports:
            # A socket does not see its own frames, so the tap cannot be the sender too.
            sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            sender.bind((interface, 0))
            self._ports.append(Port(Tap(interface), sender, bytes.fromhex(addresses), pid))

    def begin(
        self,
        profile: dict[str, Any],
        seed: str,
        forward: bool,
        nat: list[bytes],
        small_buffer: int = 0,
        **emulation: bool,
    ) -> None:
        self.stop()
        for port in self._ports:
            port.tap.fit_mtu()
            for _ in port.tap.frames():
                pass
            port.tap.drops()
        link = Profile.from_dict(profile)
        recorder = Recorder(link)
        self._unread = {"capture": recorder.captured}
        self._emulator = LinkEmulator(link, seed, **emulation)
        forwarder = Forwarder(self._ports, self._emulator, nat, small_buffer)
        relay = Relay(self._ports, recorder, forwarder if forward else None)
        relay.start()
        self._running = relay, recorder

    def is_empty(self, longest_transit_s: float) -> bool:
        assert self._running
        return self._running[0].is_empty(longest_transit_s)

    def stir(self, count: int) -> None:
        """Pass netem frames that everyone ignores, so that it forgets its last packet's fate."""
        for port in self._ports:
            for _ in range(count):
                port.sender.send(_IGNORED_FRAME)

    def end(self) -> dict[str, object]:
        """Stop, and leave the rest of `capture`, and `passages`, for `take`."""
        assert self._running
        relay, recorder = self._running
        self.stop()
        if relay.error:
            raise relay.error
        self._unread["passages"] = Backlog(recorder.passages.tobytes())
        return {
            "spis": [spi.hex() for spi in relay.classifier.spis],
            "capture_drops": sum(port.tap.drops() for port in self._ports),
            "unrecognised": recorder.unrecognised,
        }

    def take(self, name: str, size: int, leave: int) -> bytes:
        return self._unread[name].take(size, leave)

    def cut(self, ports: list[int]) -> int:
        """Put these ports out of reach and no others, and return the time."""
        assert self._running and self._running[0].forwarder
        self._running[0].forwarder.cut = set(ports)
        return time.time_ns()

    def move_clock(self, trial: int) -> None:
        self._emulator.move_clock(trial, time.monotonic() * 1000)

    def machine_load(self) -> dict[str, float]:
        return {"now_s": time.monotonic(), "busy_s": counters.busy_seconds()}

    def stop(self) -> None:
        if self._running:
            self._running[0].finish()
            self._running = None
