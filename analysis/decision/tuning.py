"""Finds settings for a link that are faster than strongSwan's and as safe."""

import itertools
import math
import operator
from dataclasses import dataclass, replace
from functools import lru_cache

from pqike.analysis.link.definition import Direction
from pqike.analysis.model import messages
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.prediction import predict, with_cpu_time
from pqike.analysis.model.shape import ip_pieces
from pqike.analysis.spec.algorithms import leaf_signatures
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import MOST_TRIES, STOCK_FRAGMENT_SIZE, Settings

TIMERS = ("retransmit_timeout", "retransmit_base", "retransmit_tries", "retransmit_limit")
TUNED = (*TIMERS, "half_open_timeout", "fragment_size", "max_packet")

MARGIN = 1.25
LEAST_TIMEOUT_MS = 1000
"""No shorter first timer is safe with cookies, since a storm's queues add this much."""
STORM_TERMINALS = 1000
"""How many share a link whose profile has a rate but no queue."""
SLOWER_PEER = 5
LEAST_PEER_MS = 20

_DEFAULT = Settings()
DEFAULT_TIMEOUT_MS = _DEFAULT.send_times_ms()[1]
_BASES = (1.2, 1.4, 1.8, 2.0)
_MOST_REPEATS_AHEAD = 2
# What is assumed of a link that the profile does not show: its queue holds 1.5 s of full packets.
_ASSUMED_QUEUE_MS, _FULL_PACKET_BYTES = 1500, 1500
_HALF_OPEN_S = (30, 45, 60, 90, 120, 180)
_TIMEOUT_STEP_MS = 10
_WORTH_A_CHANGE = 0.9
_NEGLIGIBLE_FAILURE = 1e-9
_MAX_PACKET_RESERVE = 1.2


def assumed_peer_ms(cell: Cell) -> float:
    """The longest that a peer takes to answer, on hardware slower than the catalogue's."""
    signatures = leaf_signatures(cell.suite, cell.settings)
    slowest = max(row.cpu_ms for row in (*cell.suite.key_exchanges, *signatures))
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


def _full_queues_ms(sent: list[messages.Message], path: Direction) -> float:
    """The longest that a packet waits on this path when many terminals share it."""
    packet_bytes = min(path.mtu, max(max(message.datagram_bytes) for message in sent))
    # Without a limit, a queue can hold a message of each terminal.
    unlimited_bytes = STORM_TERMINALS * max(message.ip_bytes for message in sent)
    return sum(
        8 * (hop.queue_packets * packet_bytes or unlimited_bytes) / hop.rate_kbit
        for hop in path.hops
        if hop.rate_kbit
    )


def storm_timeout_ms(exchanges: list[messages.Exchange], cell: Cell) -> float:
    """The shortest first timer that is as safe as strongSwan's when many connect at once.

    A gateway then asks for cookies, and a terminal that repeats IKE_SA_INIT while its cookie is
    under way can be refused; `causes.with_cookies` says how. So the timer must outlast that round
    trip through full queues: the profile's own, and at least the assumed one.
    """
    up, down = cell.profile.directions
    requests = [step.request for step in exchanges]
    own_ms = _full_queues_ms(requests, up) + _full_queues_ms([s.response for s in exchanges], down)
    # A queue counts packets, so it takes longer to pass when they are fuller.
    packet_bytes = max(request.ip_bytes / sum(request.ip_packets) for request in requests)
    assumed_ms = _ASSUMED_QUEUE_MS * min(1, packet_bytes / _FULL_PACKET_BYTES)
    # A cookie takes the gateway no key exchange and no signature.
    alone_ms = slowest_exchange_ms(exchanges[:1], cell, LEAST_PEER_MS)
    return min(DEFAULT_TIMEOUT_MS, math.ceil(alone_ms + max(own_ms, assumed_ms, LEAST_TIMEOUT_MS)))


def backs_off(settings: Settings) -> bool:
    """While the default repeats, it is at most two repeats ahead, and adds little to a queue."""
    own = settings.send_times_ms()[_MOST_REPEATS_AHEAD:-1]
    return all(map(operator.ge, own, _DEFAULT.send_times_ms()[:-1]))


@dataclass(frozen=True)
class Reach:
    """The links on which the timers repeat no request needlessly."""

    slowest_rate_kbit: int | None
    """Each way, for each terminal that is connecting; None if the round trip alone is too long."""
    round_trip_ms: float
    """The profile's longest, at which that rate holds."""
    most_queueing_ms: int
    """What queues may add to it before IKE_SA_INIT is repeated."""


