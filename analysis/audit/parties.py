"""Who the two ends of a connection are, and whether they can trust each other.

The peer has the same configuration, and a chain like this end's unless `remote` shows its own.
"""

from dataclasses import dataclass, field, replace

from pqike.analysis.audit import trust
from pqike.analysis.audit.connection import PUBKEY, Connection, Round
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.identity import ANY, Identity, parse_identity, subject_of
from pqike.analysis.audit.store import unusable
from pqike.analysis.model.certificates import chain_shape
from pqike.analysis.spec.catalogue import SIGNATURES, Signature
from pqike.analysis.spec.certificate_files import Certificate
from pqike.analysis.spec.settings import Settings

SHARED_KEY = SIGNATURES["psk"]
_TYPICAL_IDENTITY_BYTES = 32


@dataclass(frozen=True)
class Party:
    key: Signature | None
    """None where the files do not show it."""
    identity_bytes: int = _TYPICAL_IDENTITY_BYTES
    certificate_bytes: tuple[int, ...] = ()
    """Its leaf and its intermediates."""
    path: list[Certificate] = field(default_factory=list)
    """Empty where its certificate is not known, or only assumed."""
    held: bool = False
    """Whether the other end has its certificate or its key already."""
    assumed: bool = False

    @property
    def signs(self) -> bool:
        return self.key is None or self.key.has_keys


def _assumed(signature: Signature | None) -> Party:
    sizes = chain_shape(signature, Settings()).initiator.certificate_bytes if signature else ()
    return Party(signature, certificate_bytes=sizes, assumed=bool(sizes))


def _holder(path: list[Certificate]) -> Party:
    sizes = (len(c.encoded) for c in path if c is path[0] or not c.is_root)
    return Party(path[0].algorithm, len(subject_of(path[0]).encoded), tuple(sizes), path)


def _named(party: Party, identity: Identity | None) -> Party:
    return replace(party, identity_bytes=len(identity.encoded)) if identity else party


