"""Certificate chains: those that the bench issues, and the shape of any chain."""

import operator
import re
from dataclasses import dataclass
from functools import cache

from pydantic import Field

from pqike import DATA
from pqike.analysis.spec import documents
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.signatures import require_signature, signature_named, with_pss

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
    self_signed: bool = Field(default=False, exclude_if=operator.not_)
    """The other peer then trusts this very leaf."""


class ChainShape(documents.Document):
    """All of a chain that shows on the wire.

    A cell's ID is a hash of its JSON, so the fields that few chains use are left out when empty.
    """

    initiator: PeerShape
    responder: PeerShape
    label: str = ""
    fingerprint: str = ""
    ca_schemes: tuple[str, ...] = ()
    responder_signature: Signature | None = Field(default=None, exclude_if=operator.not_)
    """Where it is not the initiator's, which names the suite."""
    obstacles: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    """Why the chain can be sized, but not measured."""

    def __str__(self) -> str:
        return self.label

    def of(self, role: str) -> PeerShape:
        return self.initiator if role == "initiator" else self.responder

    @property
    def has_intermediates(self) -> bool:
        return any(len(self.of(role).certificate_bytes) > 1 for role in PEERS)

    @property
    def sent_unasked(self) -> bool:
        """A CERTREQ would keep intermediates back, and cannot name a self-signed leaf."""
        return self.has_intermediates or any(self.of(role).self_signed for role in PEERS)

    def asks(self, initiator: bool) -> bool:
        """Whether that peer sends a CERTREQ."""
        return not self.responder.self_signed if initiator else not self.sent_unasked

    def signer(self, suite: Signature, initiator: bool) -> Signature:
        """What that peer signs with. charon.rsa_pss is set for both, or for neither."""
        if initiator or not self.responder_signature:
            return suite
        return with_pss(self.responder_signature) if suite.pss else self.responder_signature


@cache
def _definition() -> _Definition:
    from pqike.analysis.spec import yaml_files

    return yaml_files.load(_Definition, DATA / "certs" / "default.yaml", "chain default")


def canonical_chain(text: str) -> str:
    """The setting `chain`: the scheme of each CA from the root down, joined by plus signs."""
    levels = [part.strip() for part in re.sub(r"sphincs\+", "sphincs", text.lower()).split("+")]
    if len(levels) > MOST_CAS:
        raise ValueError(f"but a chain can have at most {MOST_CAS} CAs")
    names = [n if n == SAME else require_signature(n, "CA scheme").name for n in levels]
    if "psk" in names:
        raise ValueError("but a pre-shared key cannot sign a certificate")
    return "+".join(names)


def members(leaves: Signature, chain: str) -> list[Member]:
    """Each member after its issuer: the root, the intermediates, and the two leaves."""
    names, issued, issuer = _definition(), [], None
    for level, scheme in enumerate(chain.split("+")):
        own = names.intermediate if level else names.root
        subject, serial = (text.format(level=level) for text in (own.subject, own.serial))
        signature = leaves if scheme == SAME else signature_named(scheme)
        issuer = Member(f"ca{level}", subject, serial, "", signature, issuer)
        issued.append(issuer)
    for role in PEERS:
        own = getattr(names, role)
        issued.append(Member(role, own.subject, own.serial, own.san, leaves, issuer))
    return issued
