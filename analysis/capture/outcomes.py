"""Whether a set-up succeeded, from what encryption leaves in view.

That is the type of each message's first payload, its size, its repeats and what follows it.
Where those fit both success and failure, the outcome is unknown.
"""

from typing import NamedTuple

from pqike.analysis.capture.contents import Contents, contents
from pqike.analysis.capture.ike import NOT_SHOWN
from pqike.analysis.capture.records import Exchange, Kind, Message, Negotiation, Outcome
from pqike.analysis.capture.wording import counted, fragments_text

_NOTHING, _KE, _AUTH, _NOTIFY, _DELETE, _EAP = 0, 34, 39, 41, 42, 48
_LATER_EXCHANGES = ("INFORMATIONAL", "CREATE_CHILD_SA", "IKE_FOLLOWUP_KE")

# The fewest bytes that each payload takes (RFC 7296, 3). An AUTH payload adds a PRF's output.
_NOTIFY_BYTES = _ID_BYTES = _AUTH_HEADER_BYTES = 8
_EAP_REQUEST_BYTES = 9
_KE_BYTES = 8 + 32
_PRF_BYTES: dict[int | None, int] = {2: 20, 5: 32, 6: 48, 7: 64}
_SHORTEST_PRF_BYTES = 16
_PADDED_ERROR_BYTES = 300  # a sender may add 255 bytes of padding
# About the smallest certificate, and the smallest request with one, a signature and a CHILD_SA.
_CERTIFICATE_BYTES = 250
_CERTIFICATE_REQUEST_BYTES = 600
_LARGE = Contents(10_000, 10_000)  # stands for a fragmented message that was seen in part

# strongSwan refuses a responder at once, but waits 100 ms before it reports a new address. Both
# messages can be one notification of the same size.
AT_ONCE_MS = 50
# An SA that still answers after this long has outlived revocation checks and half-open timers.
_SURVIVED_MS = 60_000


class Sequel(NamedTuple):
    """What the times, and the rest of the capture, add about the last exchange of a set-up."""

    unheard: int = 0  # repeats of the request after the response should have arrived
    last_repeat_answered: bool = True
    pause_ms: float | None = None  # before the initiator's next request, less a round trip
    esp: bool = False  # the initiator began a new ESP SA
    only_first_fragments: bool = False  # the capture has no IP fragment but first ones
    like_eap: bool = False  # a response of this size began EAP with other clients


def rounded_pause(pause_ms: float) -> float:
    """All that matters of a pause, so that handshakes can be alike."""
    return max(step for step in (0, AT_ONCE_MS, _SURVIVED_MS) if step <= max(pause_ms, 0))


def judge(
    setup: list[Exchange], later: list[Exchange], negotiation: Negotiation, sequel: Sequel
) -> Outcome:
    if not setup:
        return Outcome(Kind.NO_SETUP, "the capture has only later exchanges")
    last = setup[-1]
    unfamiliar = [one.exchange for one in later if one.exchange not in _LATER_EXCHANGES]
    later = [one for one in later if one.exchange in _LATER_EXCHANGES]
    own = sorted((one for one in later if not one.by_responder), key=lambda one: one.message_id)
    following = own[0] if own else None
    # The first request after IKE_AUTH may be the initiator's refusal, so it proves nothing.
    doubtful = following if following and _may_end_the_setup(following, negotiation) else None
    proofs = [one for one in later if one is not doubtful]
    refusal = _responder_refusal(setup, negotiation)
    if last.response and (refusal or last.response.first_payload == _EAP):
        # Either peer may tidy up after a failure, with a notification or a Delete.
        proofs = [one for one in proofs if not _may_end_the_setup(one, negotiation)]
    if proof := next((one for one in proofs if one.response), None):
        return Outcome(Kind.COMPLETE, f"a later {proof.exchange} request was answered")
    if refusal:
        return Outcome(Kind.REFUSED, refusal, last, "refused-by-responder")
    if following and not doubtful and last.response:
        return Outcome(Kind.COMPLETE, f"the initiator went on to {following.exchange}")
    if sequel.esp:
        return Outcome(Kind.COMPLETE, "the initiator began to send ESP")
    if following:
        return _by_next_request(setup, following, negotiation, sequel)
    if unfamiliar and last.exchange != "IKE_AUTH":
        return Outcome(Kind.UNKNOWN, f"it goes on with {unfamiliar[0]}, which pqike does not judge")
    if last.exchange != "IKE_AUTH" or not last.answered:
        return _unfinished(last, negotiation, sequel)
    if sequel.unheard > 1 or not sequel.last_repeat_answered:
        return Outcome(Kind.UNKNOWN, _unheard(last), None, _unheard_code(sequel))
    return _by_response(setup, negotiation, sequel)


