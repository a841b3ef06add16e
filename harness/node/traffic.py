"""Traffic through a tunnel: datagrams at a steady rate, and iperf3."""

import itertools
import json
import select
import subprocess
import threading
import time
from typing import Any

from pqike.harness.node.stream import arrival_ns, timestamped_socket

_MOST_BYTES = 2048


class Talker:
    """One UDP socket that logs what it sends and hears. Times are in ns since the epoch."""

    def __init__(self, address: str, port: int, echo: bool) -> None:
        self._socket = timestamped_socket(address, port)
        self._closing = threading.Event()
        self._sent: list[int] = []
        self._heard: list[tuple[int, str]] = []
        self._threads = [threading.Thread(target=self._listen, args=[echo], daemon=True)]
        self._threads[0].start()

    def _listen(self, echo: bool) -> None:
        while not self._closing.is_set():
            if select.select([self._socket], [], [], 0.05)[0]:
                data, extras, _, source = self._socket.recvmsg(_MOST_BYTES, 64)
                if echo:
                    self._try_to_send(data, source)
                self._heard.append((arrival_ns(extras), data.hex()))

    def _try_to_send(self, data: bytes, target: tuple[str, int]) -> None:
        try:  # noqa: SIM105 (contextlib.suppress is slow, and this runs for every packet)
            self._socket.sendto(data, target)
        except OSError:
            pass  # There is no tunnel just now, so the packet is lost.

    def _speak(
        self, target: tuple[str, int], frames: list[bytes], hertz: float, count: int
    ) -> None:
        began = time.monotonic()
        for number, frame in enumerate(itertools.islice(itertools.cycle(frames), count)):
            time.sleep(max(0, began + number / hertz - time.monotonic()))
            if self._closing.is_set():
                return
            self._sent.append(time.time_ns())
            self._try_to_send(frame, target)

    def send(self, address: str, port: int, frames: list[str], hertz: float, count: int) -> None:
        """The frames, in hex, go round until `count` are sent."""
        arguments = (address, port), list(map(bytes.fromhex, frames)), hertz, count
        self._threads.append(threading.Thread(target=self._speak, args=arguments, daemon=True))
        self._threads[-1].start()

    def news(self) -> dict[str, object]:
        sent, heard = self._sent[:], self._heard[:]
        del self._sent[: len(sent)], self._heard[: len(heard)]
        return {"sent": sent, "heard": heard}

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._socket.close()


class Iperf:
    def __init__(self, arguments: list[str], lifetime_s: int) -> None:
        """It ends by itself, even if the agent is killed."""
        command = ["timeout", "--foreground", str(lifetime_s), "iperf3", "--json", *arguments]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)

    def result(self) -> Any:
        """None while it runs."""
        if self._process.poll() is None:
            return None
        return json.loads(self._process.communicate()[0] or '{"error": "iperf3 was stopped"}')

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
