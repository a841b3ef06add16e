"""One handshake as a sequence of arrows: one for each time that a message was sent."""

from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from pqike.analysis.capture.duplicates import SAME_ID_NS
from pqike.analysis.capture.exchanges import assemble
from pqike.analysis.capture.ike import Packet
from pqike.analysis.capture.names import exchange_name, key_exchange_name, refusal_name
from pqike.analysis.capture.payloads import INVALID_KE_PAYLOAD, Cleartext
from pqike.analysis.capture.records import Handshake
from pqike.analysis.capture.wording import counted, fragments_text

_Timed: TypeAlias = list[tuple[float, Packet]]
_SHORTEST_TIMER_MS = SAME_ID_NS / 1e6


@dataclass(slots=True)
class Arrow:
    time_ms: float
    from_initiator: bool
    label: str
    repeat: int  # 0 for the first copy
    lost: str  # what the capture lacks of this copy, if anything
    unanswered: bool  # a request with no response before its next copy

    @property
    def remark(self) -> str:
        remarks = (
            f"repeat {self.repeat}" if self.repeat else "",
            f"lost: {self.lost}" if self.lost else "",
            "no answer" if self.unanswered else "",
        )
        return "; ".join(filter(None, remarks))


def arrows(handshake: Handshake) -> list[Arrow]:
    messages: dict[tuple[object, ...], _Timed] = {}
    times: dict[tuple[object, ...], list[float]] = {}
    for time_ms, packet in handshake.timed_packets():
        side = (packet.exchange_key, packet.is_response)
        said = handshake.cleartext(packet)
        variant = (packet.length, packet.cookie, said.key_exchange) if packet.total == 1 else ()
        messages.setdefault((*side, packet.total, variant), []).append((time_ms, packet))
        times.setdefault(side, []).append(time_ms)

    copies: list[_Timed] = []
    for (exchange, is_response, *_), timed in messages.items():
        copies += _split_into_copies(timed, times.get((exchange, False), []) if is_response else [])
    copies.sort(key=lambda copy: (copy[0][0], copy[0][1].is_response))

    drawn: list[Arrow] = []
    sent: Counter[tuple[object, ...]] = Counter()
    awaiting: dict[object, Arrow] = {}
    for copy in copies:
        time_ms, packet = copy[0]
        said = handshake.cleartext(packet)
        label, lost = _describe([one for _, one in copy], said)
        # The same message split anew is still a repeat; another IKE_SA_INIT round is not.
        variant = (packet.length, packet.cookie, said.key_exchange) if packet.cleartext else ()
        key = (packet.exchange_key, packet.is_response, variant)
        arrow = Arrow(
            time_ms, packet.from_initiator, label, sent[key], lost, not packet.is_response
        )
        sent[key] += 1
        if not packet.is_response:
            awaiting[packet.exchange_key] = arrow
        elif packet.exchange_key in awaiting:
            awaiting[packet.exchange_key].unanswered = False
        drawn.append(arrow)
    return drawn


def _split_into_copies(timed: _Timed, request_times: list[float]) -> list[_Timed]:
    """Cut at the longest pauses, into as many copies as the most frequent fragment has."""
    pauses = {at: timed[at][0] - timed[at - 1][0] for at in range(1, len(timed))}
    count = max(Counter(packet.number for _, packet in timed).values())
    cuts = set(sorted(pauses, key=pauses.__getitem__, reverse=True)[: count - 1])
    # Two copies of a response may have no fragment in common; a repeated request divides them.
    cuts.update(
        at
        for at, pause in pauses.items()
        if pause > _SHORTEST_TIMER_MS
        and bisect(request_times, timed[at - 1][0]) < bisect(request_times, timed[at][0])
    )
    return [timed[start:end] for start, end in pairwise([0, *sorted(cuts), len(timed)])]


def _describe(copy: list[Packet], said: Cleartext) -> tuple[str, str]:
    first = copy[0]
    message, _ = assemble(first.total, list(enumerate(copy)))
    side = "response" if first.is_response else "request"
    parts = [f"{exchange_name(first.exchange)} {side} {first.message_id}"]
    if message.fragments > 1:
        parts.append(counted(message.fragments, "fragment"))
    if message.ip_fragmented and message.whole:
        parts.append(counted(message.ip_fragments, "IP fragment"))
    if message.ike_bytes is not None:
        parts.append(f"{message.ike_bytes:,} B")
    if said.has_cookie:
        parts.append("COOKIE")
    if said.refusal == INVALID_KE_PAYLOAD and said.key_exchange is not None:
        parts.append(f"{refusal_name(said.refusal)}: wants {key_exchange_name(said.key_exchange)}")
    elif said.refusal is not None:
        parts.append(refusal_name(said.refusal))
    lost = ""
    if not message.whole:
        piece = "a TCP segment" if first.over_tcp else "an IP fragment"
        lost = fragments_text(message.missing, first.total) if first.total > 1 else piece
    return ", ".join(parts), lost
