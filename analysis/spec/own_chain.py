"""The user's own certificates, from a folder: which is which, and whether they can work."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.certificate_files import Certificate
from pqike.analysis.spec.certificate_folder import Folder, read_folder
from pqike.analysis.spec.chain import MOST_CAS, PEERS, ChainShape, PeerShape
from pqike.analysis.spec.private_keys import PrivateKey
from pqike.analysis.spec.signatures import RSA_PSS_KEY, with_hash, with_pss
from pqike.errors import InputError

_ROLE_WORDS = ("client|terminal|initiator", "server|gateway|responder")
_ROLE_USAGES = (ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH)


@dataclass(frozen=True)
class OwnChain:
    label: str
    paths: dict[str, tuple[Certificate, ...]]
    """For each peer, from its leaf to its root. A self-signed leaf is both."""
    keys: dict[str, PrivateKey]
    """The leaves' keys; empty unless both are there, and the chain must then be reissued."""
    remarks: tuple[str, ...] = ()
    """On the files that were passed over."""

    @property
    def signature(self) -> Signature:
        """The initiator's. A key that is marked for RSA-PSS may sign in no other way."""
        leaves = [path[0] for path in self.paths.values()]
        pss_only = any(leaf.key_oid == RSA_PSS_KEY for leaf in leaves)
        return with_pss(leaves[0].algorithm) if pss_only else leaves[0].algorithm

    def obstacles(self) -> tuple[str, ...]:
        """Why the chain can be sized, but not measured."""
        certificates = dict.fromkeys(c for path in self.paths.values() for c in path)
        reasons = []
        for certificate in certificates:
            try:
                check_usable(certificate)
            except InputError as error:
                reasons.append(str(error))
        lacking = {c.algorithm.title: c for c in reversed(certificates) if not c.algorithm.runnable}
        reasons += [f"the daemon lacks {title}, which {c} has" for title, c in lacking.items()]
        return tuple(reasons)

    def shape(self) -> ChainShape:
        everything = b"".join(c.encoded for path in self.paths.values() for c in path)
        initiator, responder = (self.paths[role] for role in PEERS)
        differs = responder[0].algorithm != initiator[0].algorithm
        return ChainShape(
            initiator=_peer_shape(initiator),
            responder=_peer_shape(responder),
            label=self.label,
            fingerprint=hashlib.sha256(everything).hexdigest()[:16],
            ca_schemes=(*_ca_schemes(initiator), *_ca_schemes(responder)),
            responder_signature=responder[0].algorithm if differs else None,
            obstacles=self.obstacles(),
        )

    def __str__(self) -> str:
        peers = (f"{role} {_path_text(path)}" for role, path in self.paths.items())
        keys = "with their keys" if self.keys else "reissued with new keys, at the same sizes"
        use = "sized from their bytes" if self.obstacles() else keys
        return "; ".join([*peers, use, *self.remarks])


def _path_text(path: Sequence[Certificate]) -> str:
    """A certificate that shares its file with others goes by its subject too."""
    if len(path) == 1:
        return f"{path[0].file}, self-signed"
    files = [certificate.file for certificate in path]
    return " < ".join(str(c) if files.count(c.file) > 1 else c.file for c in path)


def _ca_schemes(path: Sequence[Certificate]) -> list[str]:
    """What each CA signed with. A root's signature on itself protects nothing, and is left out."""
    return [with_hash(ca.algorithm, issued.broken_hash).name for issued, ca in pairwise(path)]


def _peer_shape(path: Sequence[Certificate]) -> PeerShape:
    """The identity is the first DNS name, or else the subject. In hex it is safe in any file."""
    leaf = path[0]
    names = leaf.extension(x509.SubjectAlternativeName)
    hosts = names.get_values_for_type(x509.DNSName) if names else []
    hosts = [name for name in hosts if "*" not in name]
    kind, identity = ("fqdn", hosts[0].encode()) if hosts else ("asn1dn", der.subject(leaf.encoded))
    return PeerShape(
        identity=f"{kind}:#{identity.hex()}",
        identity_bytes=len(identity),
        certificate_bytes=tuple(len(certificate.encoded) for certificate in path[:-1] or path),
        self_signed=len(path) == 1,
    )


