"""The daemons of one attempt at a cell, and the evidence on the instrument around them."""

import asyncio
import time
from collections.abc import Sequence

from pqike.analysis.results.observation import LoadAccount, Observation
from pqike.analysis.spec.algorithms import signers
from pqike.analysis.spec.catalogue import KEY_EXCHANGES, find
from pqike.errors import PrerequisiteError
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.lane import Lane
from pqike.harness.run.ledger import Ledger

_DRAIN_S = 0.5
# Docker's relaying of a capture delays handshakes, so a usual cell's waits for its last start.
_LEFT_AT_THE_LINK_BYTES = 32 << 20


class Daemons:
    """Fills in the observation that it is given."""

    def __init__(self, lane: Lane, seen: Observation) -> None:
        self.lane, self.seen, self.ledger = lane, seen, Ledger(lane)
        self.ledger.ends = []
        self.cpu_before = [0.0, 0.0]
        self._drops_before = [0] * len(lane.ends)
        self._drained = 0.0
        settings = seen.cell.settings
        self._loaded = getattr(lane, settings.constrained) if settings.load else None

    async def pin(self) -> None:
        """The workload and its daemon share one core, and all else keeps to the others."""
        if not self._loaded:
            return
        *others, last = self.lane.link.facts["core_numbers"]
        if not others:
            raise PrerequisiteError("--load needs two cores: one for its end, and one for the rest")
        for node in (self.lane.link, *self.lane.ends):
            await node.call("pin", cores=[last] if node is self._loaded else others)

    async def start(self, configs: Sequence[PeerConfig], credentials: Credentials) -> None:
        seen, ends = self.seen, self.lane.ends[: len(configs)]
        self.ledger.ends = ends
        starting = (
            e.call("start", files=c.files(credentials), nice=c.nice)
            for e, c in zip(ends, configs, strict=True)
        )
        # One after the other, which leaves a core to the handshakes of earlier cells.
        daemons = [await start for start in starting]
        seen.receive_buffer = min(daemon["receive_buffer"] for daemon in daemons)
        for title, plugin in daemons[0]["providers"].items():
            if (row := find(KEY_EXCHANGES, title)) in seen.cell.suite.key_exchanges and row:
                seen.providers[row.name] = plugin
        seen.openssl = daemons[0]["openssl"]
        keys = [pair for daemon in daemons for pair in daemon["key_providers"]]
        for signature in signers(seen.cell.suite, seen.cell.settings):
            if plugins := {plugin for kind, plugin in keys if kind == signature.key_type}:
                seen.providers[signature.name] = "+".join(sorted(plugins))
        for config in configs:
            seen.changed_from_stock |= config.changed_from_stock()

    async def drops(self) -> list[int]:
        """At each end. The kernel rightly drops corrupted packets and duplicate IP fragments."""
        paths = self.seen.cell.profile.directions
        intended = any(path.has("corrupt_pct", "duplicate_pct") for path in paths)
        counts = [await end.call("drops") for end in self.lane.ends]
        totals = (sockets + kernel * (not intended) for sockets, kernel in counts)
        return [total - before for total, before in zip(totals, self._drops_before, strict=True)]

    async def forget_drops(self) -> None:
        self._drops_before = [0] * len(self.lane.ends)
        self._drops_before = await self.drops()

    async def begin_recording(self, seed: str, **link_options: object) -> None:
        self.seen.capture.write_bytes(b"")
        await self.lane.impair(self.seen.cell.profile, seed, **link_options)

    async def start_load(self) -> None:
        if self._loaded:
            await self._loaded.call("start_load", command=self.seen.cell.settings.load)

    async def update(self, wait_s: float = 0) -> None:
        await self.ledger.update(wait_s)
        if time.monotonic() > self._drained + _DRAIN_S:
            self._drained = time.monotonic()
            await self.lane.link.append("capture", self.seen.capture, _LEFT_AT_THE_LINK_BYTES)

    async def end_recording(self) -> None:
        seen, link = self.seen, self.lane.link
        recording = await link.call("end")
        seen.wire_spis, seen.capture_drops = recording["spis"], recording["capture_drops"]
        for path, count in zip(
            seen.cell.profile.directions, recording["unrecognised"], strict=True
        ):
            seen.capture_drops += 0 if path.has("corrupt_pct") else count
        seen.socket_drops = sum(await self.drops())
        seen.passages.write_bytes(b"")
        await link.append("capture", seen.capture)
        await link.append("passages", seen.passages)

    async def stop(self, keep_load: bool = False) -> None:
        seen, ledger = self.seen, self.ledger
        await ledger.update()
        seen.starts += ledger.starts.values()
        seen.dead_daemon = seen.dead_daemon or ledger.dead_daemon
        seen.cpu_s = ledger.cpu_s[0] - self.cpu_before[0], ledger.cpu_s[1] - self.cpu_before[1]
        if memory := [await end.call("peak_memory_kib") for end in ledger.ends]:
            seen.peak_memory_kib = memory[0], memory[1]
        if self._loaded and not keep_load and (account := await self._loaded.call("stop_load")):
            seen.load = LoadAccount(**account)
        await asyncio.gather(*(end.call("stop_daemon") for end in self.lane.ends))
