"""The payloads that strongSwan 6.1.0 puts in each message, with their sizes in bytes.

Formats: RFC 7296, section 3. The tests hold these against real daemons to the byte.
"""

import math

from pqike.analysis.model.certificates import chain_shape, identifier_bytes
from pqike.analysis.spec.catalogue import Cipher, KeyExchange
from pqike.analysis.spec.chain import PPK_ID
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.suite import Suite

Payloads = dict[str, int]

MOST_PAYLOAD_BYTES = 65_535
CERTIFICATE_HEADER = 5

_PRF_BYTES = {2: 20, 4: 16, 5: 32, 6: 48, 7: 64}
NOTIFY_BYTES = 8
_TRANSFORM = 8
_SHA1 = 20
_CERTIFICATE_REQUEST = 5 + _SHA1


def key_exchange(method: KeyExchange, request: bool) -> Payloads:
    """Data beyond one payload's 16-bit length goes into further payloads."""
    size = method.initiator_bytes if request else method.responder_bytes
    return {"key exchange": size + 8 * math.ceil(size / (MOST_PAYLOAD_BYTES - 8))}


def sends_certificates(suite: Suite, settings: Settings) -> bool:
    return suite.signature.has_keys and settings.credentials == "certificate"


def asks_for_certificates(suite: Suite, settings: Settings, initiator: bool) -> bool:
    """A responder's CERTREQ names every CA that it holds, so one with intermediates sends none.

    The initiator would take those as trusted, and leave them out of its IKE_AUTH.
    """
    asks = chain_shape(suite.signature, settings).asks(initiator)
    return sends_certificates(suite, settings) and asks


def _security_association(cipher: Cipher, other_transforms: int, spi_bytes: int) -> int:
    transforms = 1 + bool(cipher.integrity_id) + other_transforms
    return 4 + 8 + spi_bytes + _TRANSFORM * transforms + 4 * bool(cipher.key_bits)


def sa_init(suite: Suite, settings: Settings, request: bool) -> Payloads:
    notifies = (
        2 * (NOTIFY_BYTES + _SHA1)  # NAT_DETECTION_SOURCE_IP and NAT_DETECTION_DESTINATION_IP
        + NOTIFY_BYTES  # IKEV2_FRAGMENTATION_SUPPORTED
        + (NOTIFY_BYTES + 2 * 4)  # SIGNATURE_HASH_ALGORITHMS: three SHA-2 sizes and Identity
        + NOTIFY_BYTES * (len(suite.key_exchanges) > 1)  # INTERMEDIATE_EXCHANGE_SUPPORTED
        + NOTIFY_BYTES * settings.ppk  # USE_PPK
        # REDIRECT_SUPPORTED; or CHILDLESS_IKEV2_SUPPORTED and MULTIPLE_AUTH_SUPPORTED
        + NOTIFY_BYTES * (1 if request else 2)
    )
    return {
        "proposal": _security_association(settings.cipher_row, 1 + len(suite.key_exchanges), 0),
        **key_exchange(suite.key_exchanges[0], request),
        "nonce": 4 + 32,
        "certificate request": _CERTIFICATE_REQUEST
        * (not request and asks_for_certificates(suite, settings, False)),
        "notifies": notifies,
    }


def auth(suite: Suite, settings: Settings, request: bool) -> Payloads:
    chain = chain_shape(suite.signature, settings)
    signature = chain.signer(suite.signature, request)
    sender = chain.initiator if request else chain.responder
    address = 16 if settings.ipv6 else 4
    # MOBIKE_SUPPORTED and NO_ADDITIONAL_ADDRESSES
    notifies = 2 * NOTIFY_BYTES * settings.mobike
    if request:
        # MULTIPLE_AUTH_SUPPORTED, EAP_ONLY_AUTHENTICATION and IKEV2_MESSAGE_ID_SYNC_SUPPORTED
        notifies += 3 * NOTIFY_BYTES
    if settings.ppk:
        notifies += NOTIFY_BYTES + (1 + len(PPK_ID)) * request  # PPK_IDENTITY
    proof = _PRF_BYTES[settings.cipher_row.prf_id]
    if signature.has_keys:
        proof = 1 + identifier_bytes(signature) + signature.signature_bytes
    certificates = sum(CERTIFICATE_HEADER + size for size in sender.certificate_bytes)
    # One attribute: empty in the request; the address, for IPv6 with a prefix, in the response.
    configuration = 8 + 4 + (0 if request else address + settings.ipv6)
    # The ESP proposal has a transform for sequence numbers, and each side one traffic selector.
    child_sa = _security_association(settings.cipher_row, 1, 4) + 2 * (8 + 8 + 2 * address)
    return {
        "identities": 8 + sender.identity_bytes + (8 + chain.responder.identity_bytes) * request,
        "certificates": certificates * sends_certificates(suite, settings),
        "certificate request": _CERTIFICATE_REQUEST
        * (request and asks_for_certificates(suite, settings, True)),
        "signature": 8 + proof,
        "virtual IP": configuration * settings.virtual_ip,
        "CHILD_SA": child_sa * settings.child_sa,
        "notifies": notifies,
    }
