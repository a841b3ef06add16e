"""What a folder of certificates holds. A file's content says what it is, and never its name."""

import getpass
import os
import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from pqike.analysis.spec import certificate_files as files
from pqike.analysis.spec import der
from pqike.analysis.spec.certificate_files import Certificate, LockedBundle
from pqike.analysis.spec.private_keys import PrivateKey
from pqike.errors import InputError

MOST_FILES = 200
PASSWORD_VARIABLE = "PQIKE_PKCS12_PASSWORD"

_SUFFIXES = (".pem", ".crt", ".cer", ".der", ".key", ".p7b", ".p7c", ".p12", ".pfx")
_LABELS = ("CERTIFICATE", "PRIVATE KEY", "PKCS7", "PKCS #7 SIGNED DATA", "CMS", "PKCS12")
_KEY_VERSIONS = (b"\x02\x01\x00", b"\x02\x01\x01")
_PKCS12_VERSION = b"\x02\x01\x03"
_SIGNED_DATA = der.content(der.algorithm_identifier("1.2.840.113549.1.7.2"))
# The arcs of PKCS#5's and PKCS#12's ways to encrypt with a password.
_PASSWORD_ARCS = (bytes.fromhex("2a864886f70d0105"), bytes.fromhex("2a864886f70d010c01"))


def _opening(encoded: bytes) -> bytes:
    """What follows a sequence's header. A bundle may be BER, which need not state its length."""
    if len(encoded) < 2 or encoded[0] != der.SEQUENCE:
        return b""
    return encoded[2 + (encoded[1] & 0x7F if encoded[1] & 0x80 else 0) :]


def _is_plain_key(encoded: bytes) -> bool:
    try:
        return _opening(encoded).startswith(_KEY_VERSIONS) and len(der.children(encoded)) > 2
    except ValueError:
        return False


def _is_of_no_use(encoded: bytes) -> bool:
    """A revocation list, a request or a public key."""
    for load in (x509.load_der_x509_crl, x509.load_der_x509_csr, serialization.load_der_public_key):
        try:
            with warnings.catch_warnings(action="ignore"):
                load(encoded)
        except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
            continue
        return True
    return False


@dataclass
class Folder:
    certificates: list[Certificate] = field(default_factory=list)
    keys: list[PrivateKey] = field(default_factory=list)
    encrypted_keys: list[str] = field(default_factory=list)
    """The files' names. No key is needed, so these stay shut."""
    locked: list[str] = field(default_factory=list)
    """What to say of each PKCS#12 file that did not open."""

    def _add_pkcs12(self, file: str, encoded: bytes) -> None:
        def opens(password: str) -> bool:
            try:
                found, key = files.pkcs12_contents(file, encoded, os.fsencode(password) or None)
            except LockedBundle:
                return False
            self.certificates += found
            self.keys += [key] if key else []
            return True

        given = os.environ.get(PASSWORD_VARIABLE, "")
        if (given and opens(given)) or opens(""):
            return
        if sys.stdin.isatty() and opens(getpass.getpass(f"Password of {file!r}: ")):
            return
        self.locked.append(
            f"{file} is PKCS#12 and does not open; put its password into {PASSWORD_VARIABLE}, or "
            "extract its certificates with `openssl pkcs12 -nokeys -in FILE -out chain.pem`"
        )

    def _add(self, file: str, encoded: bytes) -> bool:
        opening = _opening(encoded)
        if opening.startswith(_SIGNED_DATA):
            self.certificates += files.pkcs7_certificates(file, encoded)
        elif opening.startswith(_PKCS12_VERSION):
            self._add_pkcs12(file, encoded)
        elif _is_plain_key(encoded):
            self.keys.append(PrivateKey(file, der.first_element(encoded)))
        elif _opening(opening)[2:].startswith(_PASSWORD_ARCS):
            self.encrypted_keys.append(file)
        elif certificate := files.as_certificate(file, encoded):
            self.certificates.append(certificate)
        else:
            return _is_of_no_use(encoded)
        return True

    def add_file(self, path: Path, file: str) -> None:
        content = files.file_content(path, file)
        # DER comes first, since a certificate's extension may itself hold PEM.
        if self._add(file, content):
            return
        blocks = files.pem_blocks(content)
        for label, body in blocks:
            if b"ENCRYPTED" in body[:40]:
                self.encrypted_keys.append(file)
            elif label.endswith(_LABELS) and not self._add(file, files.decoded(body)):
                raise InputError(f"{file} holds a damaged {label.lower()}")
        if not blocks and content.startswith((b"\xff\xfe", b"\xfe\xff")):
            if path.suffix.lower() in _SUFFIXES:
                raise InputError(f"{file} is UTF-16 text; save it as ASCII or UTF-8")
        elif not blocks and path.suffix.lower() in _SUFFIXES:
            raise InputError(f"{file} is neither PEM, DER, PKCS#7 nor PKCS#12, or it is cut short")
        if content.count(b"-----BEGIN CERTIFICATE-----") > len(blocks) > 0:
            raise InputError(f"{file} holds a certificate that is cut short")


def read_folder(folder: Path) -> Folder:
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    # One level down too, as in a swanctl folder with x509/, x509ca/ and private/.
    paths += [inner for path in paths if path.is_dir() for inner in path.glob("[!.]*")]
    if len(paths) > MOST_FILES:
        raise InputError(f"it has {len(paths):,} entries, but the limit is {MOST_FILES}")
    found = Folder()
    for path in sorted(filter(Path.is_file, paths)):
        found.add_file(path, str(path.relative_to(folder)))
    return found