def _may_end_the_setup(exchange: Exchange, negotiation: Negotiation) -> bool:
    request = exchange.request
    if exchange.exchange != "INFORMATIONAL":
        return False
    if request is None:
        return True
    is_empty = _held(request, negotiation).most < _NOTIFY_BYTES
    return not is_empty and request.first_payload in (_NOTIFY, _DELETE, NOT_SHOWN)


def _held(message: Message, negotiation: Negotiation) -> Contents:
    return contents(message, negotiation.chosen) or _LARGE


def _auth_bytes(negotiation: Negotiation) -> int:
    prf = negotiation.chosen.prf if negotiation.chosen else None
    return _AUTH_HEADER_BYTES + _PRF_BYTES.get(prf, _SHORTEST_PRF_BYTES)


def _is_first_auth(setup: list[Exchange]) -> bool:
    """Later rounds have smaller messages, so it takes the exchange before it to be sure."""
    last = setup[-1]
    before = (one.exchange for one in setup if one.message_id == last.message_id - 1)
    return last.message_id == 1 or next(before, "IKE_AUTH") != "IKE_AUTH"


def _responder_refusal(setup: list[Exchange], negotiation: Negotiation) -> str | None:
    last = setup[-1]
    if last.refusal and (last.exchange == "IKE_SA_INIT" or not last.response):
        return f"the responder sent {last.refusal}"
    if not last.response:
        return None
    most, first = _held(last.response, negotiation).most, last.response.first_payload
    asked_with = last.request.first_payload if last.request else NOT_SHOWN
    only_an_error = f"the response, {last.response.ike_bytes} bytes, has room only for an error"
    if last.exchange == "IKE_INTERMEDIATE":
        lacks_key = asked_with == _KE and first == _NOTIFY and most < _NOTIFY_BYTES + _KE_BYTES
        return only_an_error if lacks_key else None
    if last.exchange != "IKE_AUTH":
        return None
    # A notification proves nothing by itself: libreswan starts good responses with one too.
    needed = _NOTIFY_BYTES + _auth_bytes(negotiation)
    if _is_first_auth(setup):
        too_small = most < _ID_BYTES + _EAP_REQUEST_BYTES
        is_refusal = too_small or (first == _NOTIFY and most < needed + _ID_BYTES)
    else:
        # After a further authentication of the initiator (RFC 4739), no AUTH need come back.
        earlier_round = any(one.exchange == "IKE_AUTH" for one in setup[:-1])
        awaits_more = asked_with in (_AUTH, _EAP) or not earlier_round
        is_refusal = awaits_more and first == _NOTIFY and most < needed
    return only_an_error if is_refusal else None


def _by_response(setup: list[Exchange], negotiation: Negotiation, sequel: Sequel) -> Outcome:
    """The outcome if the last IKE_AUTH response arrived, and nothing else is known."""
    last = setup[-1]
    assert last.response
    held, first = _held(last.response, negotiation), last.response.first_payload
    is_first = _is_first_auth(setup)
    needed = _auth_bytes(negotiation) + (_ID_BYTES if is_first else 0)
    if first == _NOTIFY:
        return Outcome(
            Kind.UNKNOWN,
            "the IKE_AUTH response starts with a notification, which may or may not be an error",
        )
    if first == _EAP:
        return Outcome(Kind.STALLED, "EAP failed or did not finish", last)
    if first in (_NOTHING, NOT_SHOWN) and (held.least < _PADDED_ERROR_BYTES or not is_first):
        return Outcome(Kind.UNKNOWN, "the capture does not show how the IKE_AUTH response starts")
    if held.most < needed:
        return Outcome(Kind.UNKNOWN, "the IKE_AUTH response is too small to hold an AUTH payload")
    if sequel.like_eap:
        return Outcome(Kind.UNKNOWN, "other clients went on to EAP after a response of this size")
    if is_first and last.request:
        asked = _held(last.request, negotiation).most
        if asked < _CERTIFICATE_REQUEST_BYTES and held.least > asked + _CERTIFICATE_BYTES:
            return Outcome(
                Kind.UNKNOWN,
                "only the responder seems to send a certificate, as when EAP is still to come",
            )
    return Outcome(Kind.COMPLETE, "the IKE_AUTH response starts as an acceptance does")


