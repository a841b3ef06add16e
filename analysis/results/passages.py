"""What the sidecar saw on both sides of the link: each packet's entry and exit."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pqike.analysis.link.definition import DOWNLINK, UPLINK

_COLUMNS = (
    "handshake",
    "direction",
    "message_id",
    "fragment",
    "ip_fragment",
    "bytes",
    "entered",
    "due",
    "left",
)
_RECORD = np.dtype([(name, np.int64) for name in _COLUMNS])
_MOST_COOKIE_BYTES = 108
"""strongSwan's answer with a cookie, on IPv6. One with a key exchange is far longer."""
_ONE_DATAGRAM_NS = 5_000_000


@dataclass(frozen=True)
class Traffic:
    """One direction."""

    packets: int
    lost: int
    delays_ms: NDArray[np.float64]
    mislaid: int
    """Lost although the forwarder had decided to deliver them."""
    lateness_ms: NDArray[np.float64]
    """How long after the forwarder's decision each packet left; empty under netem."""


@dataclass(frozen=True)
class Timings:
    """By handshake number."""

    initiator_ms: NDArray[np.float64]
    """From the packet that completed a message to the reply, summed over the messages."""
    responder_ms: NDArray[np.float64]
    transit_ms: NDArray[np.float64]
    """The time that those completing packets spent on the link."""
    ip_bytes: NDArray[np.float64]
    last_request_ms: NDArray[np.float64]
    """When the last packet reached the responder, counted from the first one sent."""


class Passages:
    def __init__(self, path: Path) -> None:
        self._rows = np.frombuffer(path.read_bytes(), _RECORD)

    def traffic(self, direction: int, ip_fragments: bool | None = None) -> Traffic:
        """All packets, or only those that are or are not IP fragments."""
        rows = self._rows[self._rows["direction"] == direction]
        if ip_fragments is not None:
            rows = rows[rows["ip_fragment"] == ip_fragments]
        delivered = rows[rows["left"] > 0]
        delays_ms = (delivered["left"] - delivered["entered"]) / 1e6
        mislaid = int(((rows["due"] > 0) & (rows["left"] == 0)).sum())
        lateness_ms = (delivered["left"] - delivered["due"])[delivered["due"] > 0] / 1e6
        return Traffic(len(rows), len(rows) - len(delivered), delays_ms, mislaid, lateness_ms)

    def lost_esp(self, direction: int, until_ns: int) -> int:
        rows = self._rows[(self._rows["handshake"] == -1) & (self._rows["direction"] == direction)]
        return int(((rows["left"] == 0) & (rows["entered"] < until_ns)).sum())

    def transfers_that_lost_data(self) -> tuple[int, int]:
        """Of the TCP connections that brought data down: those that lost a first copy, and all."""
        rows = self._rows[(self._rows["handshake"] < -1) & (self._rows["direction"] == DOWNLINK)]
        rows = rows[rows["fragment"] == 1]
        firsts = rows[np.unique(rows[["handshake", "message_id"]], return_index=True)[1]]
        return len(set(firsts["handshake"][firsts["left"] == 0])), len(set(firsts["handshake"]))

    def largest(self, direction: int) -> tuple[int, int]:
        """The largest packet that entered, and the largest that left."""
        rows = self._rows[self._rows["direction"] == direction]
        return int(rows["bytes"].max(initial=0)), int(
            rows["bytes"][rows["left"] > 0].max(initial=0)
        )

    def slow_round_trip_ms(self) -> float:
        """With the time in queues. One packet in ten took longer each way."""
        delays = (self.traffic(direction).delays_ms for direction in (UPLINK, DOWNLINK))
        return sum(float(np.quantile(each, 0.9)) for each in delays if len(each))

    def _sa_init_datagrams(self, direction: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The handshake of each, and whether all its IP fragments were delivered."""
        rows = self._rows[(self._rows["handshake"] >= 0) & (self._rows["message_id"] == 0)]
        rows = np.sort(rows[rows["direction"] == direction], order=["handshake", "entered"])
        first = (rows["ip_fragment"] == 0) | (np.diff(rows["handshake"], prepend=-1) > 0)
        first |= np.diff(rows["entered"], prepend=0) > _ONE_DATAGRAM_NS
        lost = np.bincount(np.cumsum(first) - 1, rows["left"] == 0)
        return rows["handshake"][first], lost == 0

    def unanswered_sa_inits(self) -> int:
        """IKE_SA_INIT requests that reached the responder, and to which it sent nothing."""
        asking, delivered = self._sa_init_datagrams(UPLINK)
        answered, _ = self._sa_init_datagrams(DOWNLINK)
        return (Counter(asking[delivered].tolist()) - Counter(answered.tolist())).total()

    def timings(self, handshakes: int) -> Timings:
        everything = self._rows[self._rows["handshake"] >= 0]
        # The times are those of the round of IKE_SA_INIT that made the SA, and not of a cookie's.
        cookies = (everything["message_id"] == 0) & (everything["direction"] == DOWNLINK)
        cookies &= (everything["bytes"] <= _MOST_COOKIE_BYTES) & (everything["ip_fragment"] == 0)
        rows = everything[~cookies]
        # Messages are numbered so that each one is the reply to the one before.
        steps = 2 * rows["message_id"] + rows["direction"]
        width = int(steps.max(initial=0)) + 2
        messages = rows["handshake"] * width + steps
        never = np.iinfo(np.int64).max
        first_sent = np.full(handshakes * width, never)
        np.minimum.at(first_sent, messages, rows["entered"])

        # A further copy of a fragment completes nothing. IP fragments do not outlive their attempt,
        # so any copy of theirs may.
        pieces = np.unique(messages << 16 | rows["fragment"], return_inverse=True)[1]
        arrived, first_arrival = rows["left"] > 0, np.full(len(rows), never)
        np.minimum.at(first_arrival, pieces[arrived], rows["left"][arrived])
        news = arrived & ((rows["left"] == first_arrival[pieces]) | (rows["ip_fragment"] > 0))
        # So may any copy at a responder that asks for cookies, since it also ignores requests.
        news |= (
            arrived & (steps == 0) & np.isin(rows["handshake"], everything["handshake"][cookies])
        )
        before_reply = news & (rows["left"] <= first_sent[messages + 1])
        completed = np.zeros(handshakes * width, np.int64)
        np.maximum.at(completed, messages[before_reply], rows["left"][before_reply])
        completing = before_reply & (rows["left"] == completed[messages])
        transit = np.zeros(handshakes * width)
        transit[messages[completing]] = (rows["left"] - rows["entered"])[completing] / 1e6

        reply_sent = np.append(first_sent[1:], never)[: len(completed)]
        answered = (completed > 0) & (reply_sent < never)
        turnaround = np.where(answered, (reply_sent - completed) / 1e6, 0).reshape(-1, width)
        last_arrival = first_sent[::width].copy()
        requests = rows[rows["direction"] == UPLINK]
        np.maximum.at(last_arrival, requests["handshake"], requests["left"])
        ip_bytes = np.bincount(everything["handshake"], everything["bytes"], handshakes)
        return Timings(
            last_request_ms=(last_arrival - first_sent[::width]) / 1e6,
            initiator_ms=turnaround[:, DOWNLINK::2].sum(axis=1),
            responder_ms=turnaround[:, UPLINK::2].sum(axis=1),
            transit_ms=transit.reshape(-1, width).sum(axis=1),
            ip_bytes=ip_bytes.astype(np.float64),
        )
