"""IKE identities, read and matched as in strongSwan's identification.c."""

import contextlib
import hashlib
import ipaddress
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from cryptography import x509

from pqike.analysis.audit.addresses import address_range
from pqike.analysis.spec import der
from pqike.analysis.spec.certificate_files import Certificate

_ANY_SPELLINGS = ("", "%any", "%any6", "0.0.0.0", "*", "::", "0::0")
_PREFIXES = {
    **dict.fromkeys(("ipv4", "ipv6", "{1}", "{5}"), "address"),
    **dict.fromkeys(("ipv4net", "ipv6net", "ipv4range", "ipv6range"), "range"),
    **dict.fromkeys(("rfc822", "email", "userfqdn", "{3}"), "email"),
    **dict.fromkeys(("fqdn", "dns", "{2}"), "host"),
    **dict.fromkeys(("asn1dn", "{9}"), "name"),
    **dict.fromkeys(("keyid", "{11}"), "key"),
    **dict.fromkeys(("asn1gn", "xmppaddr"), "other"),
    "uri": "uri",
}
_X520 = {
    **{"cn": 3, "sn": 4, "serialnumber": 5, "c": 6, "l": 7, "st": 8, "street": 9, "o": 10},
    **{"ou": 11, "t": 12, "d": 13, "postaladdress": 16, "postalcode": 17, "n": 41, "g": 42},
    **{"i": 43, "id": 45, "dnqualifier": 46, "dmdname": 54, "pseudonym": 65},
    "organizationidentifier": 97,
}
_EMAIL, _UNSTRUCTURED_NAME = "1.2.840.113549.1.9.1", "1.2.840.113549.1.9.2"
_ATTRIBUTES = {
    **{name: f"2.5.4.{number}" for name, number in _X520.items()},
    **dict.fromkeys(("e", "email", "emailaddress"), _EMAIL),
    **dict.fromkeys(("un", "unstructuredname"), _UNSTRUCTURED_NAME),
    **dict.fromkeys(("ua", "unstructuredaddress"), "1.2.840.113549.1.9.8"),
    **dict.fromkeys(("en", "employeenumber"), "2.16.840.1.113730.3.1.3"),
    "uid": "0.9.2342.19200300.100.1.1",
    "dc": "0.9.2342.19200300.100.1.25",
    "nd": "0.2.262.1.10.7.20",
    "tcgid": "1.3.6.1.4.1.1201.1.1.2.2.75",
}
_UTF8, _PRINTABLE, _IA5, _SET = 0x0C, 0x13, 0x16, 0x31
_PRINTABLE_TEXT = re.compile(r"[A-Za-z0-9 '()+,\-./:=?]*")

_Attribute = tuple[bytes, int, bytes]
"""The encoded OID, the string's tag, and its content."""


def _oid(dotted: str) -> bytes:
    return der.content(der.algorithm_identifier(dotted))


def _attributes(name: bytes) -> list[_Attribute]:
    try:
        pairs = [der.children(pair) for part in der.children(name) for pair in der.children(part)]
        return [(oid, value[0], der.content(value)) for oid, value in pairs]
    except ValueError:
        return []


def _fits(actual: _Attribute, wanted: _Attribute) -> bool:
    (oid, tag, value), (wanted_oid, wanted_tag, wanted_value) = actual, wanted
    if tag == wanted_tag and (tag == _PRINTABLE or oid == _oid(_EMAIL)):
        value, wanted_value = value.lower(), wanted_value.lower()
    return oid == wanted_oid and wanted_value in (value, b"*")


def _name_matches(name: bytes, pattern: bytes, rdn_matching: str) -> bool:
    left, wanted = _attributes(name), _attributes(pattern)
    if rdn_matching not in ("reordered", "relaxed"):
        return len(left) == len(wanted) and all(map(_fits, left, wanted))
    for one in sorted(wanted, key=lambda attribute: attribute[2] == b"*"):
        if not (found := next((actual for actual in left if _fits(actual, one)), None)):
            return False
        left.remove(found)
    return not left or rdn_matching == "relaxed"


