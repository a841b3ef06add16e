"""What a suite protects against, and the policies that ask for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pqike.analysis.spec.algorithms import algorithms, runs_on_stock
from pqike.analysis.spec.catalogue import Algorithm
from pqike.analysis.spec.sets import SETS
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.suite import Suite
from pqike.errors import unknown

STANDINGS = ("standard", "selected", "candidate", "unknown", "superseded")


class Security(NamedTuple):
    """NIST levels; 0 where a quantum computer breaks it. Sorts from weak to strong."""

    overall: int
    key_exchange: int
    authenticated: bool
    """By post-quantum signatures."""

    def covers(self, other: "Security") -> bool:
        return all(own >= theirs for own, theirs in zip(self, other, strict=True))

    @property
    def label(self) -> str:
        if self.overall:
            return f"level {self.overall}"
        if self.key_exchange:
            return f"level {self.key_exchange} key exchange only"
        return "post-quantum signature only" if self.authenticated else "classical"


def security_of(suite: Suite, settings: Settings) -> Security:
    """The strongest key exchange counts, and the weakest signature of the chain."""
    key_exchange = max(row.nist_level for row in suite.key_exchanges)
    signers = algorithms(suite, settings)[len(suite.key_exchanges) :]
    authentication = min(row.nist_level for row in signers)
    return Security(min(key_exchange, authentication), key_exchange, authentication > 0)


def is_hybrid(suite: Suite) -> bool:
    return len({bool(row.nist_level) for row in suite.key_exchanges}) == 2


def standing_of(rows: Iterable[Algorithm]) -> int:
    """The least mature, as an index of STANDINGS."""
    return max(STANDINGS.index(row.standing) for row in rows)


@dataclass(frozen=True)
class Policy:
    name: str
    meaning: str
    admits: Callable[[Suite, Settings], bool]


def _is_sound(suite: Suite, settings: Settings) -> bool:
    rows = algorithms(suite, settings)
    sound = not any(row.flaw or row.standing == "superseded" for row in rows)
    return sound and security_of(suite, settings).key_exchange > 0


def _is_cnsa2(suite: Suite, settings: Settings) -> bool:
    signers = {row.name for row in algorithms(suite, settings)[len(suite.key_exchanges) :]}
    named = SETS["cnsa2"]
    return suite.name in named.suites and settings.cipher in named.ciphers and len(signers) == 1


def _levels(level: int) -> list[Policy]:
    return [
        Policy(
            f"nist-l{level}",
            f"Key exchange and signatures of NIST level {level} or more",
            lambda *cell: security_of(*cell).overall >= level,
        ),
        Policy(
            f"kem-l{level}",
            f"A key exchange of NIST level {level} or more, with any signature",
            lambda *cell: security_of(*cell).key_exchange >= level,
        ),
    ]


SOUND = Policy("sound", "Nothing superseded, flawed or classical-only; always applies", _is_sound)
ANY = Policy("any", "Lifts the policy sound", lambda *_: True)
POLICIES = {
    policy.name: policy
    for policy in (
        SOUND,
        Policy("cnsa2", "The set cnsa2, with AES-256-GCM", _is_cnsa2),
        *(policy for level in range(1, 6) for policy in _levels(level)),
        Policy("hybrid", "A classical and a post-quantum key exchange", lambda s, _: is_hybrid(s)),
        Policy(
            "pq-auth",
            "Post-quantum signatures throughout the chain",
            lambda *cell: security_of(*cell).authenticated,
        ),
        Policy(
            "standardised",
            "Only algorithms with a final standard",
            lambda *cell: standing_of(algorithms(*cell)) == 0,
        ),
        Policy("stock", "Runs on unpatched strongSwan 6.1.0", runs_on_stock),
        ANY,
    )
}
_NICKNAMES = {
    **dict.fromkeys(("standard", "standardized"), "standardised"),
    **dict.fromkeys(("cnsa2.0", "cnsa-2.0", "cnsa-2"), "cnsa2"),
    **{
        f"{word}{n}": f"nist-l{n}"
        for n in range(1, 6)
        for word in ("l", "level", "level-", "nist-")
    },
}


def parse_policies(texts: Sequence[str]) -> list[Policy]:
    words = ["-".join(w.lower().replace("_", " ").split()) for t in texts for w in t.split(",")]
    names = dict.fromkeys(_NICKNAMES.get(word, word) for word in words)
    for name in names:
        if name not in POLICIES:
            raise unknown("policy", name, POLICIES)
    return [POLICIES[name] for name in (names if ANY.name in names else {SOUND.name: None} | names)]
