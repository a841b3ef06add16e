"""Users' private keys, in the forms that tools write, and in the one that the daemon reads."""

import hashlib
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import SIGNATURES

if TYPE_CHECKING:
    from pqike.analysis.spec.certificate_files import Certificate

_ML_DSA = {der.algorithm_identifier(r.oid): r for r in SIGNATURES.values() if r.seed_bytes}
_SEED_TAG = 0x80  # RFC 9881, section 6
_SEED_BYTES = 32
_EXPANDED_BYTES = {"mldsa44": 2560, "mldsa65": 4032, "mldsa87": 4896}
_PUBLIC_KEY_HASH = slice(64, 128)  # tr in FIPS 204's skEncode


def as_pkcs8(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def with_point(key: ec.EllipticCurvePrivateKey, point: bytes) -> bytes:
    """As SEC 1. strongSwan pairs it with a certificate only if both compress the point alike."""
    form = serialization.PrivateFormat.TraditionalOpenSSL
    encoded = key.private_bytes(serialization.Encoding.DER, form, serialization.NoEncryption())
    *others, public = der.children(encoded)
    public = der.encode(public[0], der.encode(der.BIT_STRING, b"\0" + point))
    return der.encode(der.SEQUENCE, b"".join(others) + public)


def _pkcs8(algorithm: bytes, tag: int, secret: bytes) -> bytes:
    choice = der.encode(der.OCTET_STRING, der.encode(tag, secret))
    return der.encode(der.SEQUENCE, der.encode(der.INTEGER, b"\0") + algorithm + choice)


@dataclass(frozen=True)
class PrivateKey:
    file: str
    encoded: bytes = field(repr=False)

    @property
    def _algorithm(self) -> bytes:
        return der.children(self.encoded)[1]

    @cached_property
    def _ml_dsa_secret(self) -> bytes:
        """The seed where there is one, or else the expanded key; empty for any other key.

        RFC 9881 has the seed, the expanded key, or both. Tools also write either one bare, or the
        public key after the expanded one.
        """
        if not (row := _ML_DSA.get(self._algorithm)):
            return b""
        secret, expanded = der.content(der.children(self.encoded)[2]), _EXPANDED_BYTES[row.name]
        try:
            for _ in range(3):
                if len(secret) in (_SEED_BYTES, expanded, expanded + row.public_key_bytes):
                    return secret[:expanded]
                secret = der.content(secret)
        except ValueError:
            pass
        return b""

    @cached_property
    def _loaded(self) -> PrivateKeyTypes | None:
        encoded = self.encoded
        if len(self._ml_dsa_secret) == _SEED_BYTES:
            encoded = _pkcs8(self._algorithm, _SEED_TAG, self._ml_dsa_secret)
        try:
            with warnings.catch_warnings(action="ignore"):
                return serialization.load_der_private_key(encoded, None)
        except (UnsupportedAlgorithm, InternalError, TypeError, ValueError):
            return None

    @property
    def is_understood(self) -> bool:
        """Whether it is sure that a certificate which it does not match is another key's."""
        return bool(self._loaded or self._ml_dsa_secret)

    def belongs_to(self, certificate: "Certificate") -> bool:
        public = certificate.raw_public_key
        if self._loaded:
            try:
                return self._loaded.public_key() == certificate.parsed.public_key()
            except (UnsupportedAlgorithm, ValueError):
                return False
        if self._ml_dsa_secret:
            return self._ml_dsa_secret[_PUBLIC_KEY_HASH] == hashlib.shake_256(public).digest(64)
        # The schemes that only liboqs has keep the public key after the secret one.
        return public in self.encoded

    def for_daemon(self, certificate: "Certificate") -> bytes:
        """Without a seed, the oqs plugin needs the public key after the expanded one."""
        if isinstance(self._loaded, ec.EllipticCurvePrivateKey):
            return with_point(self._loaded, certificate.raw_public_key)
        if self._loaded:
            return as_pkcs8(self._loaded)
        if self._ml_dsa_secret:
            pair = self._ml_dsa_secret + certificate.raw_public_key
            return _pkcs8(self._algorithm, der.OCTET_STRING, pair)
        return self.encoded
