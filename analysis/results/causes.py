"""Why a handshake failed, from the daemons and the packets together, and what to do about it."""

from pqike.analysis.model.messages import effective_max_packet, exchanges
from pqike.analysis.model.prediction import over_max_packet
from pqike.analysis.results.observation import Observation, Start
from pqike.analysis.results.passages import Passages
from pqike.analysis.spec.cell import Cell

ESTABLISHED = "established"
_OVER_MAX_PACKET = "message-over-max-packet"
_EXHAUSTED = "retransmits-exhausted"
_HALF_OPEN = "half-open-timeout"
_COOKIE_MISMATCH = "cookie-mismatch"
_COOKIES_EXHAUSTED = "cookie-rounds-exhausted"
_BY_CHANCE = 1e-6
_MOST_COOKIE_ROUNDS = 5
"""MAX_RETRIES in strongSwan's ike_init.c."""

_REMEDIES = {
    _OVER_MAX_PACKET: "raise max_packet at both ends",
    _EXHAUSTED: "raise retransmit_tries, or choose a suite with fewer fragments",
    _HALF_OPEN: (
        "the responder dropped the SA while the initiator was still retransmitting; "
        "raise half_open_timeout"
    ),
    _COOKIE_MISMATCH: (
        "IKE_SA_INIT was repeated while its answer was under way and drew another cookie, so the "
        "peers signed different requests and authentication failed; raise retransmit_timeout"
    ),
    _COOKIES_EXHAUSTED: (
        f"the initiator gave up after {_MOST_COOKIE_ROUNDS} cookies, since each needless repeat "
        "of IKE_SA_INIT can draw a new one; raise retransmit_timeout"
    ),
    "ip-fragments-dropped": (
        "the path drops IP fragments; put a small key exchange such as x25519 first, "
        "and keep fragment_size within the MTU"
    ),
    "mtu-black-hole": (
        "packets over the path's MTU vanish; set fragment_size to that MTU or less, "
        "and put a small key exchange first"
    ),
    "no-proposal-chosen": "give both peers a proposal in common",
    "authentication-failed": "check that each peer's certificate is valid and its CA is trusted",
    "daemon-died": "look for an out-of-memory kill or a crash in the kernel's log, and run again",
    "rejected": "one peer refused what the other sent; check that their algorithms match",
    "unfinished": "the initiator reported no outcome; run again",
}


def path_obstacle(observation: Observation, passages: Passages) -> str | None:
    """A kind of packet of which none got through, where the link's loss does not explain it."""
    for direction, link in enumerate(observation.cell.profile.directions):
        entered, left = passages.largest(direction)
        if observation.probe_failed and link.black_hole and entered > link.mtu >= left:
            return "mtu-black-hole"
        traffic = passages.traffic(direction, ip_fragments=True)
        loss = link.loss_pct / 100 if link.independent_loss else 1
        by_chance = (0 if observation.probe_failed else loss) ** traffic.packets
        if traffic.lost == traffic.packets and by_chance < _BY_CHANCE:
            return "ip-fragments-dropped"
    return None


def sa_init_over_max_packet(cell: Cell) -> bool:
    """The daemon's socket drops such a datagram before any SA could report it."""
    sa_init = exchanges(cell.suite, cell.settings, cell.profile)[0]
    return sa_init.needs_max_packet > effective_max_packet(cell.suite, cell.settings)


def _asked_after_half_open_timeout(start: Start, last_request_ms: float) -> bool:
    """The timer is only to blame if a request still arrived once it had dropped the SA."""
    if not start.responder or start.responder.alert != "half-open-timeout":
        return False
    dropped_ns = start.responder_started_ns + start.responder.elapsed_ns - start.started_ns
    return last_request_ms > dropped_ns / 1e6


def outcome(
    start: Start, daemon_died: bool, obstacle: str | None = None, last_request_ms: float = 0
) -> str:
    ending = start.initiator
    if ending and ending.established:
        return ESTABLISHED
    reported = {word for e in (ending, start.responder) if e for word in (e.alert, e.error)}
    if start.oversized:
        return _OVER_MAX_PACKET
    if reported & {"peer-auth-failed", "local-auth-failed", "AUTHENTICATION_FAILED"}:
        return "authentication-failed"
    if "proposal-mismatch-ike" in reported:
        return "no-proposal-chosen"
    if ending and ending.error:
        return f"rejected:{ending.error}"
    if ending and not ending.alert and not daemon_died:
        return "rejected:response"
    if obstacle:
        return obstacle
    if ending is None or ending.alert != "retransmit-send-timeout":
        return "daemon-died" if daemon_died else "unfinished"
    # A repeated IKE_SA_INIT would have made a new SA, so the timer cannot be what stopped it.
    if _asked_after_half_open_timeout(start, last_request_ms) and ending.exchange != "IKE_SA_INIT":
        return _HALF_OPEN
    return f"{_EXHAUSTED}:{ending.exchange}"


def with_cookies(cause: str, cookie_rounds: int, credentials_work: bool) -> str:
    """The daemons report neither of these as such.

    A cookie holds the second of its making (receiver.c), and the initiator starts anew for each
    one that differs (ike_init.c). It then takes the answer to its earlier request for the answer
    to the later one, and AUTH covers the request.
    """
    if cause == "authentication-failed" and cookie_rounds and credentials_work:
        return _COOKIE_MISMATCH
    if cause == "rejected:response" and cookie_rounds >= _MOST_COOKIE_ROUNDS:
        return _COOKIES_EXHAUSTED
    return cause


def remedy(cause: str, cell: Cell, passages: Passages) -> str:
    limit = effective_max_packet(cell.suite, cell.settings)
    if cause == _OVER_MAX_PACKET and (sizes := over_max_packet(cell.suite, cell.settings, limit)):
        return sizes
    kind, first_ms = cause.partition(":")[0], cell.settings.send_times_ms()[1]
    if kind in (_EXHAUSTED, _HALF_OPEN) and (slow_ms := passages.slow_round_trip_ms()) > first_ms:
        also = ", and half_open_timeout with it" if kind == _HALF_OPEN else ""
        return (
            f"round trips often took {slow_ms:,.0f} ms, but requests are repeated after "
            f"{first_ms:,} ms, which only adds to the queues; raise retransmit_timeout{also}"
        )
    return _REMEDIES[kind]
