"""What one end of a connection sends to authenticate itself. Only certificates are opened."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pqike.analysis.audit.syntax import Section
from pqike.analysis.model.certificates import chain_shape, name_bytes
from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import SIGNATURES, Signature
from pqike.analysis.spec.certificate_files import Certificate, read_certificates
from pqike.analysis.spec.chain import MOST_CAS
from pqike.analysis.spec.own_chain import check_usable
from pqike.analysis.spec.settings import Settings
from pqike.errors import InputError

PSK = SIGNATURES["psk"]
_TYPICAL_IDENTITY_BYTES = 32


@dataclass(frozen=True)
class Party:
    signature: Signature | None
    """None where the configuration does not show it."""
    certificate_bytes: tuple[int, ...] = ()
    identity_bytes: int = _TYPICAL_IDENTITY_BYTES


def stand_in(signature: Signature | None) -> Party:
    shape = signature and chain_shape(signature, Settings()).initiator
    return Party(signature, shape.certificate_bytes if shape else ())


def names_one_identity(section: Section) -> bool:
    identity = section.text("id", "%any")
    return "*" not in identity and not identity.startswith("%any")


def _identity_bytes(identity: str, leaf: Certificate | None) -> int:
    """As identification_create_from_string() encodes it."""
    with contextlib.suppress(ValueError):
        return len(ipaddress.ip_address(re.sub("^ipv[46]:", "", identity)).packed)
    typed = re.fullmatch(r"(?:@@?|(?:[a-zA-Z0-9]+|\{\d+\}):)(#?)(.*)", identity, re.DOTALL)
    if typed and typed[1]:
        return len(typed[2].replace(":", "")) // 2
    if "=" in identity and not typed:
        # Where it is the certificate's subject, that encoding is the one sent.
        subject = leaf and {a.value for a in leaf.parsed.subject}
        written = {part.partition("=")[2].strip() for part in re.split("[,/]", identity) if part}
        return (
            len(der.subject(leaf.encoded)) if leaf and subject == written else name_bytes(identity)
        )
    return len((typed[2] if typed else identity).encode())


@dataclass
class Store:
    """The certificates beside a swanctl.conf."""

    folder: Path
    top: Section
    rsa_pss: bool
    problems: list[str] = field(default_factory=list)
    _files: dict[Path, list[Certificate]] = field(default_factory=dict)

    def _load(self, kind: str, names: Iterable[str], problems: list[str]) -> Iterator[Certificate]:
        for name in names:
            path = self.folder / kind / name
            try:
                if path not in self._files:
                    self._files[path] = read_certificates(path, f"{kind}/{path.name}")
                yield self._files[path][0]
            except OSError as error:
                problems.append(f"the certificate {path}: {error.strerror}")
            except InputError as error:
                problems.append(str(error))

    @cached_property
    def authorities(self) -> list[Certificate]:
        names = sorted(p.name for p in (self.folder / "x509ca").glob("[!.]*") if p.is_file())
        names += [s.text("cacert") or s.text("file") for _, s in self.top["authorities"].sections()]
        found = self._load("x509ca", filter(None, names), self.problems)
        return list({certificate.encoded: certificate for certificate in found}.values())

    def trusted(self, remote: Section, problems: list[str]) -> int:
        """The CAs that a request names once the connection is known."""
        files = [*remote.items("cacerts"), *(s.text("file") for _, s in remote.sections("cacert"))]
        return len(list(self._load("x509ca", filter(None, files), problems))) or len(
            self.authorities
        )

    def _path(self, leaf: Certificate) -> list[Certificate]:
        """The leaf and its intermediates, for a peer that trusts only the root."""
        path = [leaf]
        while len(path) <= MOST_CAS:
            issuers = (c for c in self.authorities if c.parsed.subject == path[-1].parsed.issuer)
            if not (issuer := next((c for c in issuers if not c.is_root and c not in path), None)):
                break
            path.append(issuer)
        return path

    def party(self, section: Section, otherwise: Party, problems: list[str]) -> Party:
        """`otherwise` fills in what the section leaves open."""
        method, leaf, found = section.text("auth", "pubkey").lower(), None, otherwise
        files = [*section.items("certs"), *(s.text("file") for _, s in section.sections("cert"))]
        if method.startswith(("psk", "eap")):
            found = Party(PSK, (), otherwise.identity_bytes)
        elif leaf := next(self._load("x509", filter(None, files), problems), None):
            path = self._path(leaf)
            try:
                sizes = tuple(len(certificate.encoded) for certificate in path)
                found = Party(leaf.algorithm, sizes, len(der.subject(leaf.encoded)))
                for certificate in path:
                    check_usable(certificate)
            except InputError as error:
                problems.append(str(error))
        elif section.items("pubkeys"):
            found = replace(otherwise, certificate_bytes=())
        if (
            found.signature
            and found.signature.pki_type == "rsa"
            and ("pss" in method or self.rsa_pss)
        ):
            found = replace(found, signature=SIGNATURES[f"rsa{found.signature.pki_bits}pss"])
        if names_one_identity(section):
            found = replace(found, identity_bytes=_identity_bytes(section.text("id"), leaf))
        return found
