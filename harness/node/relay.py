"""The sidecar's packet loop. It always records; it forwards only where netem does not."""

import os
import select
import threading
import time

from pqike.harness.node.classify import Classifier
from pqike.harness.node.forwarder import Forwarder, Port
from pqike.harness.node.recorder import UNDER_NETEM, Recorder

INITIATOR_SIDE = 0
_RECORDING_INTERVAL_S = 0.01


class Relay(threading.Thread):
    """A packet's direction is the index of the port where it enters: 0 is the uplink."""

    def __init__(self, ports: list[Port], recorder: Recorder, forwarder: Forwarder | None) -> None:
        super().__init__(daemon=True)
        self.classifier = Classifier()
        self.error: Exception | None = None
        self._ports, self._recorder, self._forwarder = ports, recorder, forwarder
        self._last_frame_ns = 0
        self._deferred: list[tuple[int, int, bool, bytes]] = []
        self._stop_signal = os.eventfd(0)

    def run(self) -> None:
        taps = [port.tap.fileno() for port in self._ports] if self._forwarder else []
        try:
            while True:
                ready = select.select([self._stop_signal, *taps], [], [], self._timeout_s())[0]
                if self._stop_signal in ready:
                    break
                self._read_taps()
            self._read_taps()
            self._read_taps()
        except Exception as error:
            self.error = error

    def finish(self) -> None:
        os.eventfd_write(self._stop_signal, 1)
        self.join()
        os.close(self._stop_signal)
        self._recorder.close()

    def is_empty(self, longest_transit_s: float) -> bool:
        """What netem holds cannot be seen, so there it takes a silence as long as a transit."""
        silent_s = (time.time_ns() - self._last_frame_ns) / 1e9 - 2 * _RECORDING_INTERVAL_S
        if self._forwarder:
            return not self.is_alive() or (self._forwarder.next_due_ns is None and silent_s > 0)
        return silent_s > longest_transit_s

    def _timeout_s(self) -> float | None:
        if not self._forwarder:
            return _RECORDING_INTERVAL_S
        due_ns = self._forwarder.next_due_ns
        return due_ns and max(0, due_ns - time.monotonic_ns()) / 1e9

    def _read_taps(self) -> None:
        # Frames are recorded a round late, when their arrival on the other tap is surely read.
        earlier, self._deferred = self._deferred, []
        to_monotonic = time.monotonic_ns() - time.time_ns()
        for side, port in enumerate(self._ports):
            for time_ns, leaving, frame in port.tap.frames():
                if frame[0] & 1:  # multicast: a kernel's own housekeeping, which is never routed
                    continue
                self._last_frame_ns = time_ns
                if leaving or side == INITIATOR_SIDE:
                    self._deferred.append((side, time_ns, leaving, frame))
                if not leaving:
                    self._enter(side, time_ns, time_ns + to_monotonic, frame)
        if self._forwarder:
            self._forwarder.send_due()
        for side, time_ns, leaving, frame in earlier:
            # A damaged frame stays out of the capture, as a network card would keep it out.
            addressed = frame[:6] == self._ports[side].addresses[:6]
            sound = not leaving or (addressed and self._recorder.left(1 - side, time_ns, frame))
            if sound and side == INITIATOR_SIDE:
                self._recorder.capture(time_ns, frame)

    def _enter(self, direction: int, time_ns: int, monotonic_ns: int, frame: bytes) -> None:
        packet, due_ns = self.classifier.classify(direction, frame), UNDER_NETEM
        if self._forwarder:
            held_ns = self._forwarder.accept(direction, monotonic_ns, frame, packet)
            due_ns = 0 if held_ns is None else time_ns + held_ns
        self._recorder.entered(direction, time_ns, due_ns, frame, packet)
