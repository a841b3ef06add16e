"""Searches the catalogue by the model, and ranks what meets the requirements."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pqike.analysis.decision import gate, tuning
from pqike.analysis.decision.security import (
    STANDINGS,
    Policy,
    Security,
    is_hybrid,
    security_of,
    standing_of,
)
from pqike.analysis.model import messages
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.prediction import cpu_ms, for_each, unsupported
from pqike.analysis.spec.algorithms import cryptography_of, faults, is_sound
from pqike.analysis.spec.catalogue import KEY_EXCHANGES, SIGNATURES
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.requirement import Requirement
from pqike.analysis.spec.sets import SETS
from pqike.errors import InputError

PACKET_BUDGET = 20_000
LEAST_SAMPLE, MOST_SAMPLE = 500, 20_000

_AS_FAST = 1.15
"""A mean of 500 handshakes under loss is uncertain by this much."""
_CPU_STEP_MS = 5


def every_key_exchange() -> list[str]:
    """Each KEM after X25519 and alone, those of CNSA 2.0, and the classical baseline."""
    kems = [row.name for row in KEY_EXCHANGES.values() if row.nist_level]
    cnsa2 = [suite.partition("/")[0] for suite in SETS["cnsa2"].suites]
    return list(dict.fromkeys([*(f"x25519+{kem}" for kem in kems), *kems, *cnsa2, "x25519"]))


def every_signature() -> list[str]:
    return [row.name for row in SIGNATURES.values() if row.has_keys]


@dataclass(frozen=True)
class Merits:
    """What can be said of a suite without the model of time."""

    cell: Cell

    @cached_property
    def _steps(self) -> list[messages.Exchange]:
        return messages.exchanges(self.cell.suite, self.cell.settings, self.cell.profile)

    @cached_property
    def security(self) -> Security:
        return security_of(self.cell.suite, self.cell.settings)

    @cached_property
    def reservations(self) -> tuple[int, bool, bool]:
        """Immaturity, reliance on IP fragments, and lack of a hybrid; in order of weight."""
        suite = self.cell.suite
        return (
            standing_of(cryptography_of(suite, self.cell.settings)),
            any(step.ip_fragmented for step in self._steps),
            not is_hybrid(suite),
        )

    @cached_property
    def bytes(self) -> int:
        return sum(step.request.ip_bytes + step.response.ip_bytes for step in self._steps)

    @cached_property
    def drawbacks(self) -> tuple[float, ...]:
        return (
            *(-level for level in self.security),
            *self.reservations,
            len(self._steps),
            sum(step.packets for step in self._steps),
            self.bytes,
            cpu_ms(self.cell.suite) // _CPU_STEP_MS,
        )


@dataclass(frozen=True, eq=False)
class Candidate:
    merits: Merits
    time: Distribution
    """Predicted, with the catalogue's CPU times."""
    timers: str

    @property
    def cell(self) -> Cell:
        return self.merits.cell

    @property
    def mean_ms(self) -> float:
        return math.inf if self.time.mean_ms is None else self.time.mean_ms

    def overshoot(self, requirements: Iterable[Requirement]) -> float:
        """The worst ratio of a predicted figure to its limit."""
        ratios = [gate.predicted_value(r, self.time) / r.limit for r in requirements]
        return max(ratios, default=0) if self.time.failure < 1 else math.inf


def _unbeaten(cells: Sequence[Cell]) -> list[Cell]:
    """Without each suite that another equals or beats in every respect."""
    kept: list[tuple[Cell, Merits]] = []
    sized = ((cell, Merits(tuning.fit_sizes(cell))) for cell in cells)
    for cell, merits in sorted(sized, key=lambda pair: pair[1].drawbacks):
        if not any(all(map(operator.le, other.drawbacks, merits.drawbacks)) for _, other in kept):
            kept.append((cell, merits))
    return [cell for cell, _ in kept]


def admitted(cells: Sequence[Cell], policies: Sequence[Policy]) -> list[Cell]:
    """Whatever the policies, nothing flawed or outdated is admitted."""
    possible = [cell for cell in cells if not unsupported(cell.suite, cell.settings)]
    left = [cell for cell in possible if is_sound(cell.suite, cell.settings)]
    if possible and not left:
        rows = cryptography_of(possible[0].suite, possible[0].settings)
        row = next(filter(faults, rows))
        raise NothingAdmitted(
            f"no suite meets the policy {' and '.join(p.name for p in policies)}, since none "
            f"admits what is flawed or outdated ({row.name}: {'; '.join(faults(row))})"
        )
    for position, policy in enumerate(policies):
        if not (kept := [cell for cell in left if policy.admits(cell.suite, cell.settings)]):
            earlier = " and ".join(p.name for p in policies[:position])
            subject = f"no suite that meets {earlier} also" if earlier else "no suite"
            raise NothingAdmitted(
                f"{subject} meets the policy {policy.name} ({policy.meaning}){_closest(left)}"
            )
        left = kept
    return left


