"""Named sets of suites."""

from collections.abc import Iterable
from dataclasses import dataclass

from pqike.analysis.spec.catalogue import KEY_EXCHANGES, SIGNATURES, Algorithm


@dataclass(frozen=True)
class SuiteSet:
    meaning: str
    suites: tuple[str, ...]
    ciphers: tuple[str, ...] = ()
    """Crossed with the suites, unless the user sets the cipher."""


def _category(row: Algorithm) -> int:
    """NIST's levels 2 and 4 count with 1 and 3."""
    return row.nist_level - 1 + row.nist_level % 2


def _level_matched(kems: Iterable[str], signatures: Iterable[str]) -> tuple[str, ...]:
    signatures = list(signatures)
    return tuple(
        f"x25519+{kem}/{signature}"
        for kem in kems
        for signature in signatures
        if _category(KEY_EXCHANGES[kem]) == _category(SIGNATURES[signature])
    )


def _nist_level(level: int) -> SuiteSet:
    def current(rows: Iterable[Algorithm]) -> list[str]:
        return [
            r.name
            for r in rows
            if r.liboqs and r.standing != "superseded" and _category(r) == level
        ]

    return SuiteSet(
        f"Each KEM with each signature of NIST level {level}, after X25519; nothing superseded",
        _level_matched(current(KEY_EXCHANGES.values()), current(SIGNATURES.values())),
    )


_DEFAULT = """
    x25519/ed25519 x25519/ecdsa384 x25519/rsa2048 x25519/mldsa44 x25519/mldsa65 x25519/mldsa87
    x25519/falcon512 x25519/falcon1024
    x25519+mlkem512/rsa2048 x25519+mlkem768/rsa2048 x25519+mlkem1024/rsa2048
    x25519+mlkem768/mldsa65 x25519+mlkem768/falcon512
    x25519+mlkem1024/mldsa87 x25519+mlkem1024/falcon1024
"""
_MAV_KEMS = """
    mlkem512 mlkem768 mlkem1024 hqc128 hqc192 hqc256 mceliece348864 mceliece460896 mceliece8192128
"""
_MAV_SIGNATURES = "mldsa44 mldsa65 mldsa87 falcon512 falcon1024 sphincs128s sphincs192s sphincs256s"

SETS = {
    "default": SuiteSet("Classical, ML-KEM, ML-DSA and Falcon", tuple(_DEFAULT.split())),
    "cnsa2": SuiteSet(
        "ML-KEM-1024, ML-DSA-87 and AES-256-GCM, after a CNSA 1.0 exchange",
        tuple(f"{first}+mlkem1024/mldsa87" for first in ("ecp384", "modp3072", "modp4096")),
        ("aes256gcm16",),
    ),
    **{f"nist-l{level}": _nist_level(level) for level in (1, 3, 5)},
    "pqc-mav": SuiteSet(
        "The level-matched suites of Güneysu's PQC-MAV report, after X25519",
        _level_matched(_MAV_KEMS.split(), _MAV_SIGNATURES.split()),
        ("aes256gcm16", "chacha20poly1305", "ascon128a"),
    ),
}


def find_set(text: str) -> SuiteSet | None:
    return SETS.get(text.strip().lower())
