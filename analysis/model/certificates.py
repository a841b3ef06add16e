"""The size of a certificate as strongSwan's `pki` issues it (RFC 5280, section 4.1)."""

from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.chain import Member
from pqike.analysis.spec.der import algorithm_identifier
from pqike.analysis.spec.der import encoded_size as der

_VERSION = 5
_VALIDITY = 32
_OID_OF_ATTRIBUTE = 5
_AUTHORITY_KEY_IDENTIFIER = 33
_NULL_PARAMETERS = 2
_EC_PUBLIC_KEY_IDENTIFIER = {256: 21, 384: 18, 521: 18}


def identifier_bytes(signature: Signature) -> int:
    """The AlgorithmIdentifier of a signature, in a certificate or an AUTH payload."""
    return len(algorithm_identifier(signature.oid)) + _NULL_PARAMETERS * (
        signature.pki_type == "rsa"
    )


def _public_key_info_bytes(signature: Signature) -> int:
    ecdsa = signature.pki_type == "ecdsa"
    identifier = (
        _EC_PUBLIC_KEY_IDENTIFIER[signature.pki_bits] if ecdsa else identifier_bytes(signature)
    )
    return der(identifier + der(1 + signature.public_key_bytes))


def _name_bytes(subject: str) -> int:
    values = (part.partition("=")[2] for part in subject.split(","))
    return der(sum(der(der(_OID_OF_ATTRIBUTE + der(len(value)))) for value in values))


def leaf_bytes(leaf: Member, issuer: Member, signature: Signature) -> int:
    alternative_name = der(_OID_OF_ATTRIBUTE + der(der(der(len(leaf.san)))))
    to_be_signed = der(
        _VERSION
        + der(len(leaf.serial) // 2)
        + identifier_bytes(signature)
        + _name_bytes(issuer.subject)
        + _VALIDITY
        + _name_bytes(leaf.subject)
        + _public_key_info_bytes(signature)
        + der(der(_AUTHORITY_KEY_IDENTIFIER + alternative_name))
    )
    return der(to_be_signed + identifier_bytes(signature) + der(1 + signature.signature_bytes))