def _by_next_request(
    setup: list[Exchange], following: Exchange, negotiation: Negotiation, sequel: Sequel
) -> Outcome:
    """A notification or a Delete came next, which shows at least that the response arrived."""
    last, request = setup[-1], following.request
    if following.response and sequel.pause_ms == _SURVIVED_MS:
        return Outcome(Kind.COMPLETE, "the SA still answered a minute later")
    is_next = following.message_id == last.message_id + 1
    if last.exchange != "IKE_AUTH" or not last.response or not is_next:
        return Outcome(Kind.UNKNOWN, "the capture lacks the end of the set-up")
    outcome = _by_response(setup, negotiation, sequel)
    if outcome.kind is Kind.STALLED:
        return Outcome(
            Kind.REFUSED, "EAP did not succeed, and the initiator gave up", last, "eap-failed"
        )
    if not request or request.first_payload == NOT_SHOWN:
        return Outcome(Kind.UNKNOWN, "the initiator's next request, maybe a refusal, was not seen")
    at_once = sequel.pause_ms == 0
    if request.first_payload == _DELETE:
        return outcome._replace(finding="deleted-at-once") if at_once else outcome
    held = _held(request, negotiation)
    is_lone = held.least <= _NOTIFY_BYTES
    if is_lone and at_once:
        reason = "the initiator replied at once with a lone notification"
        return Outcome(Kind.REFUSED, reason, last, "refused-by-initiator")
    if is_lone or at_once:
        reason = "the initiator's next message may be its refusal, or news of an address"
        return Outcome(Kind.UNKNOWN, reason)
    return outcome


def _unheard(last: Exchange) -> str:
    assert last.response
    return (
        f"the whole {last.exchange} response was sent {counted(last.response.copies, 'time')}, "
        "but the request kept coming"
    )


def _unheard_code(sequel: Sequel) -> str | None:
    """One repeat is ordinary loss."""
    return "response-not-arriving" if sequel.unheard > 1 else None


def _unfinished(last: Exchange, negotiation: Negotiation, sequel: Sequel) -> Outcome:
    if last.answered and sequel.unheard:
        return Outcome(Kind.STALLED, _unheard(last), last, _unheard_code(sequel))
    response = last.response
    was_filtered = sequel.only_first_fragments and response and response.ip_fragmented
    if was_filtered and last.exchange == "IKE_AUTH" and not last.retransmits:
        return Outcome(Kind.UNKNOWN, "the capture has only the first IP fragment of the response")
    return Outcome(Kind.STALLED, _why_stalled(last, negotiation), last)


def _why_stalled(last: Exchange, negotiation: Negotiation) -> str:
    if last.answered:
        return "it was answered, but no further request followed"
    for side, message in reversed(last.messages()):
        if not message.whole and message.fragments == 1:
            fragmented = "IP-fragmented " if message.ip_fragmented else ""
            return f"part of the {fragmented}{side} was never seen"
        if not message.whole:
            return f"{side} {fragments_text(message.missing, message.fragments)} never seen"
    had_rounds = negotiation.cookie_rounds or negotiation.invalid_ke_rounds
    if last.exchange == "IKE_SA_INIT" and had_rounds:
        return "no answer beyond a demand for a cookie or another key exchange"
    return f"the request was sent {counted(last.retransmits + 1, 'time')} and never answered"
