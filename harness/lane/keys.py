"""RSA and ECDSA keys of any form, where `pki` has only a few curves and one exponent."""

import math

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.certificate_files import Certificate
from pqike.analysis.spec.private_keys import as_pkcs8, with_point
from pqike.errors import InputError

_DER = serialization.Encoding.DER
_USUAL_EXPONENT = 65537
_MOST_RSA_ATTEMPTS = 100
_MOST_ECDSA_ATTEMPTS = 5000
"""On brainpoolP384r1, only one signature in 120 has the longest length."""
_ECDSA_DIGESTS = {
    der.content(der.algorithm_identifier(f"1.2.840.10045.4.{arcs}")): digest
    for arcs, digest in (
        ("1", hashes.SHA1()),
        ("3.2", hashes.SHA256()),
        ("3.3", hashes.SHA384()),
        ("3.4", hashes.SHA512()),
    )
}


def _ecdsa_key(signature: Signature) -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.get_curve_for_oid(x509.ObjectIdentifier(signature.curve))())


def new_ecdsa_key(signature: Signature) -> bytes:
    return as_pkcs8(_ecdsa_key(signature))


def _rsa_key(bits: int, exponent: int) -> rsa.RSAPrivateKey | None:
    """OpenSSL keeps an odd size only with the exponent 3. The primes then serve most others."""
    first = _USUAL_EXPONENT if (exponent, bits % 2) == (_USUAL_EXPONENT, 0) else 3
    for _ in range(_MOST_RSA_ATTEMPTS):
        made = rsa.generate_private_key(first, bits).private_numbers()
        p, q = made.p, made.q
        if math.gcd(exponent, (p - 1) * (q - 1)) == 1:
            d = rsa.rsa_recover_private_exponent(exponent, p, q)
            public = rsa.RSAPublicNumbers(exponent, p * q)
            numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), made.iqmp, public)
            return numbers.private_key(unsafe_skip_rsa_key_validation=True)
    return None


def new_key_like(original: Certificate) -> tuple[bytes, bytes]:
    """A private key, and its SubjectPublicKeyInfo in the form and at the size of the original."""
    signature, old = original.algorithm, original.raw_public_key
    if signature.pki_type == "rsa":
        exponent = int.from_bytes(der.content(der.children(old)[1]))
        usable = exponent % 2 and 1 < exponent.bit_length() < signature.pki_bits
        if not (rsa_key := usable and _rsa_key(signature.pki_bits, exponent)):
            raise InputError(f"{original} has an RSA exponent that no key can have")
        private = as_pkcs8(rsa_key)
        new = rsa_key.public_key().public_bytes(_DER, serialization.PublicFormat.PKCS1)
    else:
        ec_key, forms = _ecdsa_key(signature), serialization.PublicFormat
        whole = len(old) == signature.public_key_bytes
        form = forms.UncompressedPoint if whole else forms.CompressedPoint
        new = ec_key.public_key().public_bytes(serialization.Encoding.X962, form)
        private = with_point(ec_key, new)
    key_type = der.children(original.public_key_info)[0]
    return private, der.encode(der.SEQUENCE, key_type + der.encode(der.BIT_STRING, b"\0" + new))


def ecdsa_signature(key: bytes, data: bytes, scheme: bytes, length: int) -> bytes:
    """ECDSA signatures vary in length. This has the given one, or else the nearest that came."""
    signer = serialization.load_der_private_key(key, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    if not (digest := _ECDSA_DIGESTS.get(der.children(scheme)[0])):
        raise InputError("a certificate is signed with ECDSA and a hash that strongSwan lacks")
    by_length: dict[int, bytes] = {}
    for _ in range(_MOST_ECDSA_ATTEMPTS):
        signature = signer.sign(data, ec.ECDSA(digest))
        if len(signature) == length:
            return signature
        by_length[len(signature)] = signature
    return by_length[min(by_length, key=lambda found: abs(found - length))]
