"""One attempt at one cell on one lane: start the daemons, probe, measure, collect."""

import asyncio
import math
import time
from collections.abc import Callable

import numpy as np

from pqike.analysis.model.messages import longest_burst
from pqike.analysis.results.observation import Observation
from pqike.analysis.results.statistics import Floats
from pqike.harness.lane.configs import SESSION_KEYS_FILE, PeerConfig
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.topology import SIDES
from pqike.harness.node.forwarder import KERNEL_BYTES_OF_A_PACKET
from pqike.harness.run.daemons import Daemons
from pqike.harness.run.pacer import Pacer

_BATCH_S = 0.25
_POLL_S = 0.5
_PROBES = 4
_PROBE_BUDGET_S = 0.1
_PROBE_IDLE_S = 2.5
# More CPU time than a poll alone causes.
_PROGRESS_CPU_S = 0.002
_GRACE_S = 60
_LEAST_ORDINARY_BUFFER = 212_992


class Measurement:
    def __init__(
        self, lane: Lane, seen: Observation, save_keys: bool, report: Callable[[int], None]
    ) -> None:
        self.cpu_s_each = 0.0
        self.lane, self.seen = lane, seen
        self._configs = [PeerConfig(seen.cell, side, save_keys) for side in SIDES]
        self._daemons = Daemons(lane, seen)
        self._ledger = self._daemons.ledger
        self._report = report

    async def prepare(self, credentials: Credentials, forwarder: bool, seed: str) -> bool:
        """Start the daemons and probe the suite; False if it cannot work."""
        cell, daemons = self.seen.cell, self._daemons
        await self.lane.address(cell.settings.ipv6, forwarder, cell.profile)
        await daemons.pin()
        await daemons.start(self._configs, credentials)
        await daemons.forget_drops()
        if not await self._probe():
            self.seen.probe_failed, self.seen.planned = True, 1
            self.seen.capture.write_bytes(b"")
            return False
        await self._ledger.restart()
        daemons.cpu_before = list(self._ledger.cpu_s)
        await daemons.begin_recording(seed, small_buffer=self._small_buffer)
        await daemons.start_load()
        return True

    @property
    def _small_buffer(self) -> int:
        """The sockets' size, if it is an ordinary one that a message of this cell overflows."""
        cell, size = self.seen.cell, self.seen.receive_buffer
        needed = 2 * KERNEL_BYTES_OF_A_PACKET * longest_burst(cell.suite, cell.settings)
        return size if _LEAST_ORDINARY_BUFFER <= size < needed else 0

    @property
    def _used_s(self) -> float:
        return sum(self._ledger.cpu_s) - sum(self._daemons.cpu_before)

    def _cost_s(self) -> float:
        """The probes' figure, held within what the cell has shown so far.

        A few probes can be far off where key generation takes a random number of tries.
        """
        started, finished = len(self._ledger.starts), self._ledger.finished
        at_most = self._used_s / finished if finished >= _PROBES else math.inf
        return min(max(self.cpu_s_each, self._used_s / max(started, 1)), at_most)

    async def _initiate(self, count: int, interval_s: float = 0) -> None:
        selector = self._configs[0].initiate_selector
        await self.lane.initiator.call(
            "initiate", selector=selector, count=count, interval_s=interval_s
        )

    async def _probe(self) -> bool:
        """Handshakes without delay or loss: they show that the suite works and what it costs."""
        obstacles, ledger = self.seen.cell.profile.obstacles_only(), self._ledger
        costs: list[float] = []
        while len(costs) < 2 or (len(costs) < _PROBES and sum(costs) < _PROBE_BUDGET_S):
            await ledger.restart()
            await self.lane.impair(obstacles, "probe", small_buffer=self._small_buffer)
            self._daemons.cpu_before = list(ledger.cpu_s)
            await self._initiate(1)
            if not await self._probe_succeeds():
                return False
            costs.append(self._used_s)
        # The first one also pays for cold caches.
        self.cpu_s_each = sum(costs[1:]) / len(costs[1:])
        return True

    async def _probe_succeeds(self) -> bool:
        """Without loss, daemons that have stopped computing will never finish."""
        ledger, cpu_s, idle_since = self._ledger, 0.0, time.monotonic()
        patience_s = _PROBE_IDLE_S * max(self.seen.cell.settings.slowdowns)
        while time.monotonic() - idle_since < patience_s and not ledger.dead_daemon:
            await ledger.update(_POLL_S / 2)
            for start in ledger.starts.values():
                if start.initiator or start.oversized:
                    return bool(start.initiator and start.initiator.established)
            if sum(ledger.cpu_s) > cpu_s + _PROGRESS_CPU_S:
                idle_since = time.monotonic()
            cpu_s = sum(ledger.cpu_s)
        return False

    async def _update(self, wait_s: float = 0) -> None:
        await self._daemons.update(wait_s)
        self._report(self._ledger.finished)

    async def start_paced(self, count: int, pacer: Pacer, slowdown: float) -> None:
        """Open loop: no start waits for another handshake."""
        seen, ledger, span_s, interval_s = self.seen, self._ledger, 0.0, 0.0
        first, seen.planned = seen.planned, seen.planned + count
        pacer.begin(**await self.lane.link.call("machine_load"))
        while count and not ledger.dead_daemon:
            interval_s = pacer.interval_s(self._cost_s(), seen.cell) * slowdown
            batch, cpu_before = min(count, math.ceil(_BATCH_S / interval_s)), sum(ledger.cpu_s)
            await self._initiate(batch, interval_s)
            _, load = await asyncio.gather(self._update(), self.lane.link.call("machine_load"))
            pacer.observe(load["now_s"], load["busy_s"], sum(ledger.cpu_s) - cpu_before)
            count -= batch
            span_s += batch * interval_s
        seen.rounds.append((first, span_s - interval_s))
        # The next cell must keep the same distance from the last start.
        await asyncio.sleep(interval_s)

    async def start_serially(self, count: int) -> None:
        self.seen.planned += count
        for _ in range(count):
            await self.lane.refresh_netem(self.seen.cell.profile)
            await self._initiate(1)
            if not await self.wait_for_pending():
                return

    async def wait_for_pending(self) -> bool:
        """However long it takes: the deadline lies past the time at which the daemon gives up."""
        cell, ledger = self.seen.cell, self._ledger
        exchanges = len(cell.suite.key_exchanges) + 2
        deadline = (
            time.monotonic() + exchanges * cell.settings.send_times_ms()[-1] / 1000 + _GRACE_S
        )
        await self._update()
        while ledger.pending and not ledger.dead_daemon and time.monotonic() < deadline:
            await self._update(_POLL_S)
            if ledger.pending > 10:
                await asyncio.sleep(_POLL_S / 2)
        return not (ledger.pending or ledger.dead_daemon)

    def times_ms(self) -> Floats:
        endings = (start.initiator for start in self._ledger.starts.values())
        return np.array([e.elapsed_ns / 1e6 if e and e.established else math.inf for e in endings])

    async def finish(self) -> None:
        """Collect the evidence and stop the daemons."""
        seen, lane = self.seen, self.lane
        await self._daemons.end_recording()
        if self._configs[0].save_keys:
            table = await lane.initiator.call("read_file", name=SESSION_KEYS_FILE)
            # Each key exchange derives new keys and adds a row; Wireshark takes one row for each
            # SA, and the last one is that of IKE_AUTH.
            rows = {row.partition(",")[0]: row for row in table.splitlines()}
            seen.session_keys = [rows[spi] for spi in self._ledger.starts if spi in rows]
        await self._daemons.stop()
