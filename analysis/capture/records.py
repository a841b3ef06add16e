"""What a capture says about its handshakes."""

from dataclasses import dataclass
from typing import NamedTuple

from pqike.analysis.capture.columns import Column
from pqike.analysis.capture.ike import Packet, Route
from pqike.analysis.capture.payloads import Cleartext, Proposal


class Message(NamedTuple):
    """A request or a response. The sizes are those of one copy."""

    fragments: int  # Total Fragments; 1 if unfragmented
    ike_bytes: int | None  # the sum of the Length fields; None if a fragment was never seen
    ip_fragmented: bool
    packets: int  # IP packets; a fragment that was never seen counts as one
    seen: tuple[int, ...]  # the fragments that were seen whole
    ip_packets: tuple[int, ...]  # how many each of those took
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

    def messages(self) -> list[tuple[str, Message]]:
        """Those that were seen, each after the word `request` or `response`."""
        both = (("request", self.request), ("response", self.response))
        return [(side, message) for side, message in both if message]


class Negotiation(NamedTuple):
    """What IKE_SA_INIT settled. None stands for what the capture does not show."""

    offered: tuple[Proposal, ...] = ()
    chosen: Proposal | None = None
    initiator_fragmentation: bool | None = None
    responder_fragmentation: bool | None = None
    cookie_rounds: int = 0
    invalid_ke_rounds: int = 0
    earlier_request_packets: tuple[int, ...] = ()  # IP packets, in each round before the final one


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
    bounds: Column  # handshake n has the packets from bounds[n] up to bounds[n + 1]
    spis: Column  # of each handshake
    first_routes: Column  # of each handshake, as indices into `routes`
    routes: list[Route]
    cleartexts: list[Cleartext]


@dataclass(slots=True, eq=False, repr=False)
class Handshake:
    """All the exchanges under one initiator SPI. A view, so that a million of them fit."""

    course: Course
    _timeline: Timeline
    _number: int

    def __repr__(self) -> str:
        return f"Handshake({self.spi}, {self.exchanges})"

    @property
    def spi(self) -> str:
        return f"{self._timeline.spis.item(self._number):016x}"

    @property
    def started(self) -> float:
        """The time of the first packet, in seconds since the epoch."""
        return int(self._timeline.time_ns.item(self._timeline.bounds.item(self._number))) / 10**9

    @property
    def wire_ms(self) -> float | None:
        """From the first request to the whole of the last IKE_AUTH response, if both were seen."""
        return self._spans_ms([self.course.wire_span])[0]

    @property
    def complete(self) -> bool:
        """A whole IKE_AUTH response was seen. It is encrypted, and may well be a refusal."""
        return self.course.complete

    @property
    def auth_answered(self) -> bool:
        """A whole IKE_AUTH response was seen, whatever it says."""
        return any(one.exchange == "IKE_AUTH" and one.answered for one in self.exchanges)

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
        timeline = self._timeline
        source, target = timeline.routes[timeline.first_routes.item(self._number)].endpoints()
        first = Packet._make(timeline.content.item(timeline.bounds.item(self._number)))
        return (source, target) if first.from_initiator else (target, source)

    def exchange_ms(self) -> list[float | None]:
        """For each exchange, the time from its first request to its whole response."""
        return self._spans_ms(self.course.exchange_spans)

    def timed_packets(self) -> list[tuple[float, Packet]]:
        """Each packet, with its time in milliseconds after the first."""
        own = slice(*self._timeline.bounds[self._number : self._number + 2])
        times = self._timeline.time_ns[own]
        packets = map(Packet._make, self._timeline.content[own].tolist())
        return list(zip(((times - times[0]) / 1e6).tolist(), packets, strict=True))

    def cleartext(self, packet: Packet) -> Cleartext:
        return self._timeline.cleartexts[packet.cleartext]

    def _spans_ms(self, spans: list[tuple[int, int] | None]) -> list[float | None]:
        time_ns, start = self._timeline.time_ns.item, self._timeline.bounds.item(self._number)
        # An end at time 0 means that the file has no time stamps.
        return [
            (end - time_ns(start + span[0])) / 1e6
            if span and (end := time_ns(start + span[1]))
            else None
            for span in spans
        ]


@dataclass(slots=True)
class Capture:
    handshakes: list[Handshake]  # in order of first packet
    warnings: list[str]
    frames: int  # of any protocol
    ikev1_packets: int
    duplicates: int  # IKEv2 packets captured more than once, and counted once
    cut_packets: int  # IKE packets whose headers the snap length cut off
