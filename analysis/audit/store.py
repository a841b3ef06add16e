"""The certificates and public keys that swanctl loads. No private key is opened."""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cryptography import x509
from cryptography.hazmat import asn1

from pqike.analysis.audit.identity import Identity, from_hex, identities_of
from pqike.analysis.audit.syntax import MOST_FILES, Section
from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.certificate_files import (
    Certificate,
    as_certificate,
    decoded,
    file_content,
    pem_blocks,
)
from pqike.analysis.spec.own_chain import check_usable
from pqike.analysis.spec.signatures import RSA_KEY, signature_of_key
from pqike.errors import InputError

LONGEST_PATH = 9
"""strongSwan looks for an issuer eight times."""

# strongSwan refuses a certificate in which any other extension is critical.
_KNOWN_EXTENSIONS = {
    *(f"2.5.29.{number}" for number in (14, 15, 17, 19, 30, 31, 32, 33, 35, 36, 37, 54)),
    *("1.3.6.1.5.5.7.1.1", "1.3.6.1.5.5.7.1.7"),
    *(f"2.16.840.1.113730.1.{number}" for number in (1, 3, 4, 8, 13)),
}


@dataclass
class Named:
    """What a section `local` or `remote` names."""

    certificates: list[Certificate] = field(default_factory=list)
    authorities: list[Certificate] = field(default_factory=list)
    raw_keys: list[Signature | None] = field(default_factory=list)
    """None for a key in a format of DNS or SSH."""
    faults: list[str] = field(default_factory=list)
    """strongSwan discards the connection for each."""


def unusable(certificate: Certificate) -> str | None:
    try:
        check_usable(certificate)
    except InputError as error:
        return str(error)
    return None


def _first_block(content: bytes) -> bytes:
    """strongSwan reads the first block of a PEM file, whatever its label."""
    blocks = pem_blocks(content) if content[:1] != bytes([der.SEQUENCE]) else []
    if blocks and blocks[0][0].endswith("PRIVATE KEY"):
        return b""
    return decoded(blocks[0][1]) if blocks else content


def _raw_key(content: bytes, label: str) -> Signature | None:
    encoded = _first_block(content)
    if encoded.startswith((b"ssh-", b"ecdsa-", b"\0\0\0", b"\x01\x03", b"\x03\x01\x00\x01")):
        return None
    try:
        algorithm, key = der.children(encoded)
        if algorithm[0] == der.INTEGER:
            return signature_of_key(RSA_KEY, b"", encoded, b"", False)
        oid, *parameters = der.children(algorithm)
        dotted = asn1.decode_der(x509.ObjectIdentifier, oid).dotted_string
    except ValueError:
        raise InputError(f"{label} holds no public key") from None
    return signature_of_key(dotted, b"".join(parameters), der.content(key)[1:], b"", False)


