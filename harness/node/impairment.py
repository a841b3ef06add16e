"""The forwarder's decision for each packet: drop it, or hold it for how long."""

import hashlib
import struct
from collections import Counter
from typing import Any

from pqike.harness.node.classify import Packet

_DRAW_KEY = struct.Struct("<6q")
_DRAWS = struct.Struct("<QQ")


class Impairment:
    """Draws depend on what a packet is and never on when it comes.

    So one seed drops the same packets of each handshake, at any pace and on any machine.
    """

    def __init__(self, seed: str, directions: list[dict[str, Any]]) -> None:
        self._key = hashlib.sha256(seed.encode()).digest()
        self._directions = directions
        self._attempts: Counter[tuple[int, ...]] = Counter()

    def delay_ns(self, direction: int, packet: Packet) -> int | None:
        """None drops the packet."""
        link = self._directions[direction]
        if packet.ip_fragment and link["drop_ip_fragments"]:
            return None
        if not (link["loss_pct"] or link["jitter_ms"]):
            return int(link["delay_ms"] * 1e6)
        identity = (direction, *packet[:4])
        self._attempts[identity] += 1
        message = _DRAW_KEY.pack(*identity, self._attempts[identity])
        digest = hashlib.blake2b(message, key=self._key, digest_size=_DRAWS.size).digest()
        loss, jitter = _DRAWS.unpack(digest)
        if loss < link["loss_pct"] / 100 * 2**64:
            return None
        return int((link["delay_ms"] + link["jitter_ms"] * (jitter / 2**63 - 1)) * 1e6)
