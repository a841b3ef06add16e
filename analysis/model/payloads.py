"""The payloads that strongSwan 6.1.0 puts in each message, with their sizes in bytes.

Formats: RFC 7296, section 3. The tests hold these against real daemons to the byte.
"""

from pqike.analysis.model.certificates import identifier_bytes, leaf_bytes
from pqike.analysis.spec.catalogue import Cipher, KeyExchange
from pqike.analysis.spec.chain import default_chain
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.suite import Suite

Payloads = dict[str, int]

_NOTIFY = 8
_TRANSFORM = 8
_SHA1 = 20
_CERTIFICATE_REQUEST = 5 + _SHA1


def key_exchange(method: KeyExchange, request: bool) -> Payloads:
    return {"key exchange": 8 + (method.initiator_bytes if request else method.responder_bytes)}


def _security_association(cipher: Cipher, other_transforms: int, spi_bytes: int) -> int:
    transforms = 1 + bool(cipher.integrity_id) + other_transforms
    return 4 + 8 + spi_bytes + _TRANSFORM * transforms + 4 * bool(cipher.key_bits)


def sa_init(suite: Suite, settings: Settings, request: bool) -> Payloads:
    notifies = (
        2 * (_NOTIFY + _SHA1)  # NAT_DETECTION_SOURCE_IP and NAT_DETECTION_DESTINATION_IP
        + _NOTIFY  # IKEV2_FRAGMENTATION_SUPPORTED
        + (_NOTIFY + 2 * 4)  # SIGNATURE_HASH_ALGORITHMS: three SHA-2 sizes and Identity
        + _NOTIFY * (len(suite.key_exchanges) > 1)  # INTERMEDIATE_EXCHANGE_SUPPORTED
        # REDIRECT_SUPPORTED; or CHILDLESS_IKEV2_SUPPORTED and MULTIPLE_AUTH_SUPPORTED
        + _NOTIFY * (1 if request else 2)
    )
    return {
        "proposal": _security_association(settings.cipher_row, 1 + len(suite.key_exchanges), 0),
        **key_exchange(suite.key_exchanges[0], request),
        "nonce": 4 + 32,
        "certificate request": 0 if request else _CERTIFICATE_REQUEST,
        "notifies": notifies,
    }


def auth(suite: Suite, settings: Settings, request: bool) -> Payloads:
    chain, signature = default_chain(), suite.signature
    sender = chain.initiator if request else chain.responder
    address = 16 if settings.ipv6 else 4
    # MOBIKE_SUPPORTED and NO_ADDITIONAL_ADDRESSES
    notifies = 2 * _NOTIFY * settings.mobike
    if request:
        # MULTIPLE_AUTH_SUPPORTED, EAP_ONLY_AUTHENTICATION and IKEV2_MESSAGE_ID_SYNC_SUPPORTED
        notifies += 3 * _NOTIFY
    # One attribute: empty in the request; the address, for IPv6 with a prefix, in the response.
    configuration = 8 + 4 + (0 if request else address + settings.ipv6)
    # The ESP proposal has a transform for sequence numbers, and each side one traffic selector.
    child_sa = _security_association(settings.cipher_row, 1, 4) + 2 * (8 + 8 + 2 * address)
    return {
        "identities": 8 + len(sender.san) + (8 + len(chain.responder.san)) * request,
        "certificate": 5 + leaf_bytes(sender, chain.root, signature),
        "certificate request": _CERTIFICATE_REQUEST * request,
        "signature": 8 + 1 + identifier_bytes(signature) + signature.signature_bytes,
        "virtual IP": configuration * settings.virtual_ip,
        "CHILD_SA": child_sa * settings.child_sa,
        "notifies": notifies,
    }