def reach(cell: Cell, peer_ms: float) -> Reach:
    settings, (up, down) = cell.settings, cell.profile.directions
    steps = messages.exchanges(cell.suite, settings, cell.profile)

    def bits(message: messages.Message, path: Direction) -> int:
        sizes = message.datagram_bytes
        return 8 * sum(sum(ip_pieces(size, settings.ipv6, path.mtu)) for size in sizes)

    most_bits = max(bits(step.request, up) + bits(step.response, down) for step in steps)
    first_ms = settings.send_times_ms()[1]
    round_trip_ms = up.longest_delay_ms + down.longest_delay_ms
    spare_ms = first_ms - round_trip_ms - peer_ms
    return Reach(
        math.ceil(most_bits / spare_ms) if spare_ms > 0 else None,
        round(round_trip_ms, 3),
        max(0, round(first_ms - slowest_exchange_ms(steps[:1], cell, LEAST_PEER_MS))),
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
    # strongSwan's own timer may be as early, but it is what the user has without us.
    if (first_ms := settings.send_times_ms()[1]) < min(slowest_ms, DEFAULT_TIMEOUT_MS):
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


def has_default_timers(settings: Settings) -> bool:
    return settings.send_times_ms() == _DEFAULT.send_times_ms()


def storm_half_open_s(settings: Settings) -> int:
    """The shortest half_open_timeout with which other timers are as safe as the default's.

    On a congested link it is what fails terminals, and other repeats than the default's could be
    the less lucky ones. So the responder waits for all of them.
    """
    if has_default_timers(settings):
        return 0
    return min(math.ceil(outage_survived_ms(settings) / 1000), _HALF_OPEN_S[-1])


def with_default_timers(cell: Cell) -> Cell:
    return _changed(cell, **_DEFAULT.model_dump(include={*TIMERS, "half_open_timeout"}))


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


def _schedule(cell: Cell, timeout_s: float, base: float) -> Cell | None:
    """The fewest tries that outlast the default, and the lowest limit with which they still do."""
    given = cell.settings.model_dump(include=cell.settings.model_fields_set & set(TIMERS))

    def with_timers(tries: int, limit_s: int) -> Cell:
        values = dict(zip(TIMERS, (timeout_s, base, tries, limit_s), strict=True))
        return _changed(cell, **values | given)

    for tries in range(_DEFAULT.retransmit_tries, MOST_TRIES + 1):
        if _outlasts_default(with_timers(tries, 0).settings):
            first_s = math.ceil(given.get("retransmit_timeout", timeout_s))
            limited = (with_timers(tries, limit_s) for limit_s in itertools.count(first_s))
            return next(trial for trial in limited if _outlasts_default(trial.settings))
    return None


def _fastest_schedule(cell: Cell, timeout_ms: float) -> Cell | None:
    """With the smallest base that backs off enough."""
    steps = itertools.count(math.ceil(timeout_ms / _TIMEOUT_STEP_MS))
    # strongSwan cuts the product off, so that 2.01 s gives 2,009 ms.
    timeout_s = next(
        s for n in steps if int((s := n * _TIMEOUT_STEP_MS / 1000) * 1000) >= timeout_ms
    )
    found = [trial for base in _BASES if (trial := _schedule(cell, timeout_s, base))]
    # Only what the user gave can leave none that does.
    steepest = found[-1] if found else None
    return next((trial for trial in found if backs_off(trial.settings)), steepest)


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
        least_s = storm_half_open_s(cell.settings)
        trials = [_changed(cell, half_open_timeout=s) for s in _HALF_OPEN_S if s >= least_s]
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
        slowest_ms = slowest_exchange_ms(steps, sized, peer_ms)
        safe_ms = max(storm_timeout_ms(steps, sized), MARGIN * slowest_ms)
        if not (schedule := _fastest_schedule(sized, safe_ms)):
            return untouched
        changed = self._with_half_open(schedule, most_failure)
        timeout_given = "retransmit_timeout" in self._cell.settings.model_fields_set
        too_early = slowest_ms > DEFAULT_TIMEOUT_MS and not timeout_given
        if too_early or not _outlasts_default(sized.settings):
            return changed
        if changed.settings.half_open_timeout < storm_half_open_s(changed.settings):
            return untouched
        costs = zip(self._cost(changed), self._cost(untouched), strict=True)
        if any(new < _WORTH_A_CHANGE * old for new, old in costs):
            return min(changed, untouched, key=self._cost)
        return untouched


def tune(cell: Cell, peer_ms: float | None, packet_budget: int) -> tuple[Cell, Distribution]:
    """Settings that the user gave stay as they are. The distribution includes CPU time."""
    tuner = _Tuner(cell, packet_budget)
    tuned = tuner.tune(assumed_peer_ms(cell) if peer_ms is None else peer_ms)
    return tuned, tuner.time(tuned)


def dead_link_bytes(cell: Cell) -> int:
    """What the initiator sends before it gives up, if its largest request is never answered."""
    steps = messages.exchanges(cell.suite, cell.settings, cell.profile)
    return (1 + cell.settings.retransmit_tries) * max(step.request.ip_bytes for step in steps)
