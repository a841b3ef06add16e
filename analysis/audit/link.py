"""What a connection's messages and timers do on a link."""

from collections.abc import Iterator
from dataclasses import replace

from pqike.analysis.audit.contents import CERTIFICATE_REQUEST, KEY_HASH_BYTES
from pqike.analysis.audit.finding import ERROR, NOTE, WARNING, Finding
from pqike.analysis.decision import tuning
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.messages import Exchange, Message
from pqike.analysis.model.prediction import Prediction, predict_exchanges, too_large
from pqike.analysis.report import text
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import STOCK_MAX_FRAGMENTS, Settings

HARMFUL = 1e-3
"""The share of failed handshakes from which it matters."""

_LITTLE_HEADROOM = 64
_NOTICEABLE = 1e-6
# The outage in mid-handshake that strongSwan's defaults survive.
_OUTAGE_MS = tuning.outage_survived_half_open_ms(Settings())
_ENDLESS_S = 10**7
_LIBRESWAN_FRAGMENTS = 32
_WORTH_TUNING = 2


def _remedy(step: Exchange, message: Message) -> str:
    """For IKE_SA_INIT it names the payload that makes it large."""
    if step.message_id:
        return "set fragmentation = yes and fragment_size within the MTU"
    payload, size = max(message.payloads.items(), key=lambda item: item[1])
    if payload == CERTIFICATE_REQUEST:
        return (
            f"the certificate request for {size // KEY_HASH_BYTES} CAs is {size:,} bytes of it, so "
            "trust fewer CAs, or set send_certreq = no and at both ends send_cert = always"
        )
    if payload == "proposal":
        return f"the proposals are {size:,} bytes of it, so offer fewer"
    return "IKE cannot fragment it, so put a small key exchange such as x25519 first"


def size_findings(cell: Cell, exchanges: list[Exchange]) -> Iterator[Finding]:
    if excess := too_large(exchanges, cell.settings.max_packet):
        yield Finding(ERROR, "max_packet", f"{excess}, at both ends")
    for step in exchanges:
        pairs = zip((step.request, step.response), cell.profile.directions, strict=True)
        if over := [(m, path) for m, path in pairs if max(m.datagram_bytes) > path.mtu]:
            message, path = over[0]
            lost = any(path.drop_ip_fragments or path.black_hole for _, path in over)
            fate = "this link drops it" if lost else "it needs IP fragments, which many paths drop"
            yield Finding(
                ERROR if lost else WARNING,
                "mtu",
                f"{step.name} has a packet of {max(message.datagram_bytes):,} bytes, over the MTU "
                f"of {path.mtu}: {fate}; {_remedy(step, message)}",
            )
        fragments = max(step.request.fragments, step.response.fragments)
        if fragments > _LIBRESWAN_FRAGMENTS:
            yield Finding(
                ERROR if fragments > STOCK_MAX_FRAGMENTS else WARNING,
                "fragments",
                f"{step.name} has {fragments} fragments; stock strongSwan takes "
                f"{STOCK_MAX_FRAGMENTS}, and libreswan {_LIBRESWAN_FRAGMENTS}",
            )
    last = exchanges[-1]
    spare = min(last.request.headroom, last.response.headroom)
    if last.name == "IKE_AUTH" and spare < _LITTLE_HEADROOM:
        warning = f"IKE_AUTH takes another packet if it grows by more than {spare} bytes"
        yield Finding(NOTE, "headroom", warning)


def failure_findings(
    settings: Settings, time: Distribution, unlimited: Distribution
) -> Iterator[Finding]:
    """`unlimited` is the same without the responder's half_open_timeout."""
    added, repeats = time.failure - unlimited.failure, settings.send_times_ms()[1:-1]
    late = sum(ms >= settings.half_open_timeout * 1000 for ms in repeats)
    if added >= _NOTICEABLE or (late and settings.half_open_timeout * 1000 < _OUTAGE_MS):
        useless = f", too short for {late} of {len(repeats)} retransmissions" if late else ""
        share = text.failure(max(added, 0), time.samples)
        yield Finding(
            ERROR if added >= HARMFUL else WARNING,
            "half_open_timeout",
            f"the responder's half_open_timeout is {settings.half_open_timeout} s{useless}; "
            f"{share} of handshakes fail for that alone, and "
            f"{max(repeats, default=0) // 1000 + 10} s would let them all count",
        )
    if unlimited.failure >= HARMFUL:
        message = f"{text.probability(unlimited.failure)} of handshakes run out of retransmissions"
        yield Finding(ERROR if unlimited.failure > 0.5 else WARNING, "retransmit_tries", message)


def timer_findings(cell: Cell, exchanges: list[Exchange], time: Distribution) -> Iterator[Finding]:
    slowest_ms = tuning.slowest_exchange_ms(exchanges, cell, tuning.assumed_peer_ms(cell))
    safe_ms = max(slowest_ms, tuning.storm_timeout_ms(exchanges, cell))
    first_ms = cell.settings.send_times_ms()[1]
    if first_ms < slowest_ms:
        message = (
            f"an answer can take {slowest_ms:,.0f} ms, but retransmit_timeout is {first_ms:,} ms, "
            "so requests are repeated though nothing was lost"
        )
        yield Finding(WARNING, "retransmit_timeout", message)
    elif first_ms < safe_ms:
        message = (
            f"retransmit_timeout is {first_ms:,} ms, so when many connect at once a request can be "
            "repeated while its cookie is under way, and is then refused; raise it to "
            f"{safe_ms / 1000:.2f} s or more"
        )
        yield Finding(WARNING, "retransmit_timeout", message)
    elif first_ms > _WORTH_TUNING * safe_ms and time.retransmit > 0.01:
        message = (
            f"{text.probability(time.retransmit)} of handshakes wait {first_ms:,} ms or more for "
            f"an answer that takes {slowest_ms:,.0f} ms; `pqike tune` finds shorter timers"
        )
        yield Finding(NOTE, "retransmit_timeout", message)


class Predictor:
    """Thousands of connections of one daemon on one link need only a few predictions."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Prediction, Prediction]] = {}

    @staticmethod
    def _key(cell: Cell, exchanges: list[Exchange]) -> object:
        """Without a rate, bytes matter only where they make another packet or pass a limit."""
        messages = [
            pair
            for step in exchanges
            for pair in zip((step.request, step.response), cell.profile.directions, strict=True)
        ]
        packets = [
            (
                m.ip_packets,
                *(size if path.rate_kbit else size > path.mtu for size in m.datagram_bytes),
            )
            for m, path in messages
        ]
        return *packets, cell.settings.ipv6, too_large(exchanges, cell.settings.max_packet) is None

    def predict(self, cell: Cell, exchanges: list[Exchange]) -> tuple[Prediction, Prediction]:
        """With the responder's half_open_timeout, and without it."""
        key = self._key(cell, exchanges)
        if key not in self._known:
            limited = unlimited = predict_exchanges(cell, exchanges)
            if limited.time.failure:
                settings = cell.settings.model_copy(update={"half_open_timeout": _ENDLESS_S})
                unlimited = predict_exchanges(replace(cell, settings=settings), exchanges)
            self._known[key] = limited, unlimited
        return self._known[key]
