"""Options that load, but that need something which is missing, or do less than they say."""

import re

from pqike.analysis.audit import trust
from pqike.analysis.audit.connection import EAP, PSK, Connection, Round
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.identity import ANY
from pqike.analysis.audit.keywords import needs
from pqike.analysis.audit.parties import Party

_EAP_METHOD = re.compile(
    r"eap(-(identity|md5|otp|gtc|tls|ttls|sim|aka|peap|mschapv2|tnc|pt|dynamic|radius|[\d-]+))?"
)
_PASSWORD_METHODS = ("eap-md5", "eap-mschapv2")
_OTHER_POOLS = needs("attr-sql dhcp eap-radius ha load-tester stroke")


def _check_addresses(connection: Connection, remarks: Remarks) -> None:
    section = connection.section
    if not connection.versions_of("local_addrs") & connection.versions_of("remote_addrs"):
        remarks.obstacle("addresses", "local_addrs and remote_addrs have no IP version in common")
    for name in section.items("pools"):
        # Plugins for DHCP, RADIUS and SQL have pools of their own.
        if not connection.site.top["pools"][name] and name not in ("dhcp", "radius"):
            report = remarks.error if connection.daemon.lacks(_OTHER_POOLS) else remarks.warn
            report("addresses", f"the pool {name} is not in the section pools")
    if connection.virtual_ip_versions and connection.initiates:
        remarks.left_out.append("attributes such as DNS servers that the gateway adds")
    elif connection.pools and connection.daemon.gives_attributes:
        remarks.left_out.append("the attributes that strongswan.conf adds to a virtual IP")
    for child in connection.children:
        for end in ("local", "remote"):
            if not connection.selectors(child, end):
                message = f"in transport mode, {end}_ts must contain the address in {end}_addrs"
                remarks.error("children", f"child {child.name} cannot be set up: {message}")
    if not connection.children and section.word("childless", "") == "never":
        remarks.obstacle("children", "childless = never, but there is no child")


def _check_eap(connection: Connection, one: Round, auth: str, remarks: Remarks) -> None:
    method, secrets = one.eap_method, connection.site.top["secrets"]
    if not _EAP_METHOD.fullmatch(method):
        remarks.warn("authentication", f"{auth}: strongSwan knows no such method, and so takes any")
    has_password = any(any(secrets.sections(kind)) for kind in ("eap", "xauth", "ntlm"))
    if method in _PASSWORD_METHODS and secrets and not has_password:
        remarks.warn("secrets", f"{auth}, but the section secrets has no eap password")


def _check_secrets(connection: Connection, remarks: Remarks) -> None:
    site, local, remote = connection.site, connection.local, connection.remote
    if any(one.method == PSK for one in connection.rounds):
        # A key that also names another peer is that peer's.
        for_this_peer = site.psk_owners.may_include(remote.identity or ANY)
        for_all_peers = site.sole_psk_owners.may_include(local.identity)
        if not site.top["secrets"]:
            remarks.note("secrets", "the file has no section secrets, so the key is taken on trust")
        elif not (for_this_peer or for_all_peers):
            message = "no ike section in secrets has a secret for the remote id, or for any peer"
            remarks.obstacle("secrets", message)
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
            if one.method == EAP:
                _check_eap(connection, one, auth, remarks)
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
    policy = connection.remote.section.word("revocation", "relaxed")
    if connection.daemon.lacks(trust.REVOCATION):
        if policy != "relaxed" or connection.store.revocation_lists:
            message = "the plugin revocation is not loaded, so revoked certificates are admitted"
            remarks.error("certificates", message)
    elif online or trust.names_revocation_source(peer.path):
        remarks.left_out.append("the time to fetch a revocation status")
    elif (
        policy == "strict" and peer.path[1:] and not (stapled or connection.store.revocation_lists)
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


def check_options(connection: Connection, own: Party, peer: Party, remarks: Remarks) -> None:
    _check_addresses(connection, remarks)
    _check_rounds(connection, remarks)
    _check_secrets(connection, remarks)
    _check_revocation(connection, own, peer, remarks)
