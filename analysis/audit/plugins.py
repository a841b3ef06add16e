"""Whether the plugins that strongswan.conf loads provide what a connection uses."""

from collections.abc import Iterable, Iterator

from pqike.analysis.audit.connection import EAP, Connection
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.keywords import LIBRARIES, Needs, Transform, needs
from pqike.analysis.spec.catalogue import Signature

_ALWAYS = {
    "a nonce": needs("nonce", f"random rdrand padlock af-alg gcrypt pkcs11 tpm {LIBRARIES}"),
    "key derivation": needs(f"kdf {LIBRARIES}"),
    "a socket": needs("socket-default socket-dynamic socket-win"),
    "the kernel's addresses": needs("kernel-netlink kernel-pfroute kernel-iph"),
    "swanctl's interface": needs("vici"),
}
_KEYS = {
    "rsa": f"gmp gcrypt {LIBRARIES}",
    "ecdsa": LIBRARIES,
    "ed25519": f"curve25519 {LIBRARIES}",
    "ed448": "openssl wolfssl",
    "": "oqs",
}
_USUAL_CHOICES = ("ml", "openssl", "kdf", "x509", "socket-default", "kernel-netlink")


def _missing(connection: Connection, what: str, wanted: Needs) -> str | None:
    if (group := connection.daemon.lacks(wanted)) is None:
        return None
    if not group:
        return f"no plugin of strongSwan 6.1.0 provides {what}"
    if group == {"oqs"}:
        return f"no loaded plugin provides {what}; only pqike's daemon has one, named oqs"
    names = [name for name in _USUAL_CHOICES if name in group] or sorted(group)
    return f"no loaded plugin provides {what}; load {' or '.join(names)}"


def _authentication_needs(
    connection: Connection, keys: Iterable[Signature], has_certificates: bool
) -> Iterator[tuple[str, Needs]]:
    for key in keys:
        yield f"{key.name} signatures", needs(_KEYS[key.pki_type])
    if has_certificates:
        yield "certificates", needs("x509 openssl", "pem")
    for one in connection.rounds:
        method = one.eap_method
        if one.method == EAP and method.removeprefix("eap-")[:1].isalpha() and method != EAP:
            yield method, needs(method)
        if one.section.text("cert_policy"):
            yield "cert_policy", needs("constraints")
    if any(one.method == EAP and one.section.text("eap_id") for one in connection.remote_rounds):
        yield "the request for eap_id", needs("eap-identity")


def unreadable(connection: Connection) -> Iterator[str]:
    """The daemon cannot load a certificate or a public key whose algorithm it lacks."""
    for named in (one.named for one in connection.rounds):
        keys = [c.algorithm for c in (*named.certificates, *named.authorities)]
        for key in (*keys, *filter(None, named.raw_keys)):
            if message := _missing(connection, f"{key.name} keys", needs(_KEYS[key.pki_type])):
                yield message
        if named.raw_keys and (message := _missing(connection, "raw public keys", needs("pubkey"))):
            yield message


def check_plugins(
    connection: Connection,
    used: Iterable[Transform],
    keys: Iterable[Signature],
    has_certificates: bool,
    remarks: Remarks,
) -> None:
    """`used` is what the handshake needs; any other algorithm fails only if a peer picks it."""
    transforms = dict.fromkeys(used)
    required = [
        *_ALWAYS.items(),
        *((transform.name, transform.plugins) for transform in transforms),
        *_authentication_needs(connection, keys, has_certificates),
    ]
    for what, wanted in required:
        if message := _missing(connection, what, wanted):
            remarks.obstacle("plugins", message)
    offered = [transform for proposal in connection.proposals for transform in proposal.transforms]
    for child in connection.children:
        offered += [method for proposal in child.proposals for method in proposal.methods]
    for transform in dict.fromkeys(offered):
        message = _missing(connection, transform.name, transform.plugins)
        if message and transform not in transforms:
            remarks.warn("plugins", f"{message}, or a handshake or rekey that selects it fails")
    loaded = connection.daemon.plugins or {"ml"}
    left_to_a_library = not loaded & {"ml", "oqs"} and loaded & set(LIBRARIES.split())
    if left_to_a_library and any(transform.name.startswith("mlkem") for transform in transforms):
        message = "ml is not loaded, so ML-KEM needs a library that has it, such as OpenSSL 3.5"
        remarks.warn("plugins", message)
