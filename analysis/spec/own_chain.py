"""The user's own certificates, from a folder: which is which, and whether they can work."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.certificate_files import Certificate
from pqike.analysis.spec.certificate_folder import read_folder
from pqike.analysis.spec.chain import MOST_CAS, PEERS, ChainShape, PeerShape
from pqike.analysis.spec.private_keys import PrivateKey
from pqike.errors import InputError

_ROLE_WORDS = ("initiator|client|terminal", "responder|server|gateway")


@dataclass(frozen=True)
class OwnChain:
    label: str
    paths: dict[str, tuple[Certificate, ...]]
    """For each peer, from its leaf to its root."""
    keys: dict[str, PrivateKey]
    """The leaves' keys; empty unless both are there, and the chain must then be reissued."""

    @property
    def signature(self) -> Signature:
        return self.paths[PEERS[0]][0].algorithm

    def shape(self) -> ChainShape:
        everything = b"".join(c.encoded for path in self.paths.values() for c in path)
        fingerprint = hashlib.sha256(everything).hexdigest()[:16]
        peers = {role: _peer_shape(path) for role, path in self.paths.items()}
        schemes = tuple(ca.algorithm.name for path in self.paths.values() for ca in path[1:])
        return ChainShape(label=self.label, fingerprint=fingerprint, ca_schemes=schemes, **peers)

    def __str__(self) -> str:
        peers = (f"{role} {' < '.join(c.file for c in path)}" for role, path in self.paths.items())
        keys = "with their keys" if self.keys else "reissued with new keys, at the same sizes"
        return f"{'; '.join(peers)}; {keys}"


def _peer_shape(path: Sequence[Certificate]) -> PeerShape:
    """The identity is the first DNS name, or else the subject. In hex it is safe in any file."""
    leaf = path[0]
    alternatives = (
        e.value for e in leaf.parsed.extensions if isinstance(e.value, x509.SubjectAlternativeName)
    )
    hosts = [name for names in alternatives for name in names.get_values_for_type(x509.DNSName)]
    hosts = [name for name in hosts if "*" not in name]
    kind, identity = ("fqdn", hosts[0].encode()) if hosts else ("asn1dn", der.subject(leaf.encoded))
    return PeerShape(
        identity=f"{kind}:#{identity.hex()}",
        identity_bytes=len(identity),
        certificate_bytes=tuple(len(certificate.encoded) for certificate in path[:-1]),
    )


def _choose_leaves(certificates: Sequence[Certificate]) -> list[Certificate]:
    issuers = {certificate.parsed.issuer for certificate in certificates}
    childless = [c for c in certificates if c.parsed.subject not in issuers]
    # `openssl req -x509` marks even a leaf as a CA, unless it is told otherwise.
    leaves = [c for c in childless if not c.is_ca] or childless
    if not 1 <= len(leaves) <= 2:
        found = ", ".join(leaf.file for leaf in leaves) or "none"
        raise InputError(
            f"it must hold one or two leaf certificates that a CA issued; found {found}"
        )

    def towards_responder(leaf: Certificate) -> int:
        initiator, responder = (bool(re.search(words, str(leaf).lower())) for words in _ROLE_WORDS)
        return responder - initiator

    leaves.sort(key=towards_responder)
    return [leaves[0], leaves[-1]]


def _path_to_root(
    leaf: Certificate, certificates: Sequence[Certificate]
) -> tuple[Certificate, ...]:
    path = [leaf]
    while not (current := path[-1]).is_root:
        named = [c for c in certificates if c.parsed.subject == current.parsed.issuer]
        if not named:
            raise InputError(
                f"the issuer of {current}, {current.parsed.issuer.rfc4514_string()!r}, is missing; "
                "add that intermediate or root"
            )
        # Of a CA that was renewed or cross-signed, take a root first, and then the newest.
        named.sort(key=lambda c: (c.is_root, c.parsed.not_valid_after_utc), reverse=True)
        issuer = next((candidate for candidate in named if candidate.signed(current)), None)
        if not issuer:
            raise InputError(f"{current} was not signed by the key of {named[0]}")
        if not issuer.is_ca:
            raise InputError(f"{issuer} issued {current.file}, but is not marked as a CA")
        if len(path) > MOST_CAS:
            raise InputError(f"the chain of {leaf} has more than {MOST_CAS} CAs, or a loop")
        path.append(issuer)
    return tuple(path)


def check_usable(certificate: Certificate) -> None:
    now, parsed = datetime.now(UTC), certificate.parsed
    if parsed.not_valid_after_utc < now:
        raise InputError(f"{certificate} expired on {parsed.not_valid_after_utc:%Y-%m-%d}")
    if parsed.not_valid_before_utc > now:
        raise InputError(
            f"{certificate} is not valid until {parsed.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
        )


def _assemble(folder: Path) -> OwnChain:
    found = read_folder(folder)
    certificates = list({c.encoded: c for c in reversed(found.certificates)}.values())[::-1]
    keys = found.keys
    leaves = _choose_leaves(certificates)
    paths = {
        role: _path_to_root(leaf, certificates) for role, leaf in zip(PEERS, leaves, strict=True)
    }
    for path in paths.values():
        for certificate in path:
            check_usable(certificate)
    if leaves[0].algorithm != leaves[1].algorithm:
        raise InputError(
            f"{leaves[0].file} is {leaves[0].algorithm.name} and {leaves[1].file} is "
            f"{leaves[1].algorithm.name}, but a suite has one signature scheme"
        )
    for key in keys:
        if not any(map(key.belongs_to, certificates)):
            raise InputError(f"the key in {key.file} does not match any of the certificates")
    owned = {role: key for role, path in paths.items() for key in keys if key.belongs_to(path[0])}
    label = re.sub(r"[^\w.+-]", "_", folder.resolve().name)[:40]
    return OwnChain(label, paths, owned if len(owned) == len(PEERS) else {})


def load_own_chain(folder: Path) -> OwnChain:
    try:
        return _assemble(folder)
    except OSError as error:
        raise InputError(f"certificates {error.filename}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"certificates {folder}: {error}") from None
