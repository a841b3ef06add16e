"""The sidecar's packet loop. It always records; it forwards only where netem does not."""

import math
import os
import select
import threading
import time

from pqike.harness.node.classify import Classifier
from pqike.harness.node.forwarder import INITIATOR_PORT, Forwarder, Port
from pqike.harness.node.recorder import UNDER_NETEM, Recorder

_RECORDING_INTERVAL_S = 0.01
_IDLE_S = 1


class Relay(threading.Thread):
    """What enters at the initiator's port goes up, and all else comes down."""

    def __init__(self, ports: list[Port], recorder: Recorder, forwarder: Forwarder | None) -> None:
        super().__init__(daemon=True)
        self.classifier = Classifier()
        self.error: Exception | None = None
        self._ports, self._recorder, self.forwarder = ports, recorder, forwarder
        self._last_frame_ns = 0
        self._deferred: list[tuple[int, int, bool, bytes]] = []
        self._stop_signal = os.eventfd(0)

    def run(self) -> None:
        try:
            if self.forwarder:
                self._forward(self.forwarder)
            while not self._stopped_within(_RECORDING_INTERVAL_S):
                self._read_taps()
            self._read_taps()
            self._read_taps()
        except Exception as error:
            self.error = error

    def _stopped_within(self, timeout_s: float, *or_readable: int) -> bool:
        readable, _, _ = select.select((self._stop_signal, *or_readable), (), (), timeout_s)
        return self._stop_signal in readable

    def _forward(self, forwarder: Forwarder) -> None:
        """Frames carry the kernel's time, so they can wait and be read cheaply together."""
        taps, read_by_ns = [port.tap.fileno() for port in self._ports], 0
        while True:
            due_ns = forwarder.next_due_ns
            if due_ns > read_by_ns:
                read_by_ns = time.monotonic_ns() + forwarder.patience_ns
                self._read_taps()
                due_ns = forwarder.next_due_ns
            timeout_s = min(max(due_ns - time.monotonic_ns(), 0) / 1e9, _IDLE_S)
            if self._stopped_within(timeout_s, *(taps if due_ns > read_by_ns else ())):
                return
            forwarder.send_due()

    def finish(self) -> None:
        os.eventfd_write(self._stop_signal, 1)
        self.join()
        os.close(self._stop_signal)

    def is_empty(self, longest_transit_s: float) -> bool:
        """What netem holds cannot be seen, so there it takes a silence as long as a transit."""
        silent_s = (time.time_ns() - self._last_frame_ns) / 1e9 - 2 * _RECORDING_INTERVAL_S
        if self.forwarder:
            return not self.is_alive() or (self.forwarder.next_due_ns == math.inf and silent_s > 0)
        return silent_s > longest_transit_s

    def _read_taps(self) -> None:
        # Frames are recorded a round late, when their arrival on the other tap is surely read.
        earlier, self._deferred = self._deferred, []
        to_monotonic, recorder = time.monotonic_ns() - time.time_ns(), self._recorder
        for side, port in enumerate(self._ports):
            for time_ns, leaving, frame in port.tap.frames():
                if frame[0] & 1:  # multicast: a kernel's own housekeeping, which is never routed
                    continue
                if leaving:
                    self._last_frame_ns = time_ns
                if leaving or side == INITIATOR_PORT:
                    self._deferred.append((side, time_ns, leaving, frame))
                if not leaving:
                    self._enter(side, time_ns, time_ns + to_monotonic, frame)
        if self.forwarder:
            self.forwarder.send_due()
        for side, time_ns, leaving, frame in earlier:
            # A damaged frame stays out of the capture, as a network card would keep it out.
            addressed = frame[:6] == self._ports[side].addresses[:6]
            sound = not leaving or (addressed and recorder.left(int(not side), time_ns, frame))
            if sound and side == INITIATOR_PORT:
                recorder.capture(time_ns, frame)

    def _enter(self, side: int, time_ns: int, monotonic_ns: int, frame: bytes) -> None:
        direction, due_ns = min(side, 1), UNDER_NETEM
        packet = self.classifier.classify(direction, frame)
        if self.forwarder:
            if (exit_port := self.forwarder.route(side, frame)) is None:
                return
            held_ns = self.forwarder.accept(direction, exit_port, monotonic_ns, frame, packet)
            due_ns = 0 if held_ns is None else time_ns + held_ns
        self._last_frame_ns = time_ns
        self._recorder.entered(direction, time_ns, due_ns, frame, packet)
