"""What a capture says about its handshakes."""

from dataclasses import dataclass
from typing import NamedTuple

from pqike.analysis.capture.columns import Column
from pqike.analysis.capture.ike import Packet, Route
from pqike.analysis.capture.payloads import Proposal


class Message(NamedTuple):
    """A request or a response. The sizes are those of one copy."""

    fragments: int  # Total Fragments; 1 if unfragmented
    ike_bytes: int | None  # the sum of the Length fields; None if a fragment was never seen
    ip_fragmented: bool
    packets: int  # IP packets; a fragment that was never seen counts as one
    seen: tuple[int, ...]  # the fragments that were seen whole
    copies: int  # how often it was sent, as far as the capture shows
    largest_packet: int  # bytes of IP
    ip_fragments: int  # how many of `packets` are IP fragments

    @property
    def whole(self) -> bool:
        return len(self.seen) == self.fragments

    @property
    def missing(self) -> list[int]:
        """The fragments that were never seen, or never with all their IP fragments."""
        return [] if self.whole else sorted(set(range(1, self.fragments + 1)).difference(self.seen))


class Exchange(NamedTuple):
    """After a cookie or INVALID_KE round, IKE_SA_INIT holds the final request and its answer."""

    exchange: str
    message_id: int
    request: Message | None
    response: Message | None
    retransmits: int
    by_responder: bool = False  # the original responder made the request
    refusal: str | None = None  # an error that was sent in the clear

    @property
    def answered(self) -> bool:
        return self.response is not None and self.response.whole


class Negotiation(NamedTuple):
    """What IKE_SA_INIT settled. None stands for what the capture does not show."""

    offered: tuple[Proposal, ...] = ()
    chosen: Proposal | None = None
    initiator_fragmentation: bool | None = None
    responder_fragmentation: bool | None = None
    cookie_rounds: int = 0
    invalid_ke_rounds: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Course:
    """How a handshake went, apart from who and when. Handshakes that went alike share one."""

    exchanges: list[Exchange]
    negotiation: Negotiation
    complete: bool
    stalled: Exchange | None
    retransmits: int
    packets: int  # all IP packets, repeats included
    ike_bytes: int  # likewise
    # From which of the handshake's packets to which: the set-up, and each exchange.
    wire_span: tuple[int, int] | None
    exchange_spans: list[tuple[int, int] | None]


@dataclass(frozen=True, slots=True)
class Timeline:
    """Every IKEv2 packet of a capture once, sorted by handshake and then by time."""

    time_ns: Column
    content: Column


@dataclass(slots=True)
class Handshake:
    """All the exchanges under one initiator SPI."""

    spi: str
    started: float  # epoch seconds
    wire_ms: float | None  # None unless both its ends are in the capture
    course: Course
    _route: Route
    _timeline: Timeline
    _start: int
    _end: int

    @property
    def complete(self) -> bool:
        """A whole IKE_AUTH response was seen. It is encrypted, and may well be a refusal."""
        return self.course.complete

    @property
    def retransmits(self) -> int:
        return self.course.retransmits

    @property
    def cookie_rounds(self) -> int:
        return self.course.negotiation.cookie_rounds

    @property
    def exchanges(self) -> list[Exchange]:
        """Shared between handshakes: do not change it."""
        return self.course.exchanges

    @property
    def stalled(self) -> Exchange | None:
        """The exchange that the set-up did not get past."""
        return self.course.stalled

    @property
    def endpoints(self) -> tuple[str, str]:
        """The initiator and the responder, as the first packet names them."""
        return self._route.endpoints()

    def exchange_ms(self) -> list[float | None]:
        """For each exchange, the time from its first request to its whole response."""
        times = self._timeline.time_ns[self._start : self._end].tolist()
        return [
            span and (times[span[1]] - times[span[0]]) / 1e6 for span in self.course.exchange_spans
        ]

    def timed_packets(self) -> list[tuple[float, Packet]]:
        """Each packet, with its time in milliseconds after the first."""
        times = self._timeline.time_ns[self._start : self._end]
        packets = map(Packet._make, self._timeline.content[self._start : self._end].tolist())
        return list(zip(((times - times[0]) / 1e6).tolist(), packets, strict=True))


@dataclass(slots=True)
class Capture:
    handshakes: list[Handshake]  # in order of first packet
    warnings: list[str]
    frames: int  # of any protocol
    ikev1_packets: int
    duplicates: int  # IKEv2 packets captured more than once, and counted once
    cut_packets: int  # IKE packets whose headers the snap length cut off