@dataclass(frozen=True)
class Identity:
    kind: str
    encoded: bytes = b""
    is_regex: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether it has no wildcard."""
        if self.kind == "name":
            return not self.is_regex and all(a[2] != b"*" for a in _attributes(self.encoded))
        starred = self.kind in ("host", "email") and b"*" in self.encoded
        return self.kind not in ("any", "range") and not starred and not self.is_regex

    @property
    def key(self) -> object:
        """The same for all identities that an exact one admits, so that they can be looked up."""
        if self.kind == "name":
            return frozenset((oid, value.lower()) for oid, _, value in _attributes(self.encoded))
        return self.kind, self.encoded.lower()

    def admits(self, other: "Identity", rdn_matching: str = "") -> bool:
        if self.kind == "any":
            return True
        if (self.kind, other.kind) == ("range", "address"):
            size = len(other.encoded)
            first, last = self.encoded[:size], self.encoded[size:]
            return len(last) == size and first <= other.encoded <= last
        # An expression is never run, since one can be made to take any time.
        if self.kind != other.kind or self.is_regex:
            return self.kind == other.kind
        if self.kind == "name":
            return _name_matches(other.encoded, self.encoded, rdn_matching)
        if self.kind in ("host", "email"):
            own, theirs = self.encoded.lower(), other.encoded.lower()
            wildcard = own.startswith(b"*") and len(theirs) >= len(own)
            return own == theirs or (wildcard and theirs.endswith(own[1:]))
        return self.encoded == other.encoded

    def is_in(self, certificate: Certificate, rdn_matching: str) -> bool:
        return any(self.admits(name, rdn_matching) for name in identities_of(certificate))


ANY = Identity("any")


def _distinguished_name(text: str) -> Identity:
    """One with an attribute that strongSwan does not know becomes a key ID."""
    separator = "/" if text.lstrip(" ").startswith("/") else ","
    encoded = b""
    for part in filter(str.strip, text.split(separator)):
        key, value = re.split(r"[ =]+|$", part.strip(" "), maxsplit=1)
        if not (oid := _ATTRIBUTES.get(key.lower())):
            return Identity("key", text.encode())
        printable = _PRINTABLE if _PRINTABLE_TEXT.fullmatch(value) else _UTF8
        tag = _IA5 if oid in (_EMAIL, _UNSTRUCTURED_NAME) else printable
        pair = der.encode(der.SEQUENCE, _oid(oid) + der.encode(tag, value.encode()))
        encoded += der.encode(_SET, pair)
    return Identity("name", der.encode(der.SEQUENCE, encoded))


def from_hex(text: str) -> bytes:
    """Like strongSwan, it takes colons, an odd length, and any other character as a zero."""
    digits = re.sub("[^0-9a-fA-F]", "0", text.removeprefix("0x").replace(":", ""))
    return bytes.fromhex(digits.zfill(len(digits) + len(digits) % 2))


def _typed(kind: str, rest: str) -> Identity:
    if kind in ("email", "host", "name") and rest.startswith("^") and rest.endswith("$"):
        try:
            with warnings.catch_warnings(action="ignore"):
                re.compile(rest)
        except (re.error, OverflowError, RecursionError):
            raise ValueError(rest) from None
        return Identity(kind, rest.encode(), is_regex=True)
    return Identity(kind, from_hex(rest[1:]) if rest.startswith("#") else rest.encode())


@lru_cache(1024)
def parse_identity(text: str) -> Identity:
    prefix, colon, rest = text.partition(":")
    if colon and (prefix.lower() in _PREFIXES or re.fullmatch(r"\{\d+\}", prefix)):
        return _typed(_PREFIXES.get(prefix.lower(), "other"), rest)
    if "=" in text:
        return _distinguished_name(text)
    if text.startswith("@#"):
        return Identity("key", from_hex(text[2:]))
    if text.startswith("@") and not text.startswith("@@"):
        return Identity("host", text[1:].encode())
    if "@" in text:
        return Identity("email", text.removeprefix("@@").encode())
    if text in _ANY_SPELLINGS:
        return ANY
    with contextlib.suppress(ValueError):
        first, last = address_range(text)
        if "/" in text or "-" in text:
            return Identity("range", first.packed + last.packed)
        return Identity("address", first.packed)
    return Identity("key" if colon else "host", text.encode())


def subject_of(certificate: Certificate) -> Identity:
    return Identity("name", der.subject(certificate.encoded))


def identities_of(certificate: Certificate) -> Iterator[Identity]:
    """All that a certificate vouches for, as has_subject() in x509_cert.c."""
    yield subject_of(certificate)
    kinds = {x509.DNSName: "host", x509.RFC822Name: "email", x509.UniformResourceIdentifier: "uri"}
    for name in certificate.extension(x509.SubjectAlternativeName) or []:
        if type(name) in kinds:
            yield Identity(kinds[type(name)], name.value.encode())
        elif isinstance(name.value, ipaddress.IPv4Address | ipaddress.IPv6Address):
            yield Identity("address", name.value.packed)
        elif isinstance(name, x509.DirectoryName):
            yield Identity("name", name.value.public_bytes())
        elif isinstance(name, x509.OtherName):
            # A Windows user principal name counts as an e-mail address.
            with contextlib.suppress(ValueError):
                yield Identity("email", der.content(name.value))
    for hashed in (certificate.encoded, certificate.public_key_info, certificate.raw_public_key):
        yield Identity("key", hashlib.sha1(hashed, usedforsecurity=False).digest())
    if identifier := certificate.extension(x509.SubjectKeyIdentifier):
        yield Identity("key", identifier.digest)
