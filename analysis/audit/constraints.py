"""The signature constraints of `auth`, as in `ike:rsa/pss-sha384-ecdsa-384` (auth_cfg.c)."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm

from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.certificate_files import Certificate

IKE_HASHES = frozenset(("sha256", "sha384", "sha512", "identity"))
"""Those that strongSwan announces in IKE_SA_INIT."""

_KEY_WORD = re.compile(r"(ike:)?(rsa|rsa/pss|ecdsa|ed25519|ed448|pubkey)")
_SHA2 = ("sha256", "sha384", "sha512")
_RSA_HASHES = ("md5", "sha1", "sha224", *_SHA2)
_HASHES_OF = {
    "rsa/pss": (*_RSA_HASHES, "sha3_224", "sha3_256", "sha3_384", "sha3_512", "identity"),
    "rsa": _RSA_HASHES,
    "ecdsa": ("sha1", *_SHA2),
    "ed25519": ("identity",),
    "ed448": ("identity",),
}
# The largest keys that sign with SHA-256, and with SHA-384, unless they are told otherwise.
_LARGEST_BITS = {"rsa": (3072, 7680), "ecdsa": (256, 384)}
_SIGNATURE_ARCS = {
    "1.2.840.113549.1.1.10": "rsa/pss",
    "1.2.840.113549.1.1.": "rsa",
    "1.2.840.10045.4.": "ecdsa",
    "1.3.101.112": "ed25519",
    "1.3.101.113": "ed448",
}


class Scheme(NamedTuple):
    key: str
    hash: str

    def __str__(self) -> str:
        return self.key if self.hash == "identity" else f"{self.key}-{self.hash}"


@dataclass
class Constraints:
    least_bits: list[tuple[str, int]] = field(default_factory=list)
    in_chain: list[Scheme] = field(default_factory=list)
    in_ike: list[Scheme] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    @property
    def hashes(self) -> frozenset[str]:
        """Those that an initiator with these constraints on its peer announces."""
        return IKE_HASHES.intersection(scheme.hash for scheme in self.in_ike) or IKE_HASHES

    def refuses_key(self, key: Signature) -> bool:
        """Any limit on one type of key shuts out the other type that has a size."""
        if not self.least_bits or key.pki_type not in _LARGEST_BITS:
            return False
        return not any(key.pki_type == k and key.pki_bits >= bits for k, bits in self.least_bits)


def _schemes(key: str, hash_name: str, rsa_pss: bool) -> list[Scheme]:
    keys = ["rsa", "ecdsa", "ed25519", "ed448"] if key == "pubkey" else [key]
    if rsa_pss and "rsa" in keys:
        keys.insert(0, "rsa/pss")
    return [Scheme(one, hash_name) for one in keys if hash_name in _HASHES_OF.get(one, ())]


def parse_constraints(text: str, rsa_pss: bool, chain_binds_ike: bool) -> Constraints:
    found, key, for_ike, size_may_follow = Constraints(), "", False, False
    for word in filter(None, text.split("-")):
        bits = re.match(r"0*([1-9]\d{0,8})", word) if size_may_follow else None
        size_may_follow = False
        if bits:
            found.least_bits.append((key.removesuffix("/pss"), int(bits[1])))
        elif named := _KEY_WORD.fullmatch(word):
            for_ike, key = bool(named[1]), named[2]
            size_may_follow = key.startswith(("rsa", "ecdsa"))
        elif schemes := _schemes(key, word, rsa_pss):
            (found.in_ike if for_ike else found.in_chain).extend(schemes)
        else:
            found.ignored.append(word)
    if chain_binds_ike and not found.in_ike:
        found.in_ike = found.in_chain
    return found


def ike_scheme(
    key: Signature, own: Constraints, peer_hashes: frozenset[str], rsa_pss: bool
) -> Scheme | None:
    """What a key signs AUTH with, as select_signature_schemes() in pubkey_authenticator.c."""
    kind = key.pki_type or key.name
    if own.in_ike:
        candidates = [s for s in own.in_ike if s.key.removesuffix("/pss") == kind]
    elif kind in _LARGEST_BITS:
        strong_enough = _SHA2[sum(key.pki_bits > bits for bits in _LARGEST_BITS[kind]) :]
        candidates = [Scheme(kind, name) for name in strong_enough]
        if kind == "rsa":
            padded = [Scheme("rsa/pss", name) for name in strong_enough if rsa_pss]
            candidates = [*padded, *candidates, Scheme(kind, "sha384"), Scheme(kind, "sha256")]
    else:
        candidates = [Scheme(kind, "identity")]
    return next((scheme for scheme in candidates if scheme.hash in peer_hashes), None)


def classic_scheme(key: Signature) -> Scheme | None:
    """The same without RFC 7427, where only RSA and the three NIST curves can sign."""
    if key.pki_type == "rsa":
        return Scheme("rsa", "sha1")
    hashes = {"ecdsa256": "sha256", "ecdsa384": "sha384", "ecdsa521": "sha512"}
    return Scheme("ecdsa", hashes[key.name]) if key.name in hashes else None


def signed_with(certificate: Certificate) -> Scheme:
    oid = certificate.parsed.signature_algorithm_oid.dotted_string
    key = next((name for arc, name in _SIGNATURE_ARCS.items() if oid.startswith(arc)), oid)
    try:
        hasher = certificate.parsed.signature_hash_algorithm
    except (UnsupportedAlgorithm, ValueError):
        hasher = None
    return Scheme(key, hasher.name.replace("-", "_") if hasher else "identity")
