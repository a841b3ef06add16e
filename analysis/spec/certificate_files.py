"""Certificates, and the files that hold them: PEM, DER, PKCS#7 and PKCS#12."""

import base64
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import InternalError, InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs7, pkcs12

from pqike.analysis.spec import der, lenient_x509
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.private_keys import PrivateKey, as_pkcs8
from pqike.analysis.spec.signatures import BROKEN_HASHES, signature_of_key
from pqike.errors import InputError

MOST_FILE_BYTES = 1024 * 1024

_PEM_BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 #]+)-----([^-]*(?:-[^-]+)*)-----END \1-----")
# Those of RSA, ECDSA, Ed25519 and Ed448, each of which holds its keys and its signatures.
_CLASSICAL_ARCS = ("1.2.840.113549.1.1.", "1.2.840.10045.", "1.3.101.112", "1.3.101.113")
_DER = serialization.Encoding.DER
_KEY_BAGS = [der.content(der.algorithm_identifier(f"1.2.840.113549.1.12.10.1.{n}")) for n in (1, 2)]

ExtensionT = TypeVar("ExtensionT", bound=x509.ExtensionType)


@dataclass(frozen=True)
class Certificate:
    file: str
    encoded: bytes

    @cached_property
    def parsed(self) -> x509.Certificate:
        """For names, dates and extensions. It may be a tidied copy; `encoded` is what is sent."""
        return lenient_x509.parse(self.encoded)

    def __str__(self) -> str:
        return f"{self.file} ({self.parsed.subject.rfc4514_string()!r})"

    @property
    def public_key_info(self) -> bytes:
        return der.public_key_info(self.encoded)

    @property
    def raw_public_key(self) -> bytes:
        _, bits = der.children(self.public_key_info)
        return der.content(bits)[1:]

    @property
    def _key_type(self) -> list[bytes]:
        """The OID and its parameters."""
        return der.children(der.children(self.public_key_info)[0])

    @property
    def key_oid(self) -> str:
        return asn1.decode_der(x509.ObjectIdentifier, self._key_type[0]).dotted_string

    @cached_property
    def algorithm(self) -> Signature:
        """What the key signs with. For RSA that is PKCS#1 v1.5, as in strongSwan by default."""
        oid, *parameters = self._key_type
        signed_with = der.children(der.children(self.encoded)[1])[0]
        return signature_of_key(
            self.key_oid,
            b"".join(parameters),
            self.raw_public_key,
            der.signature_value(self.encoded),
            sample_is_alike=signed_with == oid or self.is_root,
        )

    def extension(self, kind: type[ExtensionT]) -> ExtensionT | None:
        return next((e.value for e in self.parsed.extensions if isinstance(e.value, kind)), None)

    @cached_property
    def is_root(self) -> bool:
        """A leaf may bear the name of its CA, as when both took OpenSSL's defaults."""
        return self.parsed.subject == self.parsed.issuer and (self.is_ca or self.signed(self))

    @property
    def broken_hash(self) -> str:
        """The hash of its issuer's signature, if that is broken."""
        try:
            hasher = self.parsed.signature_hash_algorithm
        except (UnsupportedAlgorithm, ValueError):
            return ""
        return hasher.name if hasher and hasher.name in BROKEN_HASHES else ""

    @property
    def is_ca(self) -> bool:
        constraints = self.extension(x509.BasicConstraints)
        return bool(constraints and constraints.ca)

    def signed(self, other: "Certificate") -> bool:
        """Where cryptography cannot verify, the names decide, and the probe checks the rest."""
        scheme = other.parsed.signature_algorithm_oid.dotted_string
        if any(scheme.startswith(arc) != self.key_oid.startswith(arc) for arc in _CLASSICAL_ARCS):
            return False
        try:
            with warnings.catch_warnings(action="ignore"):
                # A tidied copy has lost its signature.
                if other.parsed.signature:
                    other.parsed.verify_directly_issued_by(self.parsed)
        except InvalidSignature:
            return False
        except (UnsupportedAlgorithm, TypeError, ValueError):
            pass
        return other.parsed.issuer == self.parsed.subject


def as_certificate(file: str, encoded: bytes) -> Certificate | None:
    """Bytes after the certificate, such as a final newline, are no part of it."""
    try:
        certificate = Certificate(file, der.first_element(encoded))
        _ = str(certificate), certificate.algorithm
    except (ValueError, IndexError):
        return None
    return certificate


def file_content(path: Path, file: str) -> bytes:
    if path.stat().st_size > MOST_FILE_BYTES:
        raise InputError(f"{file} is larger than the limit of {MOST_FILE_BYTES // 1024} KiB")
    return path.read_bytes()


def pem_blocks(content: bytes) -> list[tuple[str, bytes]]:
    """The label and the undecoded body of each."""
    return [(label.decode(), body) for label, body in _PEM_BLOCK.findall(content)]


def decoded(body: bytes) -> bytes:
    """Empty where the base64 is damaged."""
    try:
        return base64.b64decode(body + b"==")
    except ValueError:
        return b""


def _from_bundle(file: str, certificates: list[x509.Certificate]) -> list[Certificate]:
    return [c for one in certificates if (c := as_certificate(file, one.public_bytes(_DER)))]


def pkcs7_certificates(file: str, encoded: bytes) -> list[Certificate]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _from_bundle(file, pkcs7.load_der_pkcs7_certificates(encoded))
    except (ValueError, UnsupportedAlgorithm, InternalError, x509.InvalidVersion):
        raise InputError(
            f"{file} is PKCS#7, but cannot be read; `openssl pkcs7 -print_certs` extracts its "
            "certificates"
        ) from None


class LockedBundle(InputError):
    """A PKCS#12 file that the password does not open. A damaged one looks the same."""


def _without_keys(pfx: bytes) -> bytes:
    """The same file without the parts that hold keys, and so without its MAC (RFC 7292)."""
    version, auth_safe, *_mac = der.children(pfx)
    kind, wrapped = der.children(auth_safe)
    parts = der.children(der.content(der.content(wrapped)))
    kept = b"".join(part for part in parts if not any(bag in part for bag in _KEY_BAGS))
    wrapped = der.encode(wrapped[0], der.encode(der.OCTET_STRING, der.encode(der.SEQUENCE, kept)))
    return der.encode(der.SEQUENCE, version + der.encode(der.SEQUENCE, kind + wrapped))


def pkcs12_contents(
    file: str, encoded: bytes, password: bytes | None = None
) -> tuple[list[Certificate], PrivateKey | None]:
    """cryptography refuses a whole file for a key such as SLH-DSA's, which is then left out."""
    for whole in (True, False):
        try:
            with warnings.catch_warnings(action="ignore"):
                pfx = encoded if whole else _without_keys(encoded)
                key, own, others = pkcs12.load_key_and_certificates(pfx, password)
        except (ValueError, TypeError, UnsupportedAlgorithm, InternalError, x509.InvalidVersion):
            continue
        certificates = _from_bundle(file, [own, *others] if own else others)
        if certificates or key:
            return certificates, PrivateKey(file, as_pkcs8(key)) if key else None
    how = "with that password" if password else "without a password"
    raise LockedBundle(f"{file} is PKCS#12, and does not open {how}")