class Store:
    def __init__(self, folder: Path, top: Section) -> None:
        self.folder = folder
        self.problems: list[str] = []
        self.authority_faults: list[str] = []
        self.passed_over: dict[x509.Name, str] = {}
        """By subject, the file of each certificate that is not the first in it."""
        self._authorities: dict[bytes, Certificate] = {}
        self._others: dict[bytes, Certificate] = {}
        self._files: dict[tuple[str, str], Certificate] = {}
        self._paths: dict[bytes, list[Certificate]] = {}
        self.has_certificates = bool(self._files_in("x509"))
        self.has_containers = bool(self._files_in("pkcs12"))
        self.has_attribute_certificates = bool(self._files_in("x509ac"))
        self.ocsp_signers = [c for c in self._load_folder("x509ocsp") if c.is_root]
        for certificate in self._load_folder("x509"):
            self._add(certificate, certificate.is_ca)
        for certificate in (*self._load_folder("x509ca"), *self._load_authorities(top)):
            if certificate.is_ca:
                self._add(certificate, True)
            else:
                self.problems.append(f"{certificate} is not marked as a CA, so it is not loaded")

    def _files_in(self, kind: str) -> list[Path]:
        folder = self.folder / kind
        try:
            paths = sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []
        except OSError as error:
            self.problems.append(f"{folder} was left out: {error.strerror}")
            return []
        if len(paths) > MOST_FILES:
            raise InputError(f"{folder} has {len(paths):,} files, but the limit is {MOST_FILES:,}")
        return paths

    def _add(self, certificate: Certificate, as_authority: bool) -> None:
        found = self._authorities if as_authority else self._others
        found.setdefault(certificate.encoded, certificate)

    def _read(self, kind: str, name: str) -> tuple[bytes, str]:
        """The content of a file or of an inline value, and what to call it."""
        if name[:2].lower() in ("0x", "0s"):
            content = from_hex(name[2:]) if name[1] in "xX" else decoded(name[2:].encode())
            return content, f"the inline value {name[:12]}..."
        path, label = self.folder / kind / name, str(Path(kind, name))
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{label} is not a file")
            return file_content(path, label), label
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def _parse(self, content: bytes, label: str) -> Certificate:
        further = [body for kind, body in pem_blocks(content)[1:] if kind == "CERTIFICATE"]
        if not (certificate := as_certificate(label, _first_block(content))):
            raise InputError(
                f"{label} does not start with a certificate, and strongSwan reads only its first "
                "PEM block"
                if further
                else f"{label} is not a certificate as PEM or DER, which alone swanctl reads"
            )
        if further:
            self.problems.append(
                f"{label} holds {1 + len(further)} certificates, of which strongSwan loads only "
                "the first; put each intermediate and root into its own file in x509ca/"
            )
            unread = filter(None, (as_certificate(label, decoded(body)) for body in further))
            self.passed_over |= {one.parsed.subject: label for one in unread}
        for extension in certificate.parsed.extensions:
            if extension.critical and (oid := extension.oid.dotted_string) not in _KNOWN_EXTENSIONS:
                raise InputError(
                    f"{certificate} has the critical extension {oid}, which is unknown"
                )
        return certificate

    def _certificate(self, kind: str, name: str) -> Certificate:
        if (kind, name) not in self._files:
            self._files[kind, name] = self._parse(*self._read(kind, name))
        return self._files[kind, name]

    def _opened_by_the_daemon(self, section: Section) -> Certificate:
        if not Path(name := section.text("file")).is_absolute():
            raise InputError(
                f"the daemon opens the file {name[:100]} as it is written, and not beside "
                "swanctl.conf; give an absolute path"
            )
        return self._certificate("", name)

    def _load_folder(self, kind: str) -> Iterator[Certificate]:
        for path in self._files_in(kind):
            try:
                yield self._certificate(kind, f"./{path.name}")
            except InputError as error:
                self.problems.append(f"{error}; it is not loaded")

    def _load_authorities(self, top: Section) -> Iterator[Certificate]:
        for name, section in top["authorities"].sections():
            try:
                if section.text("cacert"):
                    if not (
                        certificate := self._certificate("x509ca", section.text("cacert"))
                    ).is_ca:
                        raise InputError(f"{certificate} is not marked as a CA")
                    yield certificate
                elif section.text("file"):
                    yield self._opened_by_the_daemon(section)
            except InputError as error:
                self.authority_faults.append(f"{section.where}: the authority {name}: {error}")

    def load_named(self, section: Section) -> Named:
        """Call it for every connection before any look-up, since all of them share what it adds."""
        named = Named()

        @contextlib.contextmanager
        def blaming(where: str) -> Iterator[None]:
            try:
                yield
            except InputError as error:
                named.faults.append(f"{where}: {error}")

        for option, value in section.values():
            for item in section.items(option):
                with blaming(f"{value.where}: {option}"):
                    if option == "certs":
                        named.certificates.append(self._certificate("x509", item))
                    elif option == "cacerts":
                        named.authorities.append(self._certificate("x509ca", item))
                    elif option == "pubkeys":
                        named.raw_keys.append(_raw_key(*self._read("pubkey", item)))
        for prefix, found in (("cert", named.certificates), ("cacert", named.authorities)):
            for name, inner in section.sections(prefix):
                with blaming(f"{inner.where}: {name}"):
                    found += [self._opened_by_the_daemon(inner)] if inner.text("file") else []
        for certificate in named.certificates:
            self._add(certificate, False)
        for certificate in named.authorities:
            self._add(certificate, certificate.is_ca)
        return named

    @cached_property
    def authorities(self) -> list[Certificate]:
        """Those that a request for certificates names. A CA in `certs` is named once more."""
        return [*self._authorities.values(), *(c for c in self._others.values() if c.is_ca)]

    @cached_property
    def roots(self) -> list[Certificate]:
        return [certificate for certificate in self.authorities if certificate.is_root]

    @cached_property
    def leaves(self) -> list[Certificate]:
        """`openssl req -x509` marks even a leaf as a CA, so all of x509/ that issued none count."""
        everything = (self._others | self._authorities).values()
        issuers = {c.parsed.issuer for c in everything if not c.is_root}
        return [
            c
            for c in everything
            if not c.is_ca or (c.file.startswith("x509/") and c.parsed.subject not in issuers)
        ]

    @cached_property
    def _leaves_by_identity(self) -> dict[object, list[Certificate]]:
        index = defaultdict(list)
        for leaf in self.leaves:
            for identity in identities_of(leaf):
                index[identity.key].append(leaf)
        return index

    def leaves_of(self, identity: Identity, rdn_matching: str) -> Iterator[Certificate]:
        indexed = identity.is_exact and rdn_matching != "relaxed"
        candidates = self._leaves_by_identity.get(identity.key, []) if indexed else self.leaves
        return (c for c in candidates if identity.is_in(c, rdn_matching))

    @cached_property
    def _by_subject(self) -> dict[x509.Name, list[Certificate]]:
        """Of a CA that was renewed or cross-signed, a valid copy comes first, and then a root."""
        index = defaultdict(list)
        for one in sorted(self.authorities, key=lambda c: (bool(unusable(c)), not c.is_root)):
            index[one.parsed.subject].append(one)
        return index

    def issuers_by_name(self, certificate: Certificate) -> list[Certificate]:
        return self._by_subject.get(certificate.parsed.issuer, [])

    def path(self, leaf: Certificate) -> list[Certificate]:
        """From the leaf to its root, or as far as the loaded CAs reach."""
        if leaf.encoded not in self._paths:
            path = self._paths[leaf.encoded] = [leaf]
            while not path[-1].is_root and len(path) < LONGEST_PATH:
                candidates = (c for c in self.issuers_by_name(path[-1]) if c not in path)
                if not (issuer := next((c for c in candidates if c.signed(path[-1])), None)):
                    break
                path.append(issuer)
        return self._paths[leaf.encoded]

    @cached_property
    def revocation_lists(self) -> list[x509.CertificateRevocationList]:
        found = []
        for path in self._files_in("x509crl"):
            try:
                with warnings.catch_warnings(action="ignore"):
                    content, _ = self._read("x509crl", f"./{path.name}")
                    found.append(x509.load_der_x509_crl(_first_block(content)))
            except (InputError, ValueError, x509.InvalidVersion):
                self.problems.append(f"x509crl/{path.name} could not be read as a revocation list")
        return found
