"""What users must know about exported timers, for the output and for strongswan.conf alike."""

from pqike.analysis.decision import tuning
from pqike.analysis.model import messages
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.report import text
from pqike.analysis.spec.cell import Cell

NOTICEABLY_SLOWER = 1.05


def _exchanges(cell: Cell) -> list[messages.Exchange]:
    return messages.exchanges(cell.suite, cell.settings, cell.profile)


def _rate_note(cell: Cell, reach: tuning.Reach) -> str:
    own = tuning.has_default_timers(cell.settings)
    subject = "The timers are strongSwan's own, and" if own else "The timers"
    if reach.slowest_rate_kbit is None:
        return f"{subject} hold at no rate, since an answer takes longer than the first of them."
    harm = "" if own else ", and can fail where strongSwan's own connect"
    return (
        f"{subject} hold down to {reach.slowest_rate_kbit:,} kbit/s each way, at a round trip of "
        f"{reach.round_trip_ms:,.0f} ms. On a slower or longer link they repeat requests "
        f"needlessly{harm}."
    )


def _storm_warning(cell: Cell) -> str | None:
    first_ms = cell.settings.send_times_ms()[1]
    if first_ms < (safe_ms := tuning.storm_timeout_ms(_exchanges(cell), cell)):
        return (
            "WARNING: the retransmit_timeout given with --set is NOT SAFE when many terminals "
            "connect at once. The gateway then asks for cookies, and can refuse a terminal that "
            f"repeats its first request needlessly; raise it to {safe_ms:,.0f} ms or more."
        )
    if not tuning.backs_off(cell.settings):
        return (
            "WARNING: the timers given with --set are NOT SAFE when many terminals connect at "
            "once, since their repeats congest a shared link; raise retransmit_base to 2, and "
            "leave retransmit_limit unset."
        )
    if cell.settings.half_open_timeout < (safe_s := tuning.storm_half_open_s(cell.settings)):
        return (
            "WARNING: the half_open_timeout given with --set is NOT SAFE with these timers when "
            f"many terminals connect at once over a congested link; raise it to {safe_s} s or more."
        )
    return None


def _storm_note(cell: Cell, reach: tuning.Reach) -> str:
    note = (
        "When many terminals connect at once over a shared link, each needs that rate, or else "
        f"its queues must add less than {reach.most_queueing_ms:,} ms: a gateway that asks for "
        "cookies can refuse a terminal that repeats its first request needlessly."
    )
    if cell.settings.send_times_ms()[1] < tuning.DEFAULT_TIMEOUT_MS:
        note += (
            " The earlier repeats can make such a storm last longer than with strongSwan's own "
            "timers, so the gateway needs this half_open_timeout too."
        )
    return note


def limits(cell: Cell, peer_ms: float) -> list[str]:
    """Where the timers hold, and where they do not."""
    reach = tuning.reach(cell, peer_ms)
    notes = [_rate_note(cell, reach)]
    if warning := _storm_warning(cell):
        notes.append(warning)
    elif reach.slowest_rate_kbit:
        notes.append(_storm_note(cell, reach))
    slowest_ms = tuning.slowest_exchange_ms(_exchanges(cell), cell, peer_ms)
    if (first_ms := cell.settings.send_times_ms()[1]) < slowest_ms:
        notes.append(
            f"On this link an answer can take {slowest_ms:,.0f} ms, so some of the repeats after "
            f"{first_ms:,} ms are needless. They cost bytes, and keep the wait after a loss short."
        )
    return notes


def why_not_shorter(cell: Cell) -> str:
    safe_ms = tuning.storm_timeout_ms(_exchanges(cell), cell)
    reason = (
        f"A first timer under {safe_ms:,.0f} ms could fail terminals that strongSwan's own "
        "connect, when many reconnect at once through full queues."
    )
    hops = (hop for path in cell.profile.directions for hop in path.hops)
    if any(hop.rate_kbit and not hop.queue_packets for hop in hops):
        reason += (
            f" The profile has a rate but no queue, so that allows for {tuning.STORM_TERMINALS:,} "
            "terminals on the link; give it its queue to allow for less."
        )
    return reason


def why_slower(cell: Cell, peer_ms: float, own: Distribution, default: Distribution) -> str | None:
    """Why timers are handed over that are slower than strongSwan's own; None if they are not."""
    pairs = {
        "p99": (own.quantile_ms(0.99), default.quantile_ms(0.99)),
        "mean": (own.mean_ms, default.mean_ms),
    }
    slower = [
        f"{name} {text.milliseconds(new)} ms against {text.milliseconds(old)} ms"
        for name, (new, old) in pairs.items()
        if new and old and new > NOTICEABLY_SLOWER * old
    ]
    if not slower:
        return None
    slowest_ms = tuning.slowest_exchange_ms(_exchanges(cell), cell, peer_ms)
    if cell.settings.send_times_ms()[1] >= slowest_ms > tuning.DEFAULT_TIMEOUT_MS:
        reason = (
            f"They trade time for bytes: an answer can take {slowest_ms:,.0f} ms, so strongSwan's "
            "own would repeat needlessly"
        )
        # The model leaves a slow peer out, and with it the repeats that such a peer causes.
        if own.mean_bytes * NOTICEABLY_SLOWER < default.mean_bytes:
            reason += (
                f". A handshake sends {own.mean_bytes:,.0f} bytes against {default.mean_bytes:,.0f}"
            )
    elif own.quantile_ms(0.99) < default.quantile_ms(0.99):
        reason = "They were chosen for their lower p99"
    else:
        reason = "That follows from the values given with --set"
    return (
        f"The timers are slower than strongSwan's own ({', '.join(slower)}; predicted). {reason}, "
        f"and {text.failure(own.failure, own.samples)} of handshakes fail against "
        f"{text.failure(default.failure, default.samples)}."
    )
