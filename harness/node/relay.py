"""The sidecar's packet loop. It always records; it forwards only where netem does not."""

import heapq
import itertools
import os
import select
import socket
import threading
import time
from dataclasses import dataclass

from pqike.harness.node.classify import Classifier
from pqike.harness.node.counters import queued_udp_bytes
from pqike.harness.node.impairment import Impairment
from pqike.harness.node.recorder import Recorder
from pqike.harness.node.tap import Tap

INITIATOR_SIDE = 0
_RECORDING_INTERVAL_S = 0.01
KERNEL_BYTES_OF_A_PACKET = 2304
_LONGEST_DRAIN_S = 0.5


@dataclass(frozen=True)
class Port:
    tap: Tap
    sender: socket.socket
    addresses: bytes
    """The Ethernet destination and source of frames that the forwarder sends here."""
    peer_pid: int


class Relay(threading.Thread):
    """A packet's direction is the index of the port where it enters: 0 is the uplink."""

    def __init__(
        self,
        ports: list[Port],
        recorder: Recorder,
        impairment: Impairment | None,
        small_buffer: int,
    ) -> None:
        """`small_buffer` is the size of the peers' sockets if a message overflows them, or 0."""
        super().__init__(daemon=True)
        self._small_buffer = small_buffer
        self._unchecked = 0
        self.classifier = Classifier()
        self.error: Exception | None = None
        self._ports = ports
        self._recorder = recorder
        self._impairment = impairment
        self._held: list[tuple[int, int, int, bytes]] = []
        self._arrival_order = itertools.count()
        self._leaving: list[tuple[int, int, bytes]] = []
        self._stop_signal = os.eventfd(0)

    def run(self) -> None:
        taps = [port.tap.fileno() for port in self._ports] if self._impairment else []
        try:
            while True:
                ready = select.select([self._stop_signal, *taps], [], [], self._timeout_s())[0]
                if self._stop_signal in ready:
                    break
                self._read_taps()
                self._send_due()
            self._read_taps()
            self._read_taps()
        except Exception as error:
            self.error = error

    def finish(self) -> None:
        os.eventfd_write(self._stop_signal, 1)
        self.join()
        os.close(self._stop_signal)
        self._recorder.close()

    def _timeout_s(self) -> float | None:
        if self._held:
            return max(0, self._held[0][0] - time.monotonic_ns()) / 1e9
        return None if self._impairment else _RECORDING_INTERVAL_S

    def _read_taps(self) -> None:
        # Departures are paired a round late, when their arrival on the other tap is surely read.
        left_earlier, self._leaving = self._leaving, []
        to_monotonic = time.monotonic_ns() - time.time_ns()
        for side, port in enumerate(self._ports):
            for time_ns, leaving, frame in port.tap.frames():
                if frame[0] & 1:  # multicast: a kernel's own housekeeping, which is never routed
                    continue
                if side == INITIATOR_SIDE:
                    self._recorder.capture(time_ns, frame)
                if leaving:
                    self._leaving.append((1 - side, time_ns, frame))
                    continue
                packet = self.classifier.classify(side, frame)
                self._recorder.entered(side, time_ns, frame, packet)
                delay_ns = self._impairment.delay_ns(side, packet) if self._impairment else None
                if delay_ns is not None:
                    due_ns = time_ns + to_monotonic + delay_ns
                    heapq.heappush(self._held, (due_ns, next(self._arrival_order), side, frame))
        for departure in left_earlier:
            self._recorder.left(*departure)

    def _send_due(self) -> None:
        while self._held and self._held[0][0] <= time.monotonic_ns():
            _, _, direction, frame = heapq.heappop(self._held)
            port = self._ports[1 - direction]
            if self._small_buffer:
                self._let_peer_drain(port)
            try:  # noqa: SIM105 (contextlib.suppress is slow, and this runs for every packet)
                port.sender.send(port.addresses + frame[12:])
            except OSError:
                pass  # A full queue on the way out; the recorder counts the packet as lost.

    def _let_peer_drain(self, port: Port) -> None:
        """A real link spreads a long message over time; veth would deliver it all at once."""
        self._unchecked += 1
        if self._unchecked * KERNEL_BYTES_OF_A_PACKET >= self._small_buffer / 4:
            self._unchecked, deadline = 0, time.monotonic() + _LONGEST_DRAIN_S
            while (
                queued_udp_bytes(port.peer_pid) > self._small_buffer / 2
                and time.monotonic() < deadline
            ):
                time.sleep(0.0001)
