"""Certificates made by cryptography, standing for a user's own."""

import datetime
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from pqike.analysis.spec import der

DER, PEM = serialization.Encoding.DER, serialization.Encoding.PEM


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object

    def _key_as(self, encoding):
        form = serialization.PrivateFormat.PKCS8
        return self.key.private_bytes(encoding, form, serialization.NoEncryption())

    der = property(lambda self: self.certificate.public_bytes(DER))
    pem = property(lambda self: self.certificate.public_bytes(PEM))
    key_der = property(lambda self: self._key_as(DER))
    key_pem = property(lambda self: self._key_as(PEM))


def issue(name, key, issuer=None, ca=None, days=(-1, 1), san=True, usages=()):
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    begins, ends = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(d) for d in days)
    issuer_name, signer = (issuer.certificate.subject, issuer.key) if issuer else (subject, key)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), begins, ends
    ).add_extension(x509.BasicConstraints(not issuer if ca is None else ca, None), critical=True)
    if san:
        names = x509.SubjectAlternativeName([x509.DNSName(f"{name}.pqike.test")])
        builder = builder.add_extension(names, critical=False)
    if usages:
        builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    hashed = isinstance(signer, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey)
    return Issued(builder.sign(signer, hashes.SHA256() if hashed else None), key)


def sequence(*parts):
    return der.encode(der.SEQUENCE, b"".join(parts))


def bits(content):
    return der.encode(der.BIT_STRING, b"\0" + content)


def edited(certificate, position, change):
    """With one field changed, counted from the version. The signature then no longer holds."""
    to_be_signed, *rest = der.children(certificate)
    fields = der.children(to_be_signed)
    fields[position] = change(fields[position])
    return sequence(sequence(*fields), *rest)


def foreign(certificate, key_oid, key_bytes, signature_oid, signature_bytes):
    """With a key and a signature that cryptography cannot make. Only their sizes are true."""
    key = sequence(der.algorithm_identifier(key_oid), bits(b"k" * key_bytes))
    scheme = der.algorithm_identifier(signature_oid)
    changed = edited(edited(certificate, 6, lambda _: key), 2, lambda _: scheme)
    return sequence(der.children(changed)[0], scheme, bits(b"s" * signature_bytes))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            (folder / name).write_bytes(content)
    return folder
