"""What each end puts into IKE_AUTH to prove who it is."""

from dataclasses import dataclass

from pqike.analysis.audit.connection import Connection
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.parties import Party
from pqike.analysis.audit.signing import Signer
from pqike.analysis.spec.catalogue import Signature


@dataclass(frozen=True)
class Proof:
    """One end's share of the authentication."""

    signature: Signature | None
    """None where the files do not show it."""
    signature_bytes: int
    """With the algorithm's identifier; 0 for a shared key, where the PRF decides."""
    identity_bytes: int
    certificate_bytes: tuple[int, ...]
    """Those that it really sends."""
    authorities: int
    """How many CAs its request for certificates names."""


def _authorities_named(connection: Connection, own: Party, peer: Party) -> tuple[int, int]:
    """In this end's request for certificates, and in the peer's."""
    # An assumed certificate comes with an assumed CA.
    least = int(connection.section.flag("send_certreq", True) and (own.assumed or peer.assumed))
    ours = len(connection.requested_authorities(connection.initiates)) or least
    if own.signs and not peer.signs:
        # A peer without a certificate cannot mirror these options. It asks for ours.
        return ours, len(connection.store.authorities) or 1
    return ours, len(connection.requested_authorities(not connection.initiates)) or least


def _sends(connection: Connection, is_asked: bool) -> bool:
    """As build_certs() in ike_cert_post.c."""
    policy = connection.section.word("send_cert", "ifasked")
    return policy == "always" or (policy == "ifasked" and is_asked)


def _check_delivery(
    connection: Connection, own: Party, peer: Party, sent: tuple[bool, bool], remarks: Remarks
) -> None:
    own_sent, peer_sent = sent
    if peer.certificate_bytes and not peer.held and not peer_sent and remarks.connects:
        never = connection.section.word("send_cert", "") == "never"
        remarks.obstacle(
            "authentication",
            "no certificate is sent by a peer like this one, and its certificate is not in x509/; "
            + ("remove send_cert = never" if never else "set send_cert = always at both ends"),
        )
    elif own.certificate_bytes and not own_sent and not peer.held and remarks.connects:
        remarks.warn("authentication", "no certificate is sent, so the peer must hold it already")
    if own_sent and own.certificate_bytes[1:]:
        remarks.note(
            "certificates",
            f"the intermediates are {sum(own.certificate_bytes[1:]):,} bytes; they are not sent to "
            "a peer that names them in its request, but the figures are for one that does not",
        )
    if peer_sent and peer.held and peer.path and not peer.path[-1].is_root:
        remarks.left_out.append("any intermediates that the peer sends")


def _check_key(connection: Connection, key: Signature, remarks: Remarks) -> None:
    if not key.stock and "oqs" not in (connection.daemon.plugins or ()):
        remarks.warn(
            "algorithms",
            f"stock strongSwan 6.1.0 lacks {key.name}, and cannot run this connection; the figures "
            "are for a daemon that has it",
        )
    elif not key.stock and not key.runnable:
        remarks.warn("algorithms", f"even pqike's daemon lacks {key.name}")


def authenticate(
    connection: Connection, own: Party, peer: Party, remarks: Remarks
) -> tuple[Proof, Proof]:
    """The proofs of this end and of its peer."""
    we_name, peer_names = _authorities_named(connection, own, peer)
    own_sent = _sends(connection, peer_names > 0)
    # Where this end has no certificate, its options say nothing of how the peer sends its own.
    peer_sent = _sends(connection, we_name > 0) if own.signs else we_name > 0 or not peer.held
    _check_delivery(connection, own, peer, (own_sent, peer_sent), remarks)
    peer_is_known = bool(peer.path or peer.held)
    mirrored = peer_is_known and own.key == peer.key

    def proof(party: Party, is_sent: bool, authorities: int) -> Proof:
        rest = party.identity_bytes, party.certificate_bytes if is_sent else (), authorities
        if not party.key or not party.key.has_keys:
            return Proof(party.key, 0, *rest)
        _check_key(connection, party.key, remarks)
        is_own = party is own
        signer = Signer(
            connection,
            party.key,
            follows_local=is_own or mirrored,
            judged_by_remote=not is_own or mirrored,
            responds=connection.initiates != is_own,
        )
        # Where nothing shows the peer's key, it is taken to have one that suits.
        if (is_own or peer_is_known) and signer.refusal:
            remarks.obstacle("authentication", signer.refusal)
        return Proof(signer.signature, signer.signature_bytes, *rest)

    return proof(own, own_sent, we_name), proof(peer, peer_sent, peer_names)
