"""What each end puts into IKE_AUTH to prove who it is, and whether the other accepts it."""

import math
from dataclasses import dataclass

from pqike.analysis.audit import trust
from pqike.analysis.audit.connection import EAP, PSK, Connection
from pqike.analysis.audit.constraints import (
    IKE_HASHES,
    Constraints,
    Scheme,
    classic_scheme,
    ike_scheme,
)
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.identity import ANY
from pqike.analysis.audit.parties import Party
from pqike.analysis.model.certificates import identifier_bytes
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.signatures import with_pss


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


def _scheme(connection: Connection, key: Signature, is_own: bool, mirrored: bool) -> Scheme | None:
    flags, demanded = connection.daemon.flags, connection.remote.constraints
    if not flags["signature_authentication"]:
        return classic_scheme(key)
    # A peer with another kind of key has settings that suit it, and not this end's.
    own = (
        connection.local.constraints if is_own or mirrored else Constraints(in_ike=demanded.in_ike)
    )
    # Only an initiator knows the connection early enough to announce fewer hashes.
    responds = connection.initiates != is_own
    hashes = demanded.hashes if responds and (mirrored or not is_own) else IKE_HASHES
    return ike_scheme(key, own, hashes, flags["rsa_pss"])


def _why_refused(
    connection: Connection, key: Signature, is_own: bool, mirrored: bool
) -> str | None:
    local, remote = connection.local, connection.remote
    scheme = _scheme(connection, key, is_own, mirrored)
    if not connection.daemon.flags["signature_authentication"]:
        if not scheme:
            return f"with signature_authentication = no, a key of {key.name} cannot sign"
    elif is_own and not ike_scheme(key, local.constraints, IKE_HASHES, rsa_pss=False):
        return (
            f"the constraint in local auth = {local.section.text('auth')} excludes this end's "
            f"{key.name} key"
        )
    demanded = remote.constraints.in_ike
    if (mirrored or not is_own) and demanded and scheme not in demanded:
        signs = f"signs with {scheme}" if scheme else "finds no hash to sign with"
        return (
            f"the constraint in remote auth = {remote.section.text('auth')} excludes a peer with a "
            f"key of {key.name} and this configuration, which {signs}"
        )
    return None


def _sign(
    connection: Connection, party: Party, is_own: bool, mirrored: bool, remarks: Remarks
) -> tuple[Signature | None, int]:
    """The scheme of a party's AUTH payload, and the bytes of its data."""
    if not (key := party.key) or not key.has_keys:
        return key, 0
    if not key.stock and not key.runnable:
        message = f"neither strongSwan 6.1.0 nor pqike's daemon has {key.name}"
        remarks.warn("authentication", f"{message}; the figures are for a daemon that does")
    # Where nothing shows the peer's key, it is taken to have one that suits.
    is_known = is_own or party.path or party.held
    if is_known and (reason := _why_refused(connection, key, is_own, mirrored)):
        remarks.obstacle("authentication", reason)
    if not connection.daemon.flags["signature_authentication"]:
        is_ecdsa = key.pki_type == "ecdsa"
        return key, 2 * math.ceil(key.pki_bits / 8) if is_ecdsa else key.signature_bytes
    scheme = _scheme(connection, key, is_own, mirrored)
    key = with_pss(key) if scheme and scheme.key == "rsa/pss" else key
    return key, 1 + identifier_bytes(key) + key.signature_bytes


def _sent(policy: str, is_asked: bool) -> bool:
    """As build_certs() in ike_cert_post.c."""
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


def _check_secrets(connection: Connection, remarks: Remarks) -> None:
    site, local, remote = connection.site, connection.local, connection.remote
    if any(one.method == PSK for one in connection.rounds):
        known = site.psk_owners.may_include
        if not site.top["secrets"]:
            remarks.note("secrets", "the file has no section secrets, so the key is taken on trust")
        elif not (known(local.identity) or known(remote.identity or ANY)):
            remarks.obstacle("secrets", "no ike section in secrets has the local or the remote id")
    if connection.section.text("ppk_id") and not connection.ppk_id:
        remarks.warn("secrets", "no ppk section in secrets has the ppk_id, so no PPK is used")
    wants_ppk = connection.initiates or connection.section.text("ppk_id")
    if connection.section.flag("ppk_required", False) and wants_ppk and not connection.ppk_id:
        remarks.obstacle("secrets", "ppk_required is set, but there is no ppk_id with a key")


