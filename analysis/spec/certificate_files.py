"""Reads certificates and private keys from a folder, as PEM or DER, under any names."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import SIGNATURES, Signature
from pqike.errors import InputError

MOST_FILES = 200
MOST_FILE_BYTES = 1024 * 1024

_PEM_BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 ]+)-----([^-]*(?:-[^-]+)*)-----END \1-----")
_SUFFIXES = (".pem", ".crt", ".cer", ".der", ".key")
_SEED_TAG = 0x80  # RFC 9881, section 6
_CURVES = {256: "1.2.840.10045.3.1.7", 384: "1.3.132.0.34", 521: "1.3.132.0.35"}
_SLH_DSA = re.compile(r"2\.16\.840\.1\.101\.3\.4\.3\.(2\d|3[01])")
_KEY_VERSIONS = (b"\x02\x01\x00", b"\x02\x01\x01")
_KEY_OIDS = {"rsa": "1.2.840.113549.1.1.1", "ecdsa": "1.2.840.10045.2.1"}


@dataclass(frozen=True)
class Certificate:
    file: str
    encoded: bytes

    @cached_property
    def parsed(self) -> x509.Certificate:
        return x509.load_der_x509_certificate(self.encoded)

    def __str__(self) -> str:
        return f"{self.file} ({self.parsed.subject.rfc4514_string()!r})"

    @property
    def public_key_info(self) -> bytes:
        return der.public_key_info(self.encoded)

    @property
    def raw_public_key(self) -> bytes:
        return der.content(der.children(self.public_key_info)[1])[1:]

    @property
    def algorithm(self) -> Signature:
        oid = self.parsed.public_key_algorithm_oid.dotted_string
        parameters = der.children(der.children(self.public_key_info)[0])[1:]
        for row in SIGNATURES.values():
            same_type = _KEY_OIDS.get(row.pki_type, row.oid) == oid
            if same_type and row.public_key_bytes == len(self.raw_public_key):
                curve = _CURVES[row.pki_bits] if row.pki_type == "ecdsa" else None
                if not curve or parameters == der.children(der.algorithm_identifier(curve)):
                    return row
        if _SLH_DSA.fullmatch(oid):
            raise InputError(
                f"{self} has an SLH-DSA key, which liboqs 0.13.0 lacks; "
                "SPHINCS+ has the same sizes, as in --set chain=sphincs128s"
            )
        raise InputError(
            f"{self} has a {len(self.raw_public_key)}-byte key of type {oid}, whose type, size or "
            "curve is not among those of `pqike list sigs`"
        )

    @property
    def is_root(self) -> bool:
        return self.parsed.subject == self.parsed.issuer

    @property
    def is_ca(self) -> bool:
        return any(
            isinstance(e.value, x509.BasicConstraints) and e.value.ca
            for e in self.parsed.extensions
        )

    def signed(self, other: "Certificate") -> bool:
        """Where cryptography lacks the scheme, the names decide, and the probe checks the rest."""
        try:
            other.parsed.verify_directly_issued_by(self.parsed)
        except InvalidSignature:
            return False
        except (UnsupportedAlgorithm, TypeError, ValueError):
            return other.parsed.issuer == self.parsed.subject
        return True


@dataclass(frozen=True)
class PrivateKey:
    file: str
    encoded: bytes = field(repr=False)

    def _seed_only(self) -> bytes:
        """OpenSSL writes ML-DSA's seed and expanded key together, which cryptography refuses."""
        version, algorithm, inner, *_ = der.children(self.encoded)
        seeded = [der.algorithm_identifier(r.oid) for r in SIGNATURES.values() if r.seed_bytes]
        if algorithm not in seeded or der.content(inner)[:1] != bytes([der.SEQUENCE]):
            return self.encoded
        seed, _expanded = der.children(der.content(inner))
        choice = der.encode(der.OCTET_STRING, der.encode(_SEED_TAG, der.content(seed)))
        return der.encode(der.SEQUENCE, version + algorithm + choice)

    def belongs_to(self, certificate: Certificate) -> bool:
        try:
            public = serialization.load_der_private_key(self._seed_only(), None).public_key()
        except (UnsupportedAlgorithm, ValueError):
            # The schemes that only liboqs has keep the public key after the secret one.
            return certificate.raw_public_key in self.encoded
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        return public.public_bytes(serialization.Encoding.DER, form) == certificate.public_key_info


def _recognise(file: str, encoded: bytes) -> Certificate | PrivateKey | None:
    try:
        parts = der.children(encoded)
        if len(parts) > 2 and parts[0] in _KEY_VERSIONS:
            return PrivateKey(file, encoded)
        certificate = Certificate(file, encoded)
        _ = (
            certificate.parsed.extensions,
            str(certificate),
            certificate.parsed.issuer,
            certificate.raw_public_key,
        )
    except (
        ValueError,
        TypeError,
        KeyError,
        x509.InvalidVersion,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
    ):
        return None
    return certificate


def _content(path: Path, file: str) -> bytes:
    if path.stat().st_size > MOST_FILE_BYTES:
        raise InputError(f"{file} is larger than the limit of {MOST_FILE_BYTES // 1024} KiB")
    return path.read_bytes()


def read_certificates(path: Path, file: str) -> list[Certificate]:
    """One or more. A private key that shares the file is not decoded."""
    content = _content(path, file) if path.is_file() or not path.exists() else b""
    bodies = [body for kind, body in _PEM_BLOCK.findall(content) if kind == b"CERTIFICATE"]
    try:
        encodings = [base64.b64decode(body + b"==") for body in bodies] or [content]
    except ValueError:
        encodings = []
    found = [c for encoded in encodings if isinstance(c := _recognise(file, encoded), Certificate)]
    if not found:
        raise InputError(f"{file} holds no certificate, as PEM or DER")
    return found


def _read_file(path: Path, file: str) -> Iterator[Certificate | PrivateKey]:
    content = _content(path, file)
    blocks = _PEM_BLOCK.findall(content)
    for kind, body in blocks:
        if b"ENCRYPTED" in kind + body[:40]:
            raise InputError(f"{file} holds an encrypted key; take it out, since no key is needed")
        if kind == b"CERTIFICATE" or kind.endswith(b"PRIVATE KEY"):
            if not (found := _recognise(file, base64.b64decode(body + b"=="))):
                raise InputError(f"{file} holds a damaged {kind.decode().lower()}")
            yield found
    if not blocks and (found := _recognise(file, content)):
        yield found
    elif not blocks and path.suffix.lower() in _SUFFIXES:
        raise InputError(f"{file} is neither a certificate nor a plain private key, as PEM or DER")


def read_folder(folder: Path) -> Iterator[Certificate | PrivateKey]:
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    # One level down too, as in a swanctl folder with x509/, x509ca/ and private/.
    paths += [inner for path in paths if path.is_dir() for inner in path.glob("[!.]*")]
    if len(paths) > MOST_FILES:
        raise InputError(f"it has {len(paths):,} entries, but the limit is {MOST_FILES}")
    for path in sorted(filter(Path.is_file, paths)):
        try:
            yield from _read_file(path, str(path.relative_to(folder)))
        except ValueError:
            raise InputError(f"{path.name} holds damaged base64") from None
