"""The exact distribution of set-up time under independent loss.

It follows strongSwan's task_manager_v2.c:

- A request is repeated whole, on a fixed schedule, until its response is complete.
- Both sides keep the fragments that they have.
- Once the responder has answered, only request fragment 1 makes it answer again.
- The responder drops an SA whose IKE_AUTH request is not complete `half_open_timeout`
  after IKE_SA_INIT arrived. A later IKE_SA_INIT starts a new SA.

Rare outcomes are summed directly and never taken as 1 - p, so they keep their precision.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqike.analysis.link.definition import DOWNLINK, UPLINK, Profile
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.shape import Shape
from pqike.analysis.model.simulation import PACKET_BUDGET, simulate
from pqike.analysis.spec.settings import Settings

Floats = NDArray[np.float64]

_NEGLIGIBLE = 1e-24
MOST_TIMES = 3000
_POOL_WIDTH = 0.005


@dataclass(frozen=True)
class _Attempts:
    """One exchange. Attempt k is the k-th repetition of the request."""

    joint: Floats
    """[m, k]: the responder has the request at attempt m, the initiator the response at k."""
    failure: float
    round_trip_ms: float


def _fragment_loss(shape: Shape, direction: int, profile: Profile) -> Floats:
    """IP fragments of different attempts have different IDs, so all must arrive at once."""
    link = profile.directions[direction]
    counts = np.array([len(pieces) for pieces in shape.packets(direction, link.mtu)])
    loss = 1 - (1 - link.loss_pct / 100) ** counts
    return np.where((counts > 1) & link.drop_ip_fragments, 1.0, loss)


def _still_incomplete(loss: Floats, most_copies: int) -> Floats:
    """[j]: after j copies of a message, some fragment has never arrived."""
    copies = np.arange(most_copies + 1)[:, None]
    with np.errstate(divide="ignore"):
        incomplete: Floats = -np.expm1(np.log1p(-(loss**copies)).sum(axis=1))
    return incomplete


def _attempts(shape: Shape, profile: Profile, send_times: list[int]) -> _Attempts:
    round_trip = profile.uplink.delay_ms + profile.downlink.delay_ms
    count = sum(sent + round_trip < send_times[-1] for sent in send_times[:-1])
    request_loss = _fragment_loss(shape, UPLINK, profile)
    request_missing = _still_incomplete(request_loss, count)
    response_missing = _still_incomplete(_fragment_loss(shape, DOWNLINK, profile), count)

    # [d]: the response is incomplete before the first answer, and d - 1 attempts after it.
    unanswered, repeats = np.ones(count + 1), np.ones(1)
    for later in range(count):
        unanswered[later + 1] = repeats @ response_missing[1 : later + 2]
        repeats = np.convolve(repeats, [request_loss[0], 1 - request_loss[0]])

    joint, failure = np.zeros((count, count)), request_missing[count]
    for attempt, arrives in enumerate(-np.diff(request_missing)):
        joint[attempt, attempt:] = arrives * -np.diff(unanswered[: count - attempt + 1])
        failure += arrives * unanswered[count - attempt]
    return _Attempts(np.maximum(joint, 0), float(failure), round_trip)


def _sa_init_outcomes(
    shape: Shape, profile: Profile, send_times: Sequence[int], half_open_ms: int
) -> dict[int, dict[int, float]]:
    """{when the request that made the responder's SA was sent: {the answered one: probability}}."""
    arrives = 1 - float(_fragment_loss(shape, UPLINK, profile)[0])
    returns = 1 - float(_fragment_loss(shape, DOWNLINK, profile)[0])
    outcomes: dict[int, dict[int, float]] = defaultdict(dict)
    no_sa, waiting = 1.0, dict[int, float]()
    for sent in send_times:
        no_sa += sum(waiting.pop(made) for made in list(waiting) if sent - made >= half_open_ms)
        answered = {made: share * arrives for made, share in waiting.items()}
        answered[sent], no_sa = no_sa * arrives, no_sa * (1 - arrives)
        for made, share in answered.items():
            outcomes[made][sent] = share * returns
            waiting[made] = waiting.get(made, 0) * (1 - arrives) + share * (1 - returns)
    return outcomes


def _merge(times: Floats, shares: Floats) -> tuple[Floats, Floats]:
    kept = shares > _NEGLIGIBLE
    times, shares = times[kept], shares[kept]
    distinct, positions = np.unique(times, return_inverse=True)
    if len(distinct) <= MOST_TIMES:
        return distinct, np.bincount(positions, shares, len(distinct)).astype(np.float64)
    # Neighbouring times are pooled at their mean, which keeps the mean exact.
    _, pools = np.unique((np.log1p(times) / _POOL_WIDTH).astype(int), return_inverse=True)
    pooled = np.bincount(pools, shares).astype(np.float64)
    return np.bincount(pools, shares * times) / pooled, pooled


def has_exact_model(profile: Profile) -> bool:
    return all(
        path.steady_delay and path.independent_loss and not path.has("jitter_ms", "duplicate_pct")
        for path in profile.directions
    )


def setup_time(
    shapes: Sequence[Shape],
    profile: Profile,
    settings: Settings,
    packet_budget: int = PACKET_BUDGET,
) -> Distribution:
    """The first shape is IKE_SA_INIT, and the last one completes the SA. CPU time is left out."""
    if has_exact_model(profile):
        return _exact(shapes, profile, settings)
    return simulate(shapes, profile, settings, packet_budget)


def _mean_bytes(shape: Shape, step: _Attempts, profile: Profile) -> float:
    """An exchange that fails is left out, and so are repeats sent while the answer is under way."""
    request, response = (
        sum(map(sum, shape.packets(way, path.mtu))) for way, path in enumerate(profile.directions)
    )
    arrived, answered = np.indices(step.joint.shape)
    triggers = 1 - _fragment_loss(shape, UPLINK, profile)[0]
    # The last repeat was answered, and each one between at most when its first fragment arrived.
    responses = 1 + (answered > arrived) * (1 + triggers * (answered - arrived - 1))
    sent = (answered + 1) * request + responses * response
    return float((step.joint * sent).sum() / step.joint.sum()) if step.joint.any() else math.inf


def _exact(shapes: Sequence[Shape], profile: Profile, settings: Settings) -> Distribution:
    send_times, half_open_ms = settings.send_times_ms(), settings.half_open_timeout * 1000
    sa_init, *later = steps = [_attempts(shape, profile, send_times) for shape in shapes]
    schedule = np.array(send_times, dtype=np.float64)
    outcomes = _sa_init_outcomes(shapes[0], profile, send_times[: len(sa_init.joint)], half_open_ms)

    failure, endings = sa_init.failure, [(np.zeros(0), np.zeros(0))]
    for made, answered in outcomes.items():
        waits, shares = np.array(list(answered), np.float64), np.array(list(answered.values()))
        latest = made + half_open_ms - sa_init.round_trip_ms
        for step in later:
            sends = schedule[: len(step.joint)]
            # How many attempts still find the responder's SA alive, after each wait so far.
            in_time = np.searchsorted(sends, latest - waits)
            nothing = np.zeros((1, len(sends)))
            succeeds = np.vstack([nothing, step.joint.cumsum(axis=0)])
            too_late = np.append(step.joint.sum(axis=1)[::-1].cumsum()[::-1], 0)
            failure += float(shares @ (too_late[in_time] + step.failure))
            waits, shares = _merge(
                (waits[:, None] + sends).ravel(), (shares[:, None] * succeeds[in_time]).ravel()
            )
            latest -= step.round_trip_ms
        endings.append((waits, shares))
    waits, shares = _merge(*map(np.concatenate, zip(*endings, strict=True)))

    return Distribution(
        times_ms=waits + sum(step.round_trip_ms for step in steps),
        shares=shares,
        failure=min(failure, 1.0),
        retransmit=_retransmit_probability(shapes, steps, profile, settings),
        mean_bytes=sum(_mean_bytes(*pair, profile) for pair in zip(shapes, steps, strict=True)),
    )


def _retransmit_probability(
    shapes: Sequence[Shape], steps: Sequence[_Attempts], profile: Profile, settings: Settings
) -> float:
    if not settings.retransmit_tries:
        return 0.0
    slowest = max(step.round_trip_ms for step in steps)
    until_last_request = sum(step.round_trip_ms for step in steps[:-1])
    if (
        slowest >= settings.send_times_ms()[1]
        or until_last_request >= settings.half_open_timeout * 1000
    ):
        return 1.0
    losses = [_fragment_loss(shape, UPLINK, profile) for shape in shapes]
    losses += [_fragment_loss(shape, DOWNLINK, profile) for shape in shapes]
    return math.fabs(_still_incomplete(np.concatenate(losses), 1)[1])
