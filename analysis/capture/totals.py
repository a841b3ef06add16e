"""A capture summed over its handshakes."""

import statistics
from collections import Counter
from dataclasses import dataclass, field

from pqike.analysis.capture.names import key_exchanges_text
from pqike.analysis.capture.records import Capture, Exchange, Kind, Message


@dataclass
class SideTotals:
    """The requests, or the responses, of one kind of exchange. Each message counts once."""

    messages: int = 0
    fragments: int = 0
    fewest_fragments: int | None = None
    most_fragments: int | None = None
    ip_fragments: int = 0
    missing_fragments: int = 0
    bytes: int = 0  # of the messages whose size is known
    unknown_size: int = 0  # messages
    repeats: int = 0

    def add(self, message: Message, count: int) -> None:
        self.messages += count
        self.fragments += count * message.fragments
        self.fewest_fragments = min(self.fewest_fragments or message.fragments, message.fragments)
        self.most_fragments = max(self.most_fragments or 0, message.fragments)
        self.ip_fragments += count * message.ip_fragments
        self.missing_fragments += count * (message.fragments - len(message.seen))
        self.bytes += count * (message.ike_bytes or 0)
        self.unknown_size += count * (message.ike_bytes is None)


@dataclass
class ExchangeTotals:
    exchange: str
    count: int = 0
    unanswered: int = 0
    request: SideTotals = field(default_factory=SideTotals)
    response: SideTotals = field(default_factory=SideTotals)

    def add(self, exchange: Exchange, count: int) -> None:
        self.count += count
        self.unanswered += count * (not exchange.answered)
        if exchange.request:
            self.request.add(exchange.request, count)
            self.request.repeats += count * exchange.retransmits
        if exchange.response:
            self.response.add(exchange.response, count)
            self.response.repeats += count * (exchange.response.copies - 1)


@dataclass
class Totals:
    frames: int
    duplicates: int
    ikev1_packets: int
    handshakes: int
    complete: int = 0
    refused: int = 0
    stalled: int = 0
    unknown: int = 0
    no_setup: int = 0
    retransmitted: int = 0  # handshakes
    retransmits: int = 0
    cookie_rounds: int = 0
    invalid_ke_rounds: int = 0
    packets: int = 0
    bytes: int = 0
    timed: int = 0  # complete handshakes that have a `wire_ms`
    median_wire_ms: float | None = None
    max_wire_ms: float | None = None
    key_exchanges_chosen: dict[str, int] = field(default_factory=dict)
    exchanges: list[ExchangeTotals] = field(default_factory=list)


_PROTOCOL_ORDER = ("IKE_SA_INIT", "IKE_INTERMEDIATE", "IKE_AUTH")


def add_up(capture: Capture) -> Totals:
    handshakes = capture.handshakes
    totals = Totals(capture.frames, capture.duplicates, capture.ikev1_packets, len(handshakes))
    by_name = {name: ExchangeTotals(name) for name in _PROTOCOL_ORDER}
    chosen: Counter[str] = Counter()
    outcomes: Counter[Kind] = Counter()
    for course, count in Counter(handshake.course for handshake in handshakes).items():
        outcomes[course.outcome.kind] += count
        totals.retransmitted += count * (course.retransmits > 0)
        totals.retransmits += count * course.retransmits
        totals.cookie_rounds += count * course.negotiation.cookie_rounds
        totals.invalid_ke_rounds += count * course.negotiation.invalid_ke_rounds
        totals.packets += count * course.packets
        totals.bytes += count * course.ike_bytes
        if course.negotiation.chosen:
            chosen[key_exchanges_text(course.negotiation.chosen)] += count
        for exchange in course.exchanges:
            if exchange.exchange not in by_name:
                by_name[exchange.exchange] = ExchangeTotals(exchange.exchange)
            by_name[exchange.exchange].add(exchange, count)
    totals.complete, totals.refused = outcomes[Kind.COMPLETE], outcomes[Kind.REFUSED]
    totals.stalled, totals.unknown = outcomes[Kind.STALLED], outcomes[Kind.UNKNOWN]
    totals.no_setup = outcomes[Kind.NO_SETUP]
    totals.key_exchanges_chosen = dict(chosen.most_common())
    totals.exchanges = [one for one in by_name.values() if one.count]
    if times := [ms for one in handshakes if one.complete and (ms := one.wire_ms) is not None]:
        totals.timed, totals.max_wire_ms = len(times), max(times)
        totals.median_wire_ms = round(statistics.median(times), 6)
    return totals
