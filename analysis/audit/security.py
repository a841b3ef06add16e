"""Cryptography that is broken today, or that a quantum computer breaks."""

from collections.abc import Sequence

from pqike.analysis.audit.connection import Child, Connection, number
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.keywords import Method
from pqike.analysis.audit.parties import Party
from pqike.analysis.audit.proposal import Proposal
from pqike.analysis.spec.catalogue import Signature

# What RFC 8247 and RFC 8221 forbid, and the groups that the Logjam attack reaches.
_BROKEN = {
    "des": "DES has a 56-bit key",
    **dict.fromkeys(("md5", "md5_128", "prfmd5"), "MD5 is broken"),
    "modpnull": "it exchanges no key",
    **dict.fromkeys(("modp768", "modp1024", "modp1024s160"), "the group is small enough to break"),
}
_WEAK = {
    **dict.fromkeys(
        ("3des", "cast128", "blowfish128", "blowfish192", "blowfish256"),
        "its 64-bit blocks repeat within a few gigabytes",
    ),
    **dict.fromkeys(("sha1", "sha1_160", "prfsha1"), "SHA-1 is deprecated"),
    **dict.fromkeys(("modp1536", "ecp192"), "the group gives under 112 bits of security"),
    **dict.fromkeys(("modp2048s224", "modp2048s256"), "its prime is not a safe one"),
}


def _check_algorithms(option: str, proposals: Sequence[Proposal], remarks: Remarks) -> None:
    """Every proposal counts, since a peer may pick any."""
    written = [proposal for proposal in proposals if not proposal.is_default]
    for transform in dict.fromkeys(t for proposal in written for t in proposal.transforms):
        if reason := _BROKEN.get(transform.name):
            remarks.error("cryptography", f"{option}: remove {transform.name}; {reason}")
        elif reason := _WEAK.get(transform.name):
            remarks.warn("cryptography", f"{option}: {transform.name} is weak; {reason}")
        elif isinstance(transform, Method) and transform.row and transform.row.flaw:
            remarks.warn("cryptography", f"{option}: {transform.name}: {transform.row.flaw}")
    for proposal in written:
        if clear := [cipher.name for cipher in proposal.ciphers if not cipher.encrypts]:
            remarks.error(
                "cryptography", f"{option}: {clear[0]} is NULL encryption; all is readable"
            )
        if proposal.protocol == "ah":
            remarks.warn("cryptography", f"{option}: AH does not encrypt the traffic")
        elif not proposal.integrity and not proposal.ciphers[0].icv_bytes:
            remarks.error(
                "cryptography", f"{option}: without an integrity algorithm, packets can be forged"
            )


def _check_post_quantum(connection: Connection, chosen: Proposal, remarks: Remarks) -> None:
    proposals = connection.proposals
    if not any(proposal.offers_post_quantum for proposal in proposals):
        message = "no post-quantum key exchange at all; add one such as ke1_mlkem768 to proposals"
        if not connection.ppk_id:
            remarks.error("post-quantum", message)
        elif connection.section.flag("ppk_required", False):
            remarks.warn("post-quantum", f"{message} (it has a PPK)")
        else:
            remarks.warn("post-quantum", f"{message} (it has a PPK, but lacks ppk_required)")
    elif not chosen.offers_post_quantum:
        first_is_classical = not proposals[0].first_choices().offers_post_quantum
        what = "the first choice" if first_is_classical else "the suite that is really chosen"
        remarks.error(
            "post-quantum", f"{what} is classical, so a peer like this one never goes post-quantum"
        )
    elif not all(proposal.guarantees_post_quantum for proposal in proposals):
        remarks.warn(
            "post-quantum",
            "the post-quantum key exchange is optional, so a peer can settle on a classical one",
        )
    if not connection.initiates and number(connection.section, "version", 2) == 0:
        remarks.warn("post-quantum", "version = 0 also admits IKEv1, which is always classical")


def check_ike(connection: Connection, chosen: Proposal, remarks: Remarks) -> None:
    _check_post_quantum(connection, chosen, remarks)
    _check_algorithms("proposals", connection.proposals, remarks)


def check_child(child: Child, rekey: Proposal | None, ike: Proposal, remarks: Remarks) -> None:
    _check_algorithms(f"child {child.name}", child.proposals, remarks)
    if rekey and rekey.methods and ike.offers_post_quantum and not rekey.offers_post_quantum:
        kem = next(method.name for method in ike.methods if method.post_quantum)
        report = remarks.note if child.proposals[0].is_default else remarks.warn
        report(
            "post-quantum",
            f"child {child.name}: CHILD_SA rekeys have only the classical {rekey.methods[0].name}, "
            f"and so no post-quantum forward secrecy; add ke1_{kem} to esp_proposals",
        )
    elif (
        rekey
        and rekey.offers_post_quantum
        and not all(p.guarantees_post_quantum for p in child.proposals)
    ):
        message = "the post-quantum key exchange of CHILD_SA rekeys is optional"
        remarks.warn("post-quantum", f"child {child.name}: {message}")


def _check_key(holder: str, key: Signature, remarks: Remarks) -> None:
    if key.flaw:
        # Such a key is too short or cannot sign at all; the others have lesser flaws.
        is_fatal = not key.nist_level or "broken" in key.flaw
        report = remarks.error if is_fatal else remarks.warn
        report("cryptography", f"{holder} has a key of {key.name}: {key.flaw}")


def check_keys(connection: Connection, own: Party, peer: Party, remarks: Remarks) -> None:
    """Any CA that the connection trusts counts, since a forger picks the weakest."""
    store, certificates = connection.store, [*own.path, *peer.path]
    if peer.signs and not peer.held:
        anchors = connection.remote.named.authorities or store.roots
        certificates += [one for anchor in anchors for one in store.path(anchor)]
    for certificate in certificates:
        if certificate.algorithm.flaw:
            _check_key(str(certificate), certificate.algorithm, remarks)
        if not certificate.is_root and (hasher := certificate.broken_hash):
            remarks.error("cryptography", f"{certificate} is signed with {hasher}, which is broken")
    for one in connection.rounds:
        for key in filter(None, one.named.raw_keys):
            _check_key("a file in pubkeys", key, remarks)
