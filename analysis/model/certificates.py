"""The size of a certificate as strongSwan's `pki` issues it (RFC 5280, section 4.1)."""

from functools import cache

from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.chain import ChainShape, Member, PeerShape, members
from pqike.analysis.spec.der import algorithm_identifier
from pqike.analysis.spec.der import encoded_size as der
from pqike.analysis.spec.settings import Settings

_VERSION = 5
_VALIDITY = 32
_OID_OF_ATTRIBUTE = 5
_AUTHORITY_KEY_IDENTIFIER = 33
_CA_EXTENSIONS = 17 + 16 + 31  # basicConstraints, keyUsage and subjectKeyIdentifier
_NULL_PARAMETERS = 2
_PSS_PARAMETERS = 54
_RSA_PUBLIC_KEY_IDENTIFIER = 15
_OID_OF_EC_KEY = 9


def identifier_bytes(signature: Signature) -> int:
    """The AlgorithmIdentifier of a signature, in a certificate or an AUTH payload."""
    bare = len(algorithm_identifier(signature.oid))
    if signature.pki_type != "rsa":
        return bare
    return bare + (_PSS_PARAMETERS if signature.pss else _NULL_PARAMETERS)


def _public_key_info_bytes(signature: Signature) -> int:
    identifier = identifier_bytes(signature)
    if signature.pki_type == "ecdsa":
        identifier = _OID_OF_EC_KEY + len(algorithm_identifier(signature.curve))
    elif signature.pki_type == "rsa":
        identifier = _RSA_PUBLIC_KEY_IDENTIFIER
    return der(identifier + der(1 + signature.public_key_bytes))


def name_bytes(subject: str) -> int:
    values = (part.partition("=")[2] for part in subject.split(","))
    return der(sum(der(der(_OID_OF_ATTRIBUTE + der(len(value)))) for value in values))


def certificate_bytes(member: Member) -> int:
    """For a leaf or an intermediate; a root is never sent."""
    assert member.issuer
    signer = member.issuer.signature
    alternative_name = der(_OID_OF_ATTRIBUTE + der(der(der(len(member.san)))))
    extensions = _AUTHORITY_KEY_IDENTIFIER + (_CA_EXTENSIONS if member.is_ca else alternative_name)
    to_be_signed = der(
        _VERSION
        + der(len(member.serial) // 2)
        + identifier_bytes(signer)
        + name_bytes(member.issuer.subject)
        + _VALIDITY
        + name_bytes(member.subject)
        + _public_key_info_bytes(member.signature)
        + der(der(extensions))
    )
    return der(to_be_signed + identifier_bytes(signer) + der(1 + signer.signature_bytes))


@cache
def _issued_shape(signature: Signature, chain: str) -> ChainShape:
    _root, *intermediates, initiator, responder = members(signature, chain)

    def shape(leaf: Member) -> PeerShape:
        sent = [leaf, *reversed(intermediates)] if signature.has_keys else []
        sizes = tuple(map(certificate_bytes, sent))
        return PeerShape(identity=leaf.san, identity_bytes=len(leaf.san), certificate_bytes=sizes)

    return ChainShape(initiator=shape(initiator), responder=shape(responder))


def chain_shape(signature: Signature, settings: Settings) -> ChainShape:
    return settings.certs or _issued_shape(signature, settings.chain)
