"""What in a capture is likely to cause trouble, in plain words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from pqike.analysis.capture.contents import contents
from pqike.analysis.capture.payloads import Proposal
from pqike.analysis.capture.records import Capture, Course, Exchange, Handshake, Kind, Message
from pqike.analysis.capture.wording import counted, fragments_text

MAX_PACKET = 10_000
_LIBRESWAN_FRAGMENTS = 32
_STRONGSWAN_FRAGMENTS = 255
_LARGE_PACKET = 1000  # bytes; paths with a smaller MTU are very rare

_REFUSED = "The responder refused {exchange}: {evidence}. "
_COOKIE_ADVICE = _REFUSED + (
    "It had issued two different cookies, as when IKE_SA_INIT is repeated before the answer "
    "arrives. The peers can then sign different requests: lengthen the initiator's first "
    "retransmission timeout."
)
_NOT_ARRIVING = "The response does not seem to reach the initiator: {evidence}. "
_FILTER_ADVICE = _NOT_ARRIVING + "Suspect a filter on IP fragments on the way back."
_OUTCOME_ADVICE = {
    "refused-by-responder": _REFUSED + "Its log has the cause.",
    "refused-by-initiator": (
        "The initiator seems to have refused the responder: {evidence}. "
        "Check that it trusts the responder's certificate and expects its identity."
    ),
    "eap-failed": "{evidence}. Check the user's credentials and the EAP method.",
    "deleted-at-once": (
        "The initiator sent a Delete as soon as IKE_AUTH was answered. It may have rejected the "
        "responder, been redirected, or failed to install the CHILD_SA; its log says which."
    ),
    "response-not-arriving": _NOT_ARRIVING
    + "Look for loss, a filter or a small MTU on the way back, or a max_packet that is too low.",
}


@dataclass(slots=True)
class Finding:
    code: str
    text: str  # about the worst case among `handshakes`
    handshakes: list[Handshake] = field(default_factory=list)


class _Symptom(NamedTuple):
    code: str
    subject: str  # symptoms of one code and subject make one finding
    severity: int
    text: str


def find(capture: Capture) -> list[Finding]:
    symptoms_of = cache(_symptoms)
    # Packets that the snap length hid would look like packets that the path dropped.
    drops = {} if capture.cut_packets else _large_packet_drops(capture.handshakes)
    findings: dict[tuple[str, str], Finding] = {}
    worst: dict[tuple[str, str], int] = {}
    for handshake in capture.handshakes:
        symptoms = symptoms_of(handshake.course) + drops.get(handshake, ())
        for code, subject, severity, text in symptoms:
            key = (code, subject)
            if key not in findings:
                findings[key], worst[key] = Finding(code, text), severity
            finding = findings[key]
            if severity > worst[key]:
                finding.text, worst[key] = text, severity
            if finding.handshakes[-1:] != [handshake]:
                finding.handshakes.append(handshake)
    return list(findings.values())


def _symptoms(course: Course) -> tuple[_Symptom, ...]:
    symptoms = list(_of_outcome(course))
    if not course.over_tcp:
        symptoms += _no_ike_fragmentation(course)
    for exchange in course.exchanges:
        for side, message in exchange.messages():
            name = f"{exchange.exchange} {side}"
            if message.ip_fragmented:
                symptoms.append(_ip_fragmentation(exchange.exchange, name, message))
            if message.fragments > _LIBRESWAN_FRAGMENTS:
                symptoms.append(_many_fragments(name, message))
            symptoms += _over_max_packet(name, message, course.negotiation.chosen)
    return tuple(symptoms)


def _of_outcome(course: Course) -> Iterator[_Symptom]:
    code = course.outcome.finding
    if code is None:
        return
    last, evidence = course.setup[-1], course.outcome.evidence
    subject, advice = "", _OUTCOME_ADVICE[code]
    if code == "refused-by-responder":
        subject = f"{last.exchange} {last.refusal}"
        if last.exchange == "IKE_AUTH" and course.negotiation.cookie_rounds > 1:
            subject, advice = "cookies", _COOKIE_ADVICE
    elif code == "response-not-arriving" and last.response and last.response.ip_fragmented:
        subject, advice = "IP fragments", _FILTER_ADVICE
    text = advice.format(exchange=last.exchange, evidence=evidence)
    yield _Symptom(code, subject, last.retransmits, text)


def _no_ike_fragmentation(course: Course) -> Iterator[_Symptom]:
    # A responder announces it only in reply (RFC 7383, 2.3), so its silence alone says nothing.
    negotiation = course.negotiation
    if negotiation.initiator_fragmentation is False:
        peer = "initiator"
    elif negotiation.initiator_fragmentation and negotiation.responder_fragmentation is False:
        peer = "responder"
    else:
        return
    text = (
        f"The {peer} did not announce IKE fragmentation (RFC 7383), so any message over the path "
        f"MTU needs IP fragments. Turn fragmentation on at the {peer}."
    )
    yield _Symptom("no-rfc7383", peer, 0, text)


def _ip_fragmentation(exchange: str, name: str, message: Message) -> _Symptom:
    if exchange == "IKE_SA_INIT":
        subject = exchange
        advice = (
            "IKE cannot fragment IKE_SA_INIT: start with a small key exchange and make the large "
            "one an additional key exchange (RFC 9370)."
        )
    elif message.fragments > 1:
        subject, advice = "fragmented", "The IKE fragments exceed the MTU: lower the fragment size."
    else:
        subject, advice = "whole", "Use IKE fragmentation, with a fragment size under the MTU."
    text = (
        f"IP fragmentation is in use: the {name} takes {message.ip_fragments} IP fragments, "
        f"which many NATs and firewalls drop. {advice}"
    )
    return _Symptom("ip-fragmentation", subject, message.ip_fragments, text)


def _many_fragments(name: str, message: Message) -> _Symptom:
    text = (
        f"The {name} has {message.fragments:,} fragments, but libreswan accepts at most "
        f"{_LIBRESWAN_FRAGMENTS} and strongSwan {_STRONGSWAN_FRAGMENTS}. "
        "Raise the fragment size or send less."
    )
    return _Symptom("over-32-fragments", "", message.fragments, text)


def _over_max_packet(name: str, message: Message, chosen: Proposal | None) -> Iterator[_Symptom]:
    """strongSwan limits a datagram, and the decrypted content of a fragmented message."""
    if message.ike_bytes is None or message.ike_bytes <= MAX_PACKET:
        return
    most = least = message.ike_bytes
    if message.fragments > 1 and (held := contents(message, chosen)):
        least, most = held
    if most > MAX_PACKET:
        size = f"{most:,}" if least == most else f"{least:,} to {most:,}"
        text = (
            f"The {name} carries {size} bytes, which {'is' if least > MAX_PACKET else 'may be'} "
            f"over strongSwan's default max_packet of {MAX_PACKET}. Such a peer drops it, and that "
            f"looks like a timeout: set charon.max_packet to {most // 1000 * 1000 + 1000} or more."
        )
        yield _Symptom("over-max-packet", "", most, text)


def _large_packet_drops(handshakes: list[Handshake]) -> Mapping[Handshake, tuple[_Symptom]]:
    """A request that was sent only once proves nothing: the capture may have ended there."""
    stuck = [
        (handshake, stalled)
        for handshake in handshakes
        if (stalled := handshake.stalled)
        and stalled.retransmits
        and handshake.outcome.kind is Kind.STALLED
    ]
    # A stalled IKE_SA_INIT has no earlier exchange to compare with, so others stand in.
    passed_between: dict[tuple[str, ...], list[Message]] = {}
    if any(stalled.exchange == "IKE_SA_INIT" for _, stalled in stuck):
        for handshake in handshakes:
            passed = _answered_requests(handshake.exchanges[:1])
            passed_between.setdefault(_hosts(handshake), []).extend(passed)
    largest_between = {hosts: _largest(passed) for hosts, passed in passed_between.items()}

    drops = {}
    for handshake, stalled in stuck:
        largest = _largest(_answered_requests(handshake.exchanges))
        if stalled.exchange == "IKE_SA_INIT":
            largest = largest_between[_hosts(handshake)]
        if evidence := _only_small_fragments(stalled) or _large_unanswered(stalled, largest):
            text = (
                f"Large packets go unanswered while small ones pass: {evidence}. Look for a path "
                "MTU that is too small or a filter on IP fragments, and try a smaller fragment "
                "size. A blocked port 4500, or a peer that discards the request, can look the same."
            )
            drops[handshake] = (
                _Symptom("large-packets-unanswered", "", stalled.retransmits, text),
            )
    return drops


def _hosts(handshake: Handshake) -> tuple[str, ...]:
    return tuple(endpoint.rpartition(":")[0] for endpoint in handshake.endpoints)


def _answered_requests(exchanges: list[Exchange]) -> list[Message]:
    return [one.request for one in exchanges if one.request and one.answered]


def _demand(message: Message) -> tuple[bool, int]:
    """What a message asks of the path: first that IP fragments pass, then a size."""
    return message.ip_fragmented, message.largest_packet


def _largest(messages: list[Message]) -> Message | None:
    return max(messages, key=_demand, default=None)


def _only_small_fragments(stalled: Exchange) -> str | None:
    """What a tap sees beyond the bottleneck: again and again only the short last fragment."""
    for side, message in stalled.messages():
        if message.fragments > 1 and message.seen == (message.fragments,) and message.copies > 1:
            return (
                f"the last fragment of the {stalled.exchange} {side} came "
                f"{counted(message.copies, 'time')}, but never "
                f"{fragments_text(message.missing, message.fragments)}"
            )
    return None


def _large_unanswered(stalled: Exchange, passed: Message | None) -> str | None:
    request = stalled.request
    if not request or stalled.response or not passed or _demand(request) <= _demand(passed):
        return None
    if not request.ip_fragmented and request.largest_packet < _LARGE_PACKET:
        return None
    pieces = "IP fragments" if request.ip_fragmented else "packets"
    return (
        f"the {stalled.exchange} request, in {pieces} of up to {request.largest_packet:,} bytes, "
        f"was sent {counted(request.copies, 'time')} without an answer, though a packet of "
        f"{passed.largest_packet:,} bytes was answered"
    )