def _check_rounds(connection: Connection, remarks: Remarks) -> None:
    for end, rounds in (("local", connection.local_rounds), ("remote", connection.remote_rounds)):
        for one in rounds:
            auth = f"{end} auth = {one.section.text('auth')}"
            if one.method == "xauth":
                remarks.obstacle("authentication", f"{auth} is for IKEv1; IKEv2 has EAP for it")
            if words := one.constraints.ignored:
                remarks.warn(
                    "authentication",
                    f"{auth}: strongSwan 6.1.0 ignores {', '.join(words)}, so that constraint is "
                    "not enforced, whatever the certificate's key; it has none for ML-DSA",
                )
        if rounds[0].method == EAP:
            remarks.left_out.append(f"the EAP exchanges of {end}")
        if rounds[1:]:
            remarks.left_out.append(f"the further rounds of {end}")
    if not connection.daemon.flags["multiple_authentication"] and len(connection.rounds) > 2:
        remarks.obstacle("authentication", "several rounds need charon.multiple_authentication")


def _check_revocation(connection: Connection, own: Party, peer: Party, remarks: Remarks) -> None:
    stapled = connection.section.word("ocsp", "reply") in ("request", "both")
    if stapled and (own.signs or peer.signs):
        remarks.left_out.append("the OCSP responses in IKE_AUTH")
    if own.signs and connection.store.has_attribute_certificates:
        remarks.left_out.append("the attribute certificates of x509ac/")
    if not peer.signs:
        return
    authorities = [section for _, section in connection.site.top["authorities"].sections()]
    online = any(s.text("ocsp_uris") or s.text("crl_uris") for s in authorities)
    if online or trust.names_revocation_source(peer.path):
        remarks.left_out.append("the time to fetch a revocation status")
    elif (
        connection.remote.section.word("revocation", "") == "strict"
        and peer.path[1:]
        and not (stapled or connection.store.revocation_lists)
    ):
        remarks.obstacle(
            "certificates",
            "revocation = strict, but neither the chain nor authorities name a CRL or an OCSP "
            "responder, and x509crl/ is empty",
        )
    if connection.daemon.flags["hash_and_url"] and any(
        s.text("cert_uri_base") for s in authorities
    ):
        remarks.warn(
            "certificates", "certificates may travel as hash and URL; the figures have them whole"
        )


def authenticate(
    connection: Connection, own: Party, peer: Party, remarks: Remarks
) -> tuple[Proof, Proof]:
    """The proofs of this end and of its peer."""
    _check_rounds(connection, remarks)
    _check_secrets(connection, remarks)
    _check_revocation(connection, own, peer, remarks)

    # An assumed certificate comes with an assumed CA.
    least = int(connection.section.flag("send_certreq", True) and (own.assumed or peer.assumed))
    we_ask = len(connection.requested_authorities(connection.initiates)) or least
    peer_asks = len(connection.requested_authorities(not connection.initiates)) or least
    policy = connection.section.word("send_cert", "ifasked")
    peer_sent = _sent(policy, we_ask > 0)
    if own.signs and not peer.signs:
        # A peer that has no certificate of its own cannot mirror these options. It asks for ours.
        peer_asks = len(connection.store.authorities) or 1
    elif not own.signs:
        peer_sent = we_ask > 0 or not peer.held
    own_sent = _sent(policy, peer_asks > 0)
    _check_delivery(connection, own, peer, (own_sent, peer_sent), remarks)

    mirrored = own.signs and peer.signs and own.key == peer.key and bool(peer.path or peer.held)
    proofs = [
        Proof(
            *_sign(connection, party, party is own, mirrored, remarks),
            party.identity_bytes,
            party.certificate_bytes if sent else (),
            asks,
        )
        for party, sent, asks in ((own, own_sent, we_ask), (peer, peer_sent, peer_asks))
    ]
    return proofs[0], proofs[1]
