"""Works out the course of one handshake from its packets, which come in time order."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias, TypeVar

from pqike.analysis.capture.ike import IKE_SA_INIT, NOT_SHOWN, Packet
from pqike.analysis.capture.names import exchange_name, refusal_name
from pqike.analysis.capture.outcomes import Sequel, judge
from pqike.analysis.capture.payloads import INVALID_KE_PAYLOAD, Cleartext
from pqike.analysis.capture.records import Course, Ending, Exchange, Message, Negotiation, Span

SETUP_EXCHANGES = ("IKE_SA_INIT", "IKE_SESSION_RESUME", "IKE_INTERMEDIATE", "IKE_AUTH")

_IPV4_HEADER_BYTES = 20
_UDP_HEADER_BYTES = 8

_Placed: TypeAlias = list[tuple[int, Packet]]  # each with its place in the handshake
_Record = TypeVar("_Record", Message, Exchange, Negotiation)


@dataclass(slots=True)
class _Timed:
    exchange: Exchange
    asked: int | None  # the place of its first request packet
    answered: int | None  # the place of the packet that made its response whole
    requests: _Placed
    responses: _Placed


class CourseBuilder:
    def __init__(self, cleartexts: Sequence[Cleartext]) -> None:
        self._cleartexts = cleartexts
        self._records: dict[object, object] = {}

    def build(self, packets: Sequence[Packet]) -> Course:
        sides: dict[tuple[int, int, bool], tuple[_Placed, _Placed]] = {}
        for placed in enumerate(packets):
            packet = placed[1]
            key = packet.exchange_key
            if key not in sides:
                sides[key] = ([], [])
            sides[key][packet.is_response].append(placed)

        negotiation = Negotiation()
        setup: list[_Timed] = []
        later: list[_Timed] = []
        for (message_id, kind, by_responder), (requests, responses) in sides.items():
            asked, rounds = requests[0][0] if requests else None, [requests]
            if kind == IKE_SA_INIT:
                negotiation, rounds, responses = self._negotiate(requests, responses)
            refusal = self._refusal(responses)
            if refusal and kind != IKE_SA_INIT:
                # Anyone can send an error in the clear; it is not the awaited response.
                responses = [one for one in responses if not self._refusal([one])]
            attempts = [self._message(requests)[0] for requests in rounds]
            response, answered = self._message(responses)
            retransmits = sum(attempt.copies - 1 for attempt in attempts if attempt)
            name = exchange_name(kind)
            exchange = Exchange(
                name, message_id, attempts[-1], response, retransmits, by_responder, refusal
            )
            timed = _Timed(self._shared(exchange), asked, answered, rounds[-1], responses)
            (setup if name in SETUP_EXCHANGES and not by_responder else later).append(timed)
        setup.sort(key=lambda timed: timed.exchange.message_id)
        return _course(setup, later, self._shared(negotiation), packets)

    def _shared(self, record: _Record) -> _Record:
        """Equal records are kept once, which bounds the memory of a large capture."""
        shared = self._records.setdefault((type(record), record), record)
        assert isinstance(shared, type(record))
        return shared

    def _refusal(self, responses: _Placed) -> str | None:
        for _, packet in responses:
            if (refusal := self._cleartexts[packet.cleartext].refusal) is not None:
                return refusal_name(refusal)
        return None

    def _message(self, placed: _Placed) -> tuple[Message | None, int | None]:
        """The message, and the place of the packet that first made it whole."""
        if not placed:
            return None, None
        # A sender that probes the path MTU splits the message anew (RFC 7383, 2.5.2).
        splits: dict[int, _Placed] = {}
        for one in placed:
            splits.setdefault(one[1].total, []).append(one)
        assembled = [assemble(total, split) for total, split in splits.items()]
        message = max((m for m, _ in assembled), key=lambda m: (m.whole, m.fragments))
        if len(assembled) > 1:
            message = message._replace(copies=sum(m.copies for m, _ in assembled))
        places = [place for _, place in assembled if place is not None]
        return self._shared(message), min(places, default=None)

    def _negotiate(
        self, requests: _Placed, responses: _Placed
    ) -> tuple[Negotiation, list[_Placed], _Placed]:
        """What was settled, the requests of each round, and the responses that ended it."""
        accepted: _Placed = []
        refused: _Placed = []
        cookie_asked, key_exchange_asked = False, {}
        for place, packet in responses:
            said = self._cleartexts[packet.cleartext]
            if said.refusal == INVALID_KE_PAYLOAD:
                key_exchange_asked[place] = said.key_exchange
            elif said.has_cookie and not said.proposals:
                cookie_asked = True
            else:
                (accepted if said.refusal is None else refused).append((place, packet))

        # A retransmission is the same bit for bit (RFC 7296, 2.1); a new round is not.
        rounds: dict[tuple[int, int, object], _Placed] = {}
        one_size = len({packet.length for _, packet in requests}) == 1
        first_demand = min(key_exchange_asked, default=None) if one_size else None
        for place, packet in requests:
            key_exchange: object = self._cleartexts[packet.cleartext].key_exchange
            if key_exchange is None:  # cut off by the snap length: only the order is left to go by
                key_exchange = ("asked", first_demand is not None and place > first_demand)
            key = (packet.length, packet.cookie, key_exchange)
            rounds.setdefault(key, []).append((place, packet))

        cookies = {cookie for _, cookie, _ in rounds if cookie}
        key_exchanges = {one for _, _, one in rounds if isinstance(one, int)}
        offer, answer = self._fullest(requests), self._fullest(accepted)
        # The final round is told by its content first, since the path may reorder them.
        in_order = sorted(rounds, key=lambda key: (key[1] != 0, key[2] == answer.key_exchange))
        earlier = (assemble(1, rounds[key])[0].packets for key in in_order[:-1])
        negotiation = Negotiation(
            offered=offer.proposals,
            chosen=answer.proposals[0] if answer.proposals else None,
            initiator_fragmentation=offer.fragmentation,
            responder_fragmentation=answer.fragmentation,
            cookie_rounds=max(len(cookies), int(cookie_asked)),
            invalid_ke_rounds=max(len(key_exchanges) - 1, len(set(key_exchange_asked.values()))),
            earlier_request_packets=tuple(earlier),
        )
        return negotiation, [rounds[key] for key in in_order] or [[]], accepted or refused

    def _fullest(self, placed: _Placed) -> Cleartext:
        """The last copy that the capture holds to its end, or failing that the last."""
        said = [self._cleartexts[packet.cleartext] for _, packet in reversed(placed)]
        return max(said, key=lambda one: one.fragmentation is not None, default=Cleartext())


def assemble(total: int, placed: _Placed) -> tuple[Message, int | None]:
    """The message that fragments of one Total make, and the place where it became whole."""
    kept: dict[int, Packet] = {}
    whole, whole_at = set(), None
    for place, packet in placed:
        number = packet.number
        if number not in whole:
            if not packet.partial:
                whole.add(number)
                kept[number] = packet
                whole_at = place
            elif number not in kept or packet.ip_packets > kept[number].ip_packets:
                kept[number] = packet
    ike_bytes = ip_fragments = largest = 0
    packets = total
    for packet in kept.values():
        ike_bytes += packet.length
        largest = max(largest, packet.ip_size)
        if packet.ip_packets > 1 or (packet.partial and not packet.over_tcp):
            pieces = _ip_fragments(packet)
            ip_fragments += pieces
            packets += pieces - 1
    copies = 1
    if len(placed) > len(kept):
        copies = max(Counter(packet.number for _, packet in placed).values())
    seen = tuple(sorted(whole))
    message = Message(
        fragments=total,
        ike_bytes=ike_bytes if len(kept) == total else None,
        ip_fragmented=ip_fragments > 0,
        packets=packets,
        seen=seen,
        ip_packets=tuple([kept[number].ip_packets for number in seen]),
        copies=copies,
        largest_packet=largest,
        ip_fragments=ip_fragments,
        first_payload=kept[1].first_payload if 1 in kept else NOT_SHOWN,
    )
    return message, whole_at if len(whole) == total else None


def _ip_fragments(packet: Packet) -> int:
    """How many were sent. Where some were not seen, the fewest that can hold the packet."""
    if not packet.partial:
        return packet.ip_packets
    room = max(packet.ip_size - _IPV4_HEADER_BYTES, _UDP_HEADER_BYTES)
    return max(packet.ip_packets + 1, math.ceil((packet.length + _UDP_HEADER_BYTES) / room))


def _span(start: int | None, end: int | None) -> Span:
    return None if start is None or end is None or end < start else (start, end)


def _course(
    setup: list[_Timed], later: list[_Timed], negotiation: Negotiation, packets: Sequence[Packet]
) -> Course:
    exchanges = [timed.exchange for timed in setup + later]
    wire_span = None
    if setup and setup[0].exchange.message_id == 0 and setup[-1].exchange.exchange == "IKE_AUTH":
        wire_span = _span(setup[0].asked, setup[-1].answered)
    return Course(
        exchanges=exchanges,
        setup_exchanges=len(setup),
        negotiation=negotiation,
        outcome=judge(exchanges[: len(setup)], exchanges[len(setup) :], negotiation, Sequel()),
        ending=_ending(setup, later) if setup else Ending(),
        over_tcp=packets[-1].over_tcp,
        retransmits=sum(one.retransmits for one in exchanges),
        packets=sum(packet.ip_packets for packet in packets),
        ike_bytes=sum(packet.length for packet in packets),
        wire_span=wire_span,
        exchange_spans=[_span(timed.asked, timed.answered) for timed in setup + later],
    )


def _ending(setup: list[_Timed], later: list[_Timed]) -> Ending:
    last = setup[-1]
    responses = [place for place, _ in last.responses]
    repeats: list[int] = []
    if last.answered is not None and last.requests and last.requests[-1][0] > last.answered:
        by_fragment: dict[int, list[int]] = {}
        for place, packet in last.requests:
            if place > last.answered:
                by_fragment.setdefault(packet.number, []).append(place)
        repeats = max(by_fragment.values(), key=len)
    pause = None
    following = next((one.asked for one in later if not one.exchange.by_responder), None)
    if following is not None:
        pause = _span(max((one for one in responses if one < following), default=None), following)
    settled = None
    if responses and last.exchange.exchange == "IKE_AUTH":
        settled = max(responses[0], last.requests[-1][0] if last.requests else 0)
    return Ending(
        reactions=tuple([_span(one.answered, after.asked) for one, after in pairwise(setup)]),
        repeats=tuple([_span(last.answered, place) for place in repeats]),
        last_repeat_answered=not repeats or responses[-1] > repeats[-1],
        pause=pause,
        settled=settled,
    )