class _Reader:
    def __init__(self, connection: Connection, assumed: Signature | None, remarks: Remarks) -> None:
        self._connection, self._assumed, self._remarks = connection, assumed, remarks
        self._store, self._matching = connection.store, connection.daemon.rdn_matching
        self._local, self._remote = connection.local, connection.remote

    def _refuse(self, message: str) -> None:
        self._remarks.obstacle("certificates", message)

    def _may_be_elsewhere(self, one: Round) -> bool:
        """A PKCS#12 file holds a private key, and so stays shut, like a token."""
        on_token = any(section.text("handle") for _, section in one.section.sections())
        return on_token or bool(one.named.faults) or self._store.has_containers

    def _check_chain(self, leaf: Certificate, one: Round, end: str) -> list[Certificate]:
        path = self._store.path(leaf)
        for fault in trust.chain_faults(path, self._store, self._connection.daemon):
            self._refuse(fault)
        if one.identity and not one.identity.is_in(leaf, self._matching):
            self._refuse(
                f"{end} id {one.section.text('id')} is neither the subject nor a subjectAltName of "
                f"{leaf}, so no trusted key is found for it"
            )
        return path

    def _best(self, leaves: list[Certificate], one: Round) -> Certificate:
        """Of several, one that has the identity, and then a valid one."""
        identity = one.identity or ANY
        return min(leaves, key=lambda c: (not identity.is_in(c, self._matching), bool(unusable(c))))

    def _own_leaf(self) -> Certificate | None:
        """Without `certs`, strongSwan takes the certificate that has the identity."""
        if named := self._local.named.certificates:
            return self._best(named, self._local)
        if self._local.named.faults:
            return None
        identity = self._local.identity
        if self._connection.initiates and identity in (None, ANY):
            own_address = parse_identity(self._connection.section.text("local_addrs"))
            every_address = "::/0" if self._connection.ipv6 else "0.0.0.0/0"
            identity = (
                own_address if own_address.kind == "address" else parse_identity(every_address)
            )
        theirs = self._remote.named.certificates
        found = [
            c for c in self._store.leaves_of(identity or ANY, self._matching) if c not in theirs
        ]
        if found or self._assumed or self._may_be_elsewhere(self._local):
            return self._best(found, self._local) if found else None
        if self._store.has_certificates:
            wanted = self._local.section.text("id", "(none, so this end's address)")
            self._refuse(f"no certificate in x509/ has the local id {wanted}; name one in certs")
        return None

    def own(self) -> Party:
        local = self._local
        address_bytes = 16 if self._connection.ipv6 else 4
        if local.method not in ("", PUBKEY):
            return _named(Party(SHARED_KEY, address_bytes), local.exact_identity)
        if local.named.raw_keys and not local.named.certificates:
            party = Party(local.named.raw_keys[0] or self._assumed, address_bytes, held=True)
        elif leaf := self._own_leaf():
            party = _holder(self._check_chain(leaf, local, "local"))
        else:
            party = _assumed(self._assumed)
        return _named(party, local.exact_identity)

    def _held_leaf(self, own: Party) -> Certificate | None:
        """A certificate in x509/ is trusted as it is."""
        if named := self._remote.named.certificates:
            return self._best(named, self._remote)
        if not self._remote.exact_identity and self._trusted_roots(own):
            return None
        found = self._store.leaves_of(self._remote.identity or ANY, self._matching)
        # The peer sends its renewed certificate, and an old one that lies here does no harm.
        return next((c for c in found if c not in own.path[:1] and not unusable(c)), None)

    def _trusted_roots(self, own: Party) -> list[Certificate]:
        return [root for root in self._store.roots if root not in own.path[:1]]

    def _holding(self, leaf: Certificate) -> Party:
        path = self._check_chain(leaf, self._remote, "remote")
        faults = list(trust.unmet_constraints(path, self._remote))
        pinned = self._remote.named.authorities
        if pinned and not any(authority in path[1:] for authority in pinned):
            faults.append(f"remote cacerts names no CA of {leaf}")
        for fault in faults:
            self._refuse(fault)
        return replace(self._answering(_holder(path), path), held=True)

    def _answering(self, peer: Party, known: list[Certificate]) -> Party:
        """The peer's chain stops below the first CA that this end names, of those it surely has."""
        requested = self._connection.requested_authorities(self._connection.initiates)
        named = (at for at, ca in enumerate(peer.path) if at and ca in known and ca in requested)
        return replace(peer, certificate_bytes=peer.certificate_bytes[: next(named, None)])

    def _anchors(self, own: Party) -> list[Certificate]:
        return self._remote.named.authorities or self._trusted_roots(own)

    def _check_anchor(self, own: Party) -> None:
        """strongSwan trusts no chain that does not end in a self-signed CA of its own."""
        paths = [self._store.path(anchor) for anchor in self._anchors(own)]
        faults = [next(filter(None, map(unusable, path)), None) for path in paths]
        if any(path[-1].is_root and not fault for path, fault in zip(paths, faults, strict=True)):
            return
        if (self._assumed and not paths) or self._may_be_elsewhere(self._remote):
            return
        if self._remote.named.authorities and faults[0]:
            self._refuse(f"remote cacerts needs a renewed CA: {faults[0]}")
        elif own.path or self._store.authorities:
            self._refuse(
                "remote uses pubkey, but no valid root CA, certificate or public key is there to "
                "trust; put the peer's root into x509ca/"
            )
        elif not own.signs:
            self._remarks.warn("certificates", "remote uses pubkey, but no CA is there to trust")

    def _like(self, own: Party) -> Party:
        """A peer whose certificate is not here."""
        self._check_anchor(own)
        pinned, path = self._remote.named.authorities, own.path
        if not path:
            return replace(own if own.signs else _assumed(self._assumed), held=own.held)
        under_our_root = path[1:] and path[-1].is_root
        if any(ca in path[1:] for ca in pinned) or (under_our_root and not pinned):
            for fault in trust.unmet_constraints(path, self._remote):
                self._refuse(f"{fault}, and so a peer whose chain is like this end's")
            # Its intermediates may be others than ours, unless cacerts demands them.
            return self._answering(own, pinned)
        return self._under_another_ca(own)

    def _under_another_ca(self, own: Party) -> Party:
        """A typical leaf of the CA's own algorithm; of several CAs, of the largest."""
        keys = [anchor.algorithm for anchor in self._anchors(own)]
        largest = max(keys, key=lambda key: key.signature_bytes, default=own.key)
        peer = replace(_assumed(self._assumed or largest), identity_bytes=own.identity_bytes)
        if peer.key and keys:
            self._remarks.note(
                "certificates",
                f"the peer is under another CA, so a typical {peer.key.name} certificate stands "
                "for its own; --sig names another",
            )
        return replace(peer, assumed=bool(keys))

    def peer(self, own: Party) -> Party:
        remote = self._remote
        if remote.method not in ("", PUBKEY) or not (remote.method or own.signs or remote.trusts):
            party = Party(SHARED_KEY, own.identity_bytes if own.signs else _TYPICAL_IDENTITY_BYTES)
        elif remote.named.raw_keys and not remote.named.certificates:
            party = Party(remote.named.raw_keys[0] or own.key, own.identity_bytes, held=True)
        elif leaf := self._held_leaf(own):
            party = self._holding(leaf)
        else:
            party = self._like(own)
        if party.held and self._connection.daemon.flags["reject_trusted_end_entity"]:
            self._refuse("reject_trusted_end_entity forbids trusting the peer's key as it is held")
        return _named(party, remote.exact_identity)

    def check_issuer(self, own: Party, peer: Party) -> None:
        """The peer holds the root, but needs every certificate below it."""
        if not own.path or (last := own.path[-1]).is_root or peer.held:
            return
        issuer = f"the issuer of {last}, {last.parsed.issuer.rfc4514_string()!r},"
        if file := self._store.passed_over.get(last.parsed.issuer):
            self._refuse(f"{issuer} is not loaded, since it is not the first certificate in {file}")
        elif namesakes := self._store.issuers_by_name(last):
            self._refuse(f"{last} was not signed by the key of {namesakes[0]}")
        elif own.path[1:] and not peer.signs:
            # A gateway often holds only its intermediate, and leaves the root to its clients.
            return
        elif not own.path[1:] and self._store.roots and not self._remote.named.authorities:
            self._refuse(f"{issuer} is not in x509ca/, so a peer with these CAs cannot trust it")
        else:
            message = f"{issuer} is not in x509ca/, so the peer must hold it already"
            self._remarks.warn("certificates", message)

    def check_further_rounds(self) -> None:
        connection = self._connection
        for end, rounds in (
            ("local", connection.local_rounds),
            ("remote", connection.remote_rounds),
        ):
            for one in rounds[1:]:
                if one.named.certificates:
                    self._check_chain(self._best(one.named.certificates, one), one, end)


def read_parties(
    connection: Connection, assumed: Signature | None, remarks: Remarks
) -> tuple[Party, Party]:
    """This end, and its peer."""
    reader = _Reader(connection, assumed, remarks)
    own = reader.own()
    peer = reader.peer(own)
    reader.check_issuer(own, peer)
    reader.check_further_rounds()
    return own, peer