def _find_leaves(certificates: Sequence[Certificate]) -> list[Certificate]:
    issuers = {c.parsed.issuer for c in certificates if not c.is_root}
    namesakes = [c for c in certificates if c.parsed.subject == c.parsed.issuer and not c.is_root]
    childless = [c for c in certificates if c.parsed.subject not in issuers or c in namesakes]
    issued = [c for c in childless if not c.is_root]
    alone = [c for c in childless if c.is_root]
    # `openssl req -x509` marks even a leaf as a CA, unless it is told otherwise.
    plain = [c for c in childless if not c.is_ca]
    if issued:
        issued = [c for c in issued if not c.is_ca] or issued
        # One end may have a CA's certificate, and the other a self-signed one.
        return plain if len(issued) == 1 and len(plain) == 2 else issued
    named = [c for c in alone if not c.is_ca or c.extension(x509.SubjectAlternativeName)]
    return named if plain else alone


def _towards_responder(leaf: Certificate) -> tuple[int, int, int]:
    """A role in the file's name counts most, then the extended key usage, then any telling word."""
    usages = list(leaf.extension(x509.ExtendedKeyUsage) or [])
    named = [role in leaf.file.lower() for role in PEERS]
    meant = [usage in usages for usage in _ROLE_USAGES]
    hinted = [bool(re.search(words, str(leaf).lower())) for words in _ROLE_WORDS]
    return named[1] - named[0], meant[1] - meant[0], hinted[1] - hinted[0]


def _choose_leaves(certificates: Sequence[Certificate]) -> list[Certificate]:
    leaves = _find_leaves(certificates)
    if not 1 <= len(leaves) <= 2:
        found = ", ".join(leaf.file for leaf in leaves) or "none"
        raise InputError(f"it must hold one or two leaf certificates; found {found}")
    leaves.sort(key=_towards_responder)
    return [leaves[0], leaves[-1]]


def _path_to_root(
    leaf: Certificate, certificates: Sequence[Certificate]
) -> tuple[Certificate, ...]:
    path = [leaf]
    while not (current := path[-1]).is_root:
        named = [c for c in certificates if c.parsed.subject == current.parsed.issuer]
        named = [c for c in named if c != current]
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


def _assemble(label: str, found: Folder) -> OwnChain:
    certificates = list({c.encoded: c for c in reversed(found.certificates)}.values())[::-1]
    if found.locked and len(_find_leaves(certificates)) < 2:
        raise InputError(found.locked[0])
    leaves = dict(zip(PEERS, _choose_leaves(certificates), strict=True))
    try:
        paths = {role: _path_to_root(leaf, certificates) for role, leaf in leaves.items()}
    except InputError as error:
        raise InputError("; ".join([str(error), *found.locked])) from None
    for key in found.keys:
        if key.is_understood and not any(map(key.belongs_to, certificates)):
            raise InputError(f"the key in {key.file} does not match any of the certificates")
    owned = {role: k for role, leaf in leaves.items() for k in found.keys if k.belongs_to(leaf)}
    remarks = [f"{file} holds an encrypted key, which is not used" for file in found.encrypted_keys]
    return OwnChain(
        label, paths, owned if len(owned) == len(PEERS) else {}, (*remarks, *found.locked)
    )


def load_own_chain(folder: Path) -> OwnChain:
    try:
        return _assemble(re.sub(r"[^\w.+-]", "_", folder.resolve().name)[:40], read_folder(folder))
    except OSError as error:
        raise InputError(f"certificates {error.filename}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"certificates {folder}: {error}") from None
