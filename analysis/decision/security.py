"""What a suite protects against, and the policies that ask for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pqike.analysis.spec.algorithms import cryptography_of, runs_on_stock, signers
from pqike.analysis.spec.catalogue import Algorithm, Cipher
from pqike.analysis.spec.sets import SETS
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.suite import Suite
from pqike.errors import unknown

STANDINGS = ("standard", "selected", "iso", "unknown", "unselected", "superseded")
"""From the most mature. The algorithms of `iso` have no standard from NIST or the IETF."""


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
    """The strongest key exchange counts, and the weakest signature of the chain.

    The keys that are exchanged are no harder to find than the cipher's own.
    """
    strongest = max(row.nist_level for row in suite.key_exchanges)
    key_exchange = min(strongest, settings.cipher_row.nist_level)
    authentication = min(row.nist_level for row in signers(suite, settings))
    return Security(min(key_exchange, authentication), key_exchange, authentication > 0)


def is_hybrid(suite: Suite) -> bool:
    return len({bool(row.nist_level) for row in suite.key_exchanges}) == 2


def standing_of(rows: Iterable[Algorithm | Cipher]) -> int:
    """The least mature, as an index of STANDINGS."""
    return max(STANDINGS.index(row.standing) for row in rows)


@dataclass(frozen=True)
class Policy:
    name: str
    meaning: str
    admits: Callable[[Suite, Settings], bool]


def _is_cnsa2(suite: Suite, settings: Settings) -> bool:
    """The set's order counts: ML-KEM-1024 must be the additional key exchange."""
    named = SETS["cnsa2"]
    one_scheme = set(signers(suite, settings)) == {suite.signature}
    return suite.name in named.suites and settings.cipher in named.ciphers and one_scheme


def _levels(level: int) -> list[Policy]:
    return [
        Policy(
            f"nist-l{level}",
            f"Key exchange, signatures and cipher of NIST level {level} or more",
            lambda *cell: security_of(*cell).overall >= level,
        ),
        Policy(
            f"kem-l{level}",
            f"Key exchange and cipher of NIST level {level} or more, with any signature",
            lambda *cell: security_of(*cell).key_exchange >= level,
        ),
    ]


SOUND = Policy(
    "sound",
    "A post-quantum key exchange; applies unless any is given",
    lambda *cell: security_of(*cell).key_exchange > 0,
)
ANY = Policy("any", "Classical key exchanges too, but still nothing flawed", lambda *_: True)
POLICIES = {
    policy.name: policy
    for policy in (
        SOUND,
        Policy(
            "cnsa2",
            "ECP-384 or MODP-3072/4096, then ML-KEM-1024; ML-DSA-87; AES-256-GCM (unconfirmed)",
            _is_cnsa2,
        ),
        *(policy for level in range(1, 6) for policy in _levels(level)),
        Policy("hybrid", "A classical and a post-quantum key exchange", lambda s, _: is_hybrid(s)),
        Policy(
            "pq-auth",
            "Post-quantum signatures throughout the chain",
            lambda *cell: security_of(*cell).authenticated,
        ),
        Policy(
            "standardised",
            "Only algorithms and ciphers with a final standard from NIST or the IETF",
            lambda *cell: standing_of(cryptography_of(*cell)) == 0,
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
