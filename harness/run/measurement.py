"""One attempt at one cell on one lane: start the daemons, probe, measure, collect."""

import asyncio
import math
import time
from collections.abc import Callable

from pqike.analysis.model.messages import longest_burst
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.catalogue import KEY_EXCHANGES, find
from pqike.harness.lane.configs import SESSION_KEYS_FILE, PeerConfig
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.topology import SIDES
from pqike.harness.node.forwarder import KERNEL_BYTES_OF_A_PACKET
from pqike.harness.run.ledger import Ledger
from pqike.harness.run.pacer import Pacer

_BATCH_S = 0.2
_POLL_S = 0.25
_PROBES = 4
_PROBE_BUDGET_S = 0.1
_PROBE_IDLE_S = 2.5
# More CPU time than a poll alone causes.
_PROGRESS_CPU_S = 0.002
_GRACE_S = 60
_LEAST_ORDINARY_BUFFER = 212_992


class Measurement:
    """Fills in the observation that it is given."""

    def __init__(
        self, lane: Lane, observation: Observation, save_keys: bool, report: Callable[[int], None]
    ) -> None:
        self.cpu_s_each = 0.0
        self.lane = lane
        self._seen = observation
        self._configs = [PeerConfig(observation.cell, side, save_keys) for side in SIDES]
        self._ledger = Ledger(lane)
        self._report = report
        self._cpu_before = [0.0, 0.0]
        self._drops_before = 0

    async def prepare(self, credentials: Credentials, forwarder: bool, seed: str) -> bool:
        """Start the daemons and probe the suite; False if it cannot work."""
        lane, cell = self.lane, self._seen.cell
        await lane.address(cell.settings.ipv6, forwarder, cell.profile)
        # One after the other, which leaves a core to the handshakes of earlier cells.
        daemons = [
            await peer.call("start", files=config.files(credentials))
            for peer, config in zip(lane.peers, self._configs, strict=True)
        ]
        self._seen.receive_buffer = min(daemon["receive_buffer"] for daemon in daemons)
        for title, plugin in daemons[0]["providers"].items():
            if (row := find(KEY_EXCHANGES, title)) in cell.suite.key_exchanges and row:
                self._seen.providers[row.name] = plugin
        self._drops_before = self._drops(await self._usage())
        if not await self._probe():
            self._seen.probe_failed = True
            return False
        await self._ledger.restart()
        self._cpu_before = list(self._ledger.cpu_s)
        await lane.impair(cell.profile, seed, self._small_buffer)
        return True

    @property
    def _small_buffer(self) -> int:
        """The sockets' size, if it is an ordinary one that a message of this cell overflows."""
        cell, size = self._seen.cell, self._seen.receive_buffer
        needed = 2 * KERNEL_BYTES_OF_A_PACKET * longest_burst(cell.suite, cell.settings)
        return size if _LEAST_ORDINARY_BUFFER <= size < needed else 0

    def _cost_s(self, started: int) -> float:
        """The probes' figure, held within what the cell has shown so far.

        A few probes can be far off where key generation takes a random number of tries.
        """
        used_s, finished = sum(self._ledger.cpu_s) - sum(self._cpu_before), self._ledger.finished
        at_most = used_s / finished if finished >= _PROBES else math.inf
        return min(max(self.cpu_s_each, used_s / max(started, 1)), at_most)

    async def _usage(self) -> list[dict[str, int]]:
        return [await peer.call("usage") for peer in self.lane.peers]

    def _drops(self, usage: list[dict[str, int]]) -> int:
        """The kernel is right to drop corrupted packets and duplicated IP fragments."""
        paths = self._seen.cell.profile.directions
        intended = any(path.has("corrupt_pct", "duplicate_pct") for path in paths)
        return sum(peer["socket_drops"] + peer["kernel_drops"] * (not intended) for peer in usage)

    async def _initiate(self, count: int, interval_s: float = 0) -> None:
        selector = self._configs[0].initiate_selector
        await self.lane.initiator.call(
            "initiate", selector=selector, count=count, interval_s=interval_s
        )

    async def _probe(self) -> bool:
        """Handshakes without delay or loss: they show that the suite works and what it costs."""
        obstacles, ledger = self._seen.cell.profile.obstacles_only(), self._ledger
        costs: list[float] = []
        while len(costs) < 2 or (len(costs) < _PROBES and sum(costs) < _PROBE_BUDGET_S):
            await ledger.restart()
            await self.lane.impair(obstacles, "probe", self._small_buffer)
            self._cpu_before = list(ledger.cpu_s)
            await self._initiate(1)
            if not await self._probe_succeeds():
                return False
            costs.append(sum(ledger.cpu_s) - sum(self._cpu_before))
        # The first one also pays for cold caches.
        self.cpu_s_each = sum(costs[1:]) / len(costs[1:])
        return True

    async def _probe_succeeds(self) -> bool:
        """Without loss, daemons that have stopped computing will never finish."""
        ledger, cpu_s, idle_since = self._ledger, 0.0, time.monotonic()
        while time.monotonic() - idle_since < _PROBE_IDLE_S and not ledger.dead_daemon:
            await ledger.update(_POLL_S)
            for start in ledger.starts.values():
                if start.initiator or start.oversized:
                    return bool(start.initiator and start.initiator.established)
            if sum(ledger.cpu_s) > cpu_s + _PROGRESS_CPU_S:
                idle_since = time.monotonic()
            cpu_s = sum(ledger.cpu_s)
        return False

    async def _update(self, wait_s: float = 0) -> None:
        await self._ledger.update(wait_s)
        self._report(self._ledger.finished)

    async def start_paced(self, pacer: Pacer, slowdown: float) -> None:
        """Open loop: no start waits for another handshake."""
        ledger, remaining = self._ledger, self._seen.planned
        span_s = interval_s = 0.0
        while remaining and not ledger.dead_daemon:
            interval_s = pacer.interval_s(self._cost_s(self._seen.planned - remaining)) * slowdown
            count, cpu_before = min(remaining, math.ceil(_BATCH_S / interval_s)), sum(ledger.cpu_s)
            await self._initiate(count, interval_s)
            await self._update()
            load = await self.lane.initiator.call("machine_load")
            pacer.observe(load["now_s"], load["busy_s"], sum(ledger.cpu_s) - cpu_before)
            remaining -= count
            span_s += count * interval_s
        self._seen.planned_span_s = span_s - interval_s
        # The next cell must keep the same distance from the last start.
        await asyncio.sleep(interval_s)

    async def start_serially(self) -> None:
        for _ in range(self._seen.planned):
            await self.lane.refresh_netem(self._seen.cell.profile)
            await self._initiate(1)
            await self._wait_for_pending()
            if self._ledger.pending or self._ledger.dead_daemon:
                return

    async def _wait_for_pending(self) -> None:
        """However long it takes: the deadline lies past the time at which the daemon gives up."""
        cell, ledger = self._seen.cell, self._ledger
        exchanges = len(cell.suite.key_exchanges) + 2
        deadline = (
            time.monotonic() + exchanges * cell.settings.send_times_ms()[-1] / 1000 + _GRACE_S
        )
        await self._update()
        while ledger.pending and not ledger.dead_daemon and time.monotonic() < deadline:
            await self._update(_POLL_S)
            if ledger.pending > 10:
                await asyncio.sleep(_POLL_S / 2)

    async def finish(self) -> Observation:
        """Wait for the stragglers, collect the evidence and stop the daemons."""
        seen, ledger, lane = self._seen, self._ledger, self.lane
        if seen.probe_failed:
            seen.planned = 1
        else:
            await self._wait_for_pending()
            # A packet still on the link would count as lost.
            await lane.wait_until_empty(seen.cell.profile)
        await ledger.update()
        recording, usage = await lane.link.call("end"), await self._usage()
        seen.starts, seen.dead_daemon = list(ledger.starts.values()), ledger.dead_daemon
        seen.wire_spis, seen.capture_drops = recording["spis"], recording["capture_drops"]
        for path, count in zip(
            seen.cell.profile.directions, recording["unrecognised"], strict=True
        ):
            seen.capture_drops += 0 if path.has("corrupt_pct") else count
        seen.socket_drops = self._drops(usage) - self._drops_before
        seen.peak_memory_kib = usage[0]["peak_memory_kib"], usage[1]["peak_memory_kib"]
        seen.cpu_s = ledger.cpu_s[0] - self._cpu_before[0], ledger.cpu_s[1] - self._cpu_before[1]
        if self._configs[0].save_keys:
            seen.session_keys = await lane.initiator.call("read_file", name=SESSION_KEYS_FILE)
        await asyncio.gather(
            lane.link.download("capture", seen.capture),
            lane.link.download("passages", seen.passages),
            *(peer.call("stop_daemon") for peer in lane.peers),
        )
        return seen
