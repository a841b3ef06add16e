"""What a capture says about its handshakes."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from pqike.analysis.capture.columns import Column
from pqike.analysis.capture.ike import Packet, Route
from pqike.analysis.capture.payloads import Cleartext, Proposal

Span: TypeAlias = tuple[int, int] | None  # from which of a handshake's packets to which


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
    first_payload: int  # the type of the first encrypted payload, or NOT_SHOWN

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


class Kind(StrEnum):
    COMPLETE = "complete"
    REFUSED = "refused"
    STALLED = "stalled"
    UNKNOWN = "unknown"
    NO_SETUP = "no-setup"


class Outcome(NamedTuple):
    kind: Kind
    evidence: str
    stopped_at: Exchange | None = None  # if it was refused or stalled
    finding: str | None = None  # the code of the finding that it calls for


class Ending(NamedTuple):
    """The packets whose times bear on the outcome."""

    reactions: tuple[Span, ...] = ()  # from each response of the set-up to the next request
    repeats: tuple[Span, ...] = ()  # from the last whole response to each repeat of its request
    last_repeat_answered: bool = True
    pause: Span = None  # from the last response to the initiator's first later request
    settled: int | None = None  # the initiator can have had the last IKE_AUTH response from here on


@dataclass(frozen=True, slots=True, eq=False)
class Course:
    """How a handshake went, apart from who and when. Handshakes that went alike share one."""

    exchanges: list[Exchange]  # those of the set-up, and then the later ones
    setup_exchanges: int
    negotiation: Negotiation
    outcome: Outcome
    ending: Ending
    over_tcp: bool
    retransmits: int
    packets: int  # all IP packets, repeats included
    ike_bytes: int  # likewise
    wire_span: Span
    exchange_spans: list[Span]

    @property
    def setup(self) -> list[Exchange]:
        return self.exchanges[: self.setup_exchanges]

    @property
    def later(self) -> list[Exchange]:
        return self.exchanges[self.setup_exchanges :]

    @property
    def complete(self) -> bool:
        return self.outcome.kind is Kind.COMPLETE

    @property
    def stalled(self) -> Exchange | None:
        return self.outcome.stopped_at


@dataclass(frozen=True, slots=True)
class Timeline:
    """Every IKEv2 packet of a capture once, sorted by handshake and then by time."""

    time_ns: Column
    content: Column
    bounds: Column  # handshake n has the packets from bounds[n] up to bounds[n + 1]
    spis: Column  # of each handshake
    first_routes: Column  # of each handshake, as indices into `routes`
    last_routes: Column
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
    def started(self) -> float | None:
        """The time of the first packet, in seconds since the epoch, if the file has times."""
        time_ns = self.time_ns(0)
        return time_ns / 10**9 if time_ns >= 0 else None

    def time_ns(self, place: int) -> int:
        return int(self._timeline.time_ns.item(self._timeline.bounds.item(self._number) + place))

    @property
    def last_ns(self) -> int:
        return int(self._timeline.time_ns.item(self._timeline.bounds.item(self._number + 1) - 1))

    @property
    def outcome(self) -> Outcome:
        return self.course.outcome

    @property
    def wire_ms(self) -> float | None:
        """From the first request to the whole of the last IKE_AUTH response, if both were seen."""
        return self.spans_ms([self.course.wire_span])[0]

    @property
    def complete(self) -> bool:
        """The capture shows that the IKE SA was established."""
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

    @property
    def final_route(self) -> Route:
        """From the initiator to the responder, as the last packet names them."""
        timeline = self._timeline
        route = timeline.routes[int(timeline.last_routes[self._number])]
        last = Packet._make(timeline.content.item(timeline.bounds.item(self._number + 1) - 1))
        return route if last.from_initiator else route.reversed()

    def exchange_ms(self) -> list[float | None]:
        """For each exchange, the time from its first request to its whole response."""
        return self.spans_ms(self.course.exchange_spans)

    def timed_packets(self) -> list[tuple[float, Packet]]:
        """Each packet, with its time in milliseconds after the first."""
        own = slice(*self._timeline.bounds[self._number : self._number + 2])
        times = self._timeline.time_ns[own]
        packets = map(Packet._make, self._timeline.content[own].tolist())
        return list(zip(((times - times[0]) / 1e6).tolist(), packets, strict=True))

    def cleartext(self, packet: Packet) -> Cleartext:
        return self._timeline.cleartexts[packet.cleartext]

    def spans_ms(self, spans: Iterable[Span]) -> list[float | None]:
        time_ns, start = self._timeline.time_ns.item, self._timeline.bounds.item(self._number)
        # A negative time, or an end at time 0, means that the file has no time stamps.
        return [
            (end - begin) / 1e6
            if span
            and (begin := time_ns(start + span[0])) >= 0
            and (end := time_ns(start + span[1]))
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
