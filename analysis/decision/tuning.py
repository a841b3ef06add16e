"""Finds settings for a link that are faster than strongSwan's and as safe."""

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from pqike.analysis.link.definition import Direction
from pqike.analysis.model import messages
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.prediction import predict, with_cpu_time
from pqike.analysis.model.timing import has_exact_model
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import MOST_TRIES, STOCK_FRAGMENT_SIZE, Settings

TIMERS = ("retransmit_timeout", "retransmit_base", "retransmit_tries", "retransmit_limit")
TUNED = (*TIMERS, "half_open_timeout", "fragment_size", "max_packet")

MARGIN = 1.25
LEAST_TIMEOUT_MS = 200
"""Linux's TCP has the same floor, for the scheduling delays that no profile shows."""
SLOWER_PEER = 5
LEAST_PEER_MS = 20

_DEFAULT = Settings()
_BASES = (1.8, 1.4, 1.2)
_LIMIT_S = 15
_HALF_OPEN_S = (30, 45, 60, 90, 120, 180)
_TIMEOUT_STEP_MS = 10
_WORTH_A_CHANGE = 0.9
_NEGLIGIBLE_FAILURE = 1e-9
_MAX_PACKET_RESERVE = 1.2


def assumed_peer_ms(cell: Cell) -> float:
    """The longest that a peer takes to answer, on hardware slower than the catalogue's."""
    slowest = max(row.cpu_ms for row in (*cell.suite.key_exchanges, cell.suite.signature))
    return max(LEAST_PEER_MS, SLOWER_PEER * slowest * max(cell.settings.slowdowns))


def _transit_ms(message: messages.Message, path: Direction) -> float:
    """The slowest hop paces the message, and each other hop holds one packet."""
    rates = sorted(hop.rate_kbit for hop in path.hops if hop.rate_kbit)
    sizes = [message.ip_bytes, *[max(message.datagram_bytes)] * len(rates)]
    return path.longest_delay_ms + sum(8 * s / rate for s, rate in zip(sizes, rates, strict=False))


def slowest_exchange_ms(exchanges: list[messages.Exchange], cell: Cell, peer_ms: float) -> float:
    """Without loss no answer takes longer, so an earlier retransmission would be spurious."""
    up, down = cell.profile.directions
    return peer_ms + max(
        _transit_ms(step.request, up) + _transit_ms(step.response, down) for step in exchanges
    )


def outage_survived_ms(settings: Settings) -> int:
    """The longest outage after which a request is still repeated."""
    return settings.send_times_ms()[-2]


def outage_survived_half_open_ms(settings: Settings) -> int:
    """The same in the middle of a handshake, where the responder's timer runs too."""
    sends = settings.send_times_ms()[:-1]
    return max(sent for sent in sends if sent < settings.half_open_timeout * 1000)


def _outlasts_default(settings: Settings) -> bool:
    """Its last repeat and its giving up both come no sooner."""
    return all(map(operator.ge, settings.send_times_ms()[-2:], _DEFAULT.send_times_ms()[-2:]))


def hazards(cell: Cell, peer_ms: float | None) -> list[str]:
    """Why settings are not safe to deploy; only those that a user gave can be so."""
    settings, found = cell.settings, []
    steps = messages.exchanges(cell.suite, settings, cell.profile)
    slowest_ms = slowest_exchange_ms(
        steps, cell, assumed_peer_ms(cell) if peer_ms is None else peer_ms
    )
    if (first_ms := settings.send_times_ms()[1]) < slowest_ms:
        found.append(
            f"requests repeat after {first_ms:,} ms, but an answer can take {slowest_ms:,.0f}"
        )
    for survived, what in (
        (outage_survived_ms, "a request"),
        (outage_survived_half_open_ms, "a handshake"),
    ):
        if (own := survived(settings)) < (default := survived(_DEFAULT)):
            found.append(
                f"{what} outlasts an outage of {own / 1000:.1f} s, not {default / 1000:.1f} s"
            )
    return found


def _changed(cell: Cell, **values: object) -> Cell:
    return replace(cell, settings=cell.settings.model_copy(update=values))


def _packets(cell: Cell) -> int:
    steps = messages.exchanges(cell.suite, cell.settings, cell.profile)
    return sum(step.packets for step in steps)


def fit_sizes(cell: Cell) -> Cell:
    """strongSwan's own fragment size, unless the path needs less or more saves a packet."""
    given = cell.settings.model_fields_set
    if "fragment_size" not in given:
        mtu = min(path.mtu for path in cell.profile.directions)
        sizes = (min(mtu, size) for size in (STOCK_FRAGMENT_SIZE, _DEFAULT.fragment_size))
        cell = min((_changed(cell, fragment_size=size) for size in sizes), key=_packets)
    if "max_packet" not in given:
        needed = messages.sufficient_max_packet(cell.suite, cell.settings, _MAX_PACKET_RESERVE)
        cell = _changed(cell, max_packet=needed)
    return cell


