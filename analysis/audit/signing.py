"""The scheme with which an end signs IKE_AUTH, and whether the other end accepts it."""

import math
from dataclasses import dataclass
from functools import cached_property

from pqike.analysis.audit.connection import Connection
from pqike.analysis.audit.constraints import (
    IKE_HASHES,
    Constraints,
    Scheme,
    classic_scheme,
    ike_scheme,
)
from pqike.analysis.model.certificates import identifier_bytes
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.signatures import with_pss


@dataclass(frozen=True)
class Signer:
    connection: Connection
    key: Signature
    follows_local: bool
    """Whether the constraints of the section `local` choose its scheme."""
    judged_by_remote: bool
    """Whether it must meet those of `remote`. For ends that mirror each other, both hold."""
    responds: bool

    @property
    def _is_classic(self) -> bool:
        return not self.connection.daemon.flags["signature_authentication"]

    @cached_property
    def _scheme(self) -> Scheme | None:
        if self._is_classic:
            return classic_scheme(self.key)
        demanded = self.connection.remote.constraints
        suited = Constraints(in_ike=demanded.in_ike)
        own = self.connection.local.constraints if self.follows_local else suited
        # Only an initiator knows the connection early enough to announce fewer hashes.
        hashes = demanded.hashes if self.responds and self.judged_by_remote else IKE_HASHES
        return ike_scheme(self.key, own, hashes, self.connection.daemon.flags["rsa_pss"])

    @property
    def signature(self) -> Signature:
        return with_pss(self.key) if self._scheme and self._scheme.key == "rsa/pss" else self.key

    @property
    def signature_bytes(self) -> int:
        """The data of the AUTH payload."""
        if not self._is_classic:
            return 1 + identifier_bytes(self.signature) + self.key.signature_bytes
        if self.key.pki_type == "ecdsa":
            return 2 * math.ceil(self.key.pki_bits / 8)
        return self.key.signature_bytes

    @property
    def refusal(self) -> str | None:
        local, remote, name = self.connection.local, self.connection.remote, self.key.name
        if self._is_classic:
            if not self._scheme:
                return f"with signature_authentication = no, a key of {name} cannot sign"
        elif self.follows_local and not ike_scheme(self.key, local.constraints, IKE_HASHES, False):
            auth = local.section.text("auth")
            return f"the constraint in local auth = {auth} excludes this end's {name} key"
        demanded = remote.constraints.in_ike
        if self.judged_by_remote and demanded and self._scheme not in demanded:
            signs = f"signs with {self._scheme}" if self._scheme else "finds no hash to sign with"
            return (
                f"the constraint in remote auth = {remote.section.text('auth')} excludes a peer "
                f"with a key of {name} and this configuration, which {signs}"
            )
        return None
