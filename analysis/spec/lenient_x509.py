"""cryptography's view of a certificate, even of one that breaks a rule of DER or RFC 5280.

CAs issue such certificates, and strongSwan loads them. They are sized from their own bytes; the
tidied copy that is made here only gives their names, dates and extensions.
"""

import re
import warnings

from cryptography import x509

from pqike.analysis.spec import der

_BOOLEAN, _UTF8_STRING, _UTC_TIME, _GENERALIZED_TIME, _EXTENSIONS = 0x01, 0x0C, 0x17, 0x18, 0xA3
_CONSTRUCTED = 0x20
_ONE_BYTE_STRINGS = (0x12, 0x13, 0x14, 0x16)  # NumericString, PrintableString, T61String, IA5String
_MOST_DEPTH = 10

_SCHEME = der.algorithm_identifier("1.3.101.112")
_NO_NAME = der.encode(der.SEQUENCE, b"")
_NO_BITS = der.encode(der.BIT_STRING, b"\0")
_PLAIN_FIELDS = {
    "serial": der.encode(der.INTEGER, b"\1"),
    "scheme": _SCHEME,
    "issuer": _NO_NAME,
    "validity": der.encode(der.SEQUENCE, 2 * der.encode(_UTC_TIME, b"000101000000Z")),
    "subject": _NO_NAME,
    "key": der.encode(der.SEQUENCE, _SCHEME + _NO_BITS),
}
_NEEDED = ("issuer", "validity", "subject")


def _strict(encoded: bytes) -> x509.Certificate | None:
    # cryptography warns of a serial number of 0 or an overlong name, but only on first use.
    with warnings.catch_warnings(action="ignore"):
        try:
            parsed = x509.load_der_x509_certificate(encoded)
            _ = parsed.subject, parsed.issuer, parsed.extensions
            _ = parsed.not_valid_before_utc, parsed.not_valid_after_utc
        except (
            ValueError,
            TypeError,
            KeyError,
            x509.InvalidVersion,
            x509.DuplicateExtension,
            x509.UnsupportedGeneralNameType,
        ):
            return None
    return parsed


def _assembled(fields: dict[str, bytes], extensions: bytes = b"") -> x509.Certificate | None:
    """With plain values for the fields that are not given."""
    fields = _PLAIN_FIELDS | fields
    body = der.encode(0xA0, der.encode(der.INTEGER, b"\2")) + b"".join(fields.values())
    if extensions:
        body += der.encode(_EXTENSIONS, der.encode(der.SEQUENCE, extensions))
    signed = der.encode(der.SEQUENCE, body) + fields["scheme"] + _NO_BITS
    return _strict(der.encode(der.SEQUENCE, signed))


def _tidy(element: bytes, depth: int = 0) -> bytes:
    if len(element) < 2 or depth > _MOST_DEPTH:
        raise ValueError("the DER element is empty or nested too deeply")
    tag, body = element[0], der.content(element)
    if tag & _CONSTRUCTED:
        parts = [_tidy(child, depth + 1) for child in der.children(element)]
        return der.encode(tag, b"".join(sorted(parts) if tag == der.SET else parts))
    if tag == _BOOLEAN:
        # Every boolean of a certificate is false by default, and DER leaves a default out.
        return der.encode(tag, b"\xff") if any(body) else b""
    if tag in (_UTF8_STRING, *_ONE_BYTE_STRINGS):
        text = body.decode("utf-8" if tag == _UTF8_STRING else "latin-1", errors="replace")
        return der.encode(_UTF8_STRING, text.encode())
    if tag in (_UTC_TIME, _GENERALIZED_TIME):
        digits = re.split(rb"\D", body)[0].ljust(12 if tag == _UTC_TIME else 14, b"0")
        return der.encode(tag, digits + b"Z")
    return der.encode(tag, body)


def _readable_extensions(fields: list[bytes]) -> bytes:
    kept: dict[bytes, bytes] = {}
    for block in (der.content(field) for field in fields if field[0] == _EXTENSIONS):
        for oid, *critical, value in map(der.children, der.children(block)):
            try:
                tidied = der.encode(der.OCTET_STRING, _tidy(der.content(value)))
            except ValueError:
                tidied = value
            for form in (value, tidied):
                extension = der.encode(der.SEQUENCE, oid + b"".join(map(_tidy, critical)) + form)
                if oid not in kept and _assembled({}, extension):
                    kept[oid] = extension
    return b"".join(kept.values())


def _tidied(encoded: bytes) -> x509.Certificate | None:
    fields, readable = der.certificate_fields(encoded), {}
    for name, field in zip(_PLAIN_FIELDS, fields, strict=False):
        if form := next((f for f in (field, _tidy(field)) if _assembled({name: f})), None):
            readable[name] = form
    if any(name not in readable for name in _NEEDED):
        return None
    return _assembled(readable, _readable_extensions(fields))


def parse(encoded: bytes) -> x509.Certificate:
    if parsed := _strict(encoded) or _tidied(encoded):
        return parsed
    raise ValueError("the certificate's names or dates cannot be read")