def untuned(cell: Cell) -> Cell:
    """The bench's fragment size stands for the default only on a path that carries it."""
    mtu, given = min(path.mtu for path in cell.profile.directions), cell.settings.model_fields_set
    too_large = "fragment_size" not in given and cell.settings.fragment_size > mtu
    return _changed(cell, fragment_size=STOCK_FRAGMENT_SIZE) if too_large else cell


def _schedules(cell: Cell, timeout_ms: float) -> Iterator[Cell]:
    """For each base, the fewest tries that outlast the default schedule."""
    timeout_s = math.ceil(timeout_ms / _TIMEOUT_STEP_MS) * _TIMEOUT_STEP_MS / 1000
    limit_s = max(_LIMIT_S, math.ceil(2 * timeout_s))
    given = cell.settings.model_dump(include=cell.settings.model_fields_set & set(TIMERS))
    # A simulation is slow, and too noisy to tell the bases apart.
    for base in _BASES if has_exact_model(cell.profile) else _BASES[1:2]:
        for tries in range(1, MOST_TRIES + 1):
            values = dict(zip(TIMERS, (timeout_s, base, tries, limit_s), strict=True))
            if _outlasts_default((trial := _changed(cell, **values | given)).settings):
                yield trial
                break


@lru_cache(64)
def predicted_time(cell: Cell, packet_budget: int) -> Distribution:
    """With CPU time."""
    return with_cpu_time(predict(cell, packet_budget).time, cell.suite)


class _Tuner:
    def __init__(self, cell: Cell, packet_budget: int) -> None:
        self._cell, self._budget = cell, packet_budget

    def time(self, cell: Cell) -> Distribution:
        return predicted_time(cell, self._budget)

    def _with_half_open(self, cell: Cell, most_failure: float) -> Cell:
        """The shortest that is safe, since each half-open SA costs the gateway memory."""
        if "half_open_timeout" in self._cell.settings.model_fields_set:
            return cell
        trials = [_changed(cell, half_open_timeout=seconds) for seconds in _HALF_OPEN_S]
        wanted_ms = outage_survived_half_open_ms(_DEFAULT)
        for trial in trials:
            if (
                outage_survived_half_open_ms(trial.settings) >= wanted_ms
                and self.time(trial).failure <= most_failure
            ):
                return trial
        return min(trials, key=lambda trial: self.time(trial).failure)

    def _cost(self, cell: Cell) -> tuple[float, float]:
        time = self.time(cell)
        return time.quantile_ms(0.99), math.inf if time.mean_ms is None else time.mean_ms

    def tune(self, peer_ms: float) -> Cell:
        sized = fit_sizes(self._cell)
        before = self.time(sized)
        most_failure = max(min(before.failure, 1e-3), _NEGLIGIBLE_FAILURE)
        untouched = self._with_half_open(sized, most_failure)
        steps = messages.exchanges(sized.suite, sized.settings, sized.profile)
        safe_ms = max(LEAST_TIMEOUT_MS, MARGIN * slowest_exchange_ms(steps, sized, peer_ms))
        trials = [untouched] * (
            safe_ms <= sized.settings.send_times_ms()[1] and _outlasts_default(sized.settings)
        )
        trials += [self._with_half_open(t, most_failure) for t in _schedules(sized, safe_ms)]
        best = [min(figures) for figures in zip(*map(self._cost, trials), strict=True)]
        # The gentlest schedule that comes near the best: it sends the least into a dead link.
        near = (
            trial
            for trial in trials
            if all(c * _WORTH_A_CHANGE <= b for c, b in zip(self._cost(trial), best, strict=True))
        )
        return next(near, min(trials, key=self._cost, default=untouched))


def tune(cell: Cell, peer_ms: float | None, packet_budget: int) -> tuple[Cell, Distribution]:
    """Settings that the user gave stay as they are. The distribution includes CPU time."""
    tuner = _Tuner(cell, packet_budget)
    tuned = tuner.tune(assumed_peer_ms(cell) if peer_ms is None else peer_ms)
    return tuned, tuner.time(tuned)


def dead_link_bytes(cell: Cell) -> int:
    """What the initiator sends before it gives up, if its largest request is never answered."""
    steps = messages.exchanges(cell.suite, cell.settings, cell.profile)
    return (1 + cell.settings.retransmit_tries) * max(step.request.ip_bytes for step in steps)