def _closest(cells: Sequence[Cell]) -> str:
    best = max(map(Merits, cells), key=lambda m: (m.security, -m.bytes), default=None)
    if not best:
        return ""
    cell = best.cell
    return f"; the closest is {cell.suite.name} with {cell.settings.cipher} ({best.security.label})"


class NothingAdmitted(InputError):
    exit_status = 1


def _candidates(peer_ms: float | None, cell: Cell) -> list[Candidate]:
    sized = tuning.fit_sizes(cell)
    tuned, time = tuning.tune(cell, peer_ms, PACKET_BUDGET)
    given = "as set" if cell.settings.model_fields_set & set(tuning.TIMERS) else "default"
    if tuned.settings.send_times_ms() == cell.settings.send_times_ms():
        return [Candidate(Merits(tuned), time, given)]
    untuned = tuning.predicted_time(sized, PACKET_BUDGET)
    return [Candidate(Merits(tuned), time, "tuned"), Candidate(Merits(sized), untuned, given)]


def search(cells: Sequence[Cell], peer_ms: float | None) -> list[Candidate]:
    """Each suite worth a look, with the timers as given and, where that differs, tuned."""
    found = for_each(partial(_candidates, peer_ms), _unbeaten(cells))
    return [candidate for candidates in found for candidate in candidates]


def ranked(candidates: Sequence[Candidate], requirements: Sequence[Requirement]) -> list[Candidate]:
    """Those that qualify, one for each suite: by reservations, then speed, then security."""
    by_suite: dict[str, Candidate] = {}
    for candidate in candidates:
        if candidate.overshoot(requirements) < 1:
            by_suite.setdefault(candidate.cell.suite.name, candidate)
    left, order = list(by_suite.values()), []
    while left:
        first = min(left, key=lambda c: (c.merits.reservations, c.mean_ms))
        peers = (
            c
            for c in left
            if c.merits.reservations == first.merits.reservations
            and c.mean_ms <= first.mean_ms * _AS_FAST
        )
        order.append(max(peers, key=lambda c: (c.merits.security, -c.merits.bytes)))
        left.remove(order[-1])
    return order


def finalists(order: Sequence[Candidate]) -> list[Candidate]:
    """The leaders, and the fastest and the strongest of all that qualify."""
    extremes = [
        min(order, key=lambda c: c.mean_ms),
        max(order, key=lambda c: c.merits.security),
    ]
    return [c for place, c in enumerate(order) if place < 2 or c in extremes]


def sample_size(chosen: Sequence[Candidate], requirements: Sequence[Requirement]) -> int:
    """Enough for the leader, and for each runner-up that an affordable sample can confirm."""

    def needed(candidate: Candidate) -> float:
        step_ms = candidate.cell.settings.send_times_ms()[1]
        sizes = (gate.planned_sample(r, candidate.time, step_ms) for r in requirements)
        return max((size or math.inf for size in sizes), default=0)

    leader, *others = map(needed, chosen)
    most = max(LEAST_SAMPLE, min(leader, MOST_SAMPLE), *(n for n in others if n <= MOST_SAMPLE))
    return math.ceil(most / 100) * 100


def pareto_front(candidates: Sequence[Candidate]) -> list[Candidate]:
    """No other candidate is as secure, as fast and as small, and better in one of them."""

    def costs(c: Candidate) -> tuple[float, ...]:
        return *(-level for level in c.merits.security), c.mean_ms, c.merits.bytes

    working = sorted((c for c in candidates if c.time.failure < 1), key=costs)
    front: list[Candidate] = []
    for c in working:
        if not any(all(map(operator.le, costs(f), costs(c))) for f in front):
            front.append(c)
    return front[::-1]


def against(candidate: Candidate, choice: Candidate) -> str:
    """What a runner-up offers, and why it is not the choice."""
    own, chosen = candidate.merits, choice.merits
    offers = []
    if candidate.mean_ms * _AS_FAST < choice.mean_ms:
        offers.append("faster")
    if own.security > chosen.security:
        offers.append("stronger")
    reservations = (
        f"no NIST or IETF standard ({STANDINGS[own.reservations[0]]})",
        "needs IP fragments",
        "not a hybrid",
    )
    compared = zip(reservations, own.reservations, chosen.reservations, strict=True)
    faults = [reason for reason, has, other in compared if has > other]
    if candidate.mean_ms > choice.mean_ms * _AS_FAST:
        faults.append(f"{candidate.mean_ms / choice.mean_ms - 1:.0%} slower on average")
    if own.security < chosen.security:
        faults.append("weaker")
    return ", but ".join(filter(None, (" and ".join(offers), ", ".join(faults) or "larger")))


def with_cipher(cell: Cell, policies: Sequence[Policy]) -> Cell:
    """A policy named after a set also brings the set's cipher, unless the user chose one."""
    ciphers = [c for policy in policies if policy.name in SETS for c in SETS[policy.name].ciphers]
    if not ciphers or "cipher" in cell.settings.model_fields_set:
        return cell
    return replace(cell, settings=cell.settings.model_copy(update={"cipher": ciphers[0]}))
