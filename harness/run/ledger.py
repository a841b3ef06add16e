"""Keeps account of every start from the two daemons' events."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from pqike.analysis.results.observation import Ending, Start
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.lane import Lane


@cache
def _shared(transforms: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], ...]:
    return transforms


def _ending(event: dict[str, Any]) -> Ending:
    del event["event"], event["spi"]
    event["transforms"] = _shared(tuple(map(tuple, event.get("transforms", ()))))
    return Ending(**event)


class Ledger:
    def __init__(self, lane: Lane) -> None:
        self.ends: Sequence[Channel] = lane.peers
        """Those that run a daemon, the initiator first."""
        self.releases = True
        """False keeps the SAs, for scenarios."""
        self.starts: dict[str, Start] = {}
        self.finished = 0
        self.cpu_s = [0.0, 0.0]
        self.dead_daemon: str | None = None
        self._to_release: list[str] = []

    @property
    def pending(self) -> int:
        return len(self.starts) - self.finished

    async def update(self, wait_s: float = 0) -> None:
        """Take in new events, waiting up to `wait_s` for the initiator's next one.

        An SA is released at both ends only once the initiator has finished with it.
        Sooner, the responder could not repeat a lost response.
        """
        release, self._to_release = self._to_release, []
        # The initiator goes first, so that the responder's account is never the older one.
        for side, peer in enumerate(self.ends):
            reply = await peer.call("poll", release=release, wait_s=0 if side else wait_s)
            self.cpu_s[side : side + 1] = [reply["cpu_s"]]
            if not reply["alive"]:
                self.dead_daemon = peer.role
            (self._from_responder if side else self._from_initiator)(json.loads(reply["events"]))

    def _from_initiator(self, events: list[dict[str, Any]]) -> None:
        for event in events:
            spi = event["spi"]
            if event["event"] == "started":
                self.starts[spi] = Start(spi, event["ns"])
            elif start := self.starts.get(spi):
                start.oversized |= event["event"] == "oversized"
                if event["event"] == "finished":
                    start.initiator = _ending(event)
                    self.finished += 1
                    self._to_release += [spi] * self.releases

    def _from_responder(self, events: list[dict[str, Any]]) -> None:
        for event in events:
            # A late copy of IKE_SA_INIT can make a second SA after the real one is done.
            start = self.starts.get(event["spi"])
            if start and not (start.responder and start.responder.established):
                start.oversized |= event["event"] == "oversized"
                if event["event"] == "started":
                    start.responder_started_ns = event["ns"]
                elif event["event"] == "finished":
                    start.responder = _ending(event)

    async def restart(self) -> None:
        """Release and forget what has run so far."""
        await self.update()
        self.starts, self.finished = {}, 0
