"""Why strongSwan would refuse a chain of certificates (credential_manager.c and auth_cfg.c)."""

from collections.abc import Iterator, Sequence

from cryptography import x509
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtensionOID

from pqike.analysis.audit.connection import Round
from pqike.analysis.audit.constraints import signed_with
from pqike.analysis.audit.daemon import Daemon
from pqike.analysis.audit.identity import identities_of, parse_identity
from pqike.analysis.audit.keywords import needs
from pqike.analysis.audit.store import Store, unusable
from pqike.analysis.spec.certificate_files import Certificate

Path = Sequence[Certificate]
"""From a leaf towards its root."""

REVOCATION, _CONSTRAINTS = needs("revocation"), needs("constraints")
_ANY_POLICY = "2.5.29.32.0"


def _outside_name_constraints(leaf: Certificate, authority: Certificate) -> Iterator[str]:
    """Only host names are judged."""
    if not (limits := authority.extension(x509.NameConstraints)):
        return

    def within(host: str, subtrees: list[x509.GeneralName] | None) -> list[bool]:
        domains = (s.value.lower() for s in subtrees or [] if isinstance(s, x509.DNSName))
        return [host == d or host.endswith("." + d.lstrip(".")) or not d for d in domains]

    for host in (i.encoded.decode().lower() for i in identities_of(leaf) if i.kind == "host"):
        permitted = within(host, limits.permitted_subtrees)
        if (permitted and not any(permitted)) or any(within(host, limits.excluded_subtrees)):
            yield f"the name constraints of {authority} forbid {host}, which {leaf.file} has"


def chain_faults(path: Path, store: Store, daemon: Daemon) -> Iterator[str]:
    """What the daemon refuses, whatever the connection says."""
    yield from filter(None, map(unusable, path))
    usage = path[0].extension(x509.KeyUsage)
    if usage and not (usage.digital_signature or usage.content_commitment):
        yield f"the keyUsage of {path[0]} lacks digitalSignature, so it cannot authenticate"
    for below, authority in enumerate([] if daemon.lacks(_CONSTRAINTS) else path[1:]):
        basic = authority.extension(x509.BasicConstraints)
        if basic and basic.path_length is not None and below > basic.path_length:
            yield f"{authority} allows {basic.path_length} CAs below it, but there are {below}"
        yield from _outside_name_constraints(path[0], authority)
    for certificate in [] if daemon.lacks(REVOCATION) else path:
        lists = (one for one in store.revocation_lists if one.issuer == certificate.parsed.issuer)
        serial = certificate.parsed.serial_number if store.revocation_lists else 0
        if any(one.get_revoked_certificate_by_serial_number(serial) is not None for one in lists):
            yield f"{certificate} is revoked by a list in x509crl/"


def unmet_constraints(path: Path, remote: Round) -> Iterator[str]:
    """What the section `remote` demands of a peer's chain, and this one lacks."""
    constraints, section = remote.constraints, remote.section
    auth = f"remote auth = {section.text('auth')}"
    issued = [certificate for certificate in path if not certificate.is_root]
    for certificate in path if issued else ():
        if constraints.refuses_key(certificate.algorithm):
            yield f"{auth} excludes the {certificate.algorithm.name} key of {certificate}"
    for certificate in issued if constraints.in_chain else ():
        if (scheme := signed_with(certificate)) not in constraints.in_chain:
            yield f"{auth} excludes {certificate}, which is signed with {scheme}"
    if (name := section.text("ca_id")) and not remote.named.authorities:
        wanted = parse_identity(name)
        if not any(wanted.is_in(ca, remote.daemon.rdn_matching) for ca in path[1:]):
            yield f"remote ca_id = {name} matches no CA of {path[0]}"
    for oid in section.items("cert_policy"):
        if lacking := _without_policy(oid, path):
            yield f"remote cert_policy demands {oid} of the whole chain, but {lacking} lacks it"


def _without_policy(oid: str, path: Path) -> Certificate | None:
    """A CA may allow any policy. Above one that maps policies, nothing is judged."""
    for position, certificate in enumerate(path):
        extensions = {extension.oid for extension in certificate.parsed.extensions}
        if ExtensionOID.POLICY_MAPPINGS in extensions:
            break
        policies = certificate.extension(x509.CertificatePolicies)
        has = {policy.policy_identifier.dotted_string for policy in policies or ()}
        if oid not in has and not (position and _ANY_POLICY in has):
            return certificate
    return None


def names_revocation_source(path: Path) -> bool:
    def asks_online(certificate: Certificate) -> bool:
        access = certificate.extension(x509.AuthorityInformationAccess)
        has_ocsp = any(a.access_method == AuthorityInformationAccessOID.OCSP for a in access or ())
        return has_ocsp or bool(certificate.extension(x509.CRLDistributionPoints))

    return any(asks_online(certificate) for certificate in path if not certificate.is_root)
