"""Certificate chains: those that the bench issues, and the shape of any chain."""

import re
from dataclasses import dataclass
from functools import cache

from pqike import DATA
from pqike.analysis.spec import documents
from pqike.analysis.spec.catalogue import SIGNATURES, Signature, require

PEERS = ("initiator", "responder")
SAME = "same"
MOST_CAS = 6
"""strongSwan follows a chain for seven steps."""

PPK_ID = "ppk.pqike.test"


class _Names(documents.Document):
    subject: str
    serial: str
    san: str = ""


class _Definition(documents.Document):
    root: _Names
    intermediate: _Names
    initiator: _Names
    responder: _Names


@dataclass(frozen=True)
class Member:
    name: str
    subject: str
    serial: str
    san: str
    signature: Signature
    issuer: "Member | None"

    @property
    def is_ca(self) -> bool:
        return self.name not in PEERS


class PeerShape(documents.Document):
    identity: str
    """As swanctl.conf takes it."""
    identity_bytes: int
    certificate_bytes: tuple[int, ...]
    """What the peer sends: its leaf, then its intermediates."""


class ChainShape(documents.Document):
    """All of a chain that shows on the wire."""

    initiator: PeerShape
    responder: PeerShape
    label: str = ""
    fingerprint: str = ""
    ca_schemes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.label

    def of(self, role: str) -> PeerShape:
        return self.initiator if role == "initiator" else self.responder

    @property
    def has_intermediates(self) -> bool:
        return any(len(self.of(role).certificate_bytes) > 1 for role in PEERS)


@cache
def _definition() -> _Definition:
    from pqike.analysis.spec import yaml_files

    return yaml_files.load(_Definition, DATA / "certs" / "default.yaml", "chain default")


def canonical_chain(text: str) -> str:
    """The setting `chain`: the scheme of each CA from the root down, joined by plus signs."""
    levels = [part.strip() for part in re.sub(r"sphincs\+", "sphincs", text.lower()).split("+")]
    if len(levels) > MOST_CAS:
        raise ValueError(f"but a chain can have at most {MOST_CAS} CAs")
    signing = {name: row for name, row in SIGNATURES.items() if row.has_keys}
    return "+".join(
        level if level == SAME else require(signing, "CA scheme", level).name for level in levels
    )


def members(leaves: Signature, chain: str) -> list[Member]:
    """Each member after its issuer: the root, the intermediates, and the two leaves."""
    names, issued, issuer = _definition(), [], None
    for level, scheme in enumerate(chain.split("+")):
        own = names.intermediate if level else names.root
        subject, serial = (text.format(level=level) for text in (own.subject, own.serial))
        signature = leaves if scheme == SAME else SIGNATURES[scheme]
        issuer = Member(f"ca{level}", subject, serial, "", signature, issuer)
        issued.append(issuer)
    for role in PEERS:
        own = getattr(names, role)
        issued.append(Member(role, own.subject, own.serial, own.san, leaves, issuer))
    return issued
